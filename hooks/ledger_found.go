package hooks

import (
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"io"
	"slices"

	"github.com/juju/errors"

	"muster/lib/host"
	"muster/lib/identity"
	"muster/lib/reactive"
	"muster/lib/tokenfile"
)

// foundLedger starts the first ledger of a cluster.
func foundLedger(u *reactive.Unit) (*leading, error) {
	if err := neverHadLedger(u); err != nil {
		return nil, err
	}
	founding, err := newFounding(u)
	if err != nil {
		return nil, err
	}
	key, err := foundingKey(u)
	if err != nil {
		return nil, err
	}
	draft := identity.Found(founding, u.Now(), u.Rand)
	draft.Configure(defaultSettings)
	return &leading{Draft: draft, key: key}, nil
}

func newFounding(u *reactive.Unit) (identity.Founding, error) {
	var name [16]byte
	if _, err := io.ReadFull(u.Rand, name[:]); err != nil {
		return identity.Founding{}, errors.Annotate(err, "cannot draw the cluster's name")
	}
	key, err := u.SigningKey()
	if err != nil {
		return identity.Founding{}, errors.Annotate(err, "cannot make the service-account key")
	}
	return identity.Founding{
		Model:             u.Env.ModelUUID,
		ClusterName:       "kubernetes-" + hex.EncodeToString(name[:]),
		ServiceAccountKey: pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}),
	}, nil
}

// neverHadLedger looks for signs of a ledger that was lost. Starting another
// would lock out every worker and break every service-account token.
func neverHadLedger(u *reactive.Unit) error {
	lost := func(sign string) error {
		return reactive.Blocked("cannot find the ledger, though %s; copy %s from another unit or a backup to this unit", sign, ledgerCopyFile)
	}
	file, _ := tokenfile.Read(u.Host.Path(host.TokenFile)) // No file is no sign.
	if slices.ContainsFunc(file.Rows, func(row tokenfile.Row) bool { return row.Token.IsMuster() }) {
		return lost("this unit's token file came from one")
	}
	id, err := peerRelation.Of(u)
	if err != nil {
		return err
	}
	units, err := u.Juju.Members(id)
	if err != nil {
		return err
	}
	// A new unit can lead before it has seen its peers join.
	for _, unit := range slices.Concat(units, sortedKeys(goalOf(u).Units), []string{u.Env.Unit}) {
		bag, err := unitBagIfAny(u, id, unit)
		if err != nil {
			return err
		}
		if r := parseReport(bag); r.Served != 0 || r.Ahead != 0 {
			return lost(unit + " has served one")
		}
	}
	return nil
}
