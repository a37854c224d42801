package hooks

import (
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"io"
	"io/fs"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/stock"
	"github.com/muster-charm/muster/lib/tokenfile"
)

// foundLedger starts the first ledger of a cluster.
func foundLedger(u *reactive.Unit) (*leading, error) {
	if err := neverHadLedger(u); err != nil {
		return nil, err
	}
	traces, err := stockTraces(u)
	if err != nil {
		return nil, err
	}
	founding, err := foundingFrom(u, traces)
	if err != nil {
		return nil, err
	}
	key, err := foundingKey(u)
	if err != nil {
		return nil, err
	}
	draft := identity.Found(founding, u.Now(), u.Rand)
	draft.Configure(defaultSettings)
	if traces.Any() {
		draft.BeginTakeover(stock.HasServed(u.Host) && !stock.UsesSecrets(u.Host))
	}
	return &leading{Draft: draft, key: key}, nil
}

// stockTraces looks wherever a release of the stock charm keeps the cluster's key and name.
func stockTraces(u *reactive.Unit) (t stock.Traces, err error) {
	// Before 1.29 there is no such relation until the refresh makes it.
	if t.Peers, err = sharedBag.Of(u); reactive.Fatal(err) {
		return t, err
	}
	if t.LeaderSettings, err = u.Juju.LeaderSettings(); err != nil {
		return t, err
	}
	if t.KeyFile, err = u.Host.ReadFile(host.ServiceAccountKey); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return t, errors.Annotate(err, "cannot read the service-account key")
	}
	ids, err := relationsOf(u, identity.Requirer)
	if err != nil || len(ids) == 0 {
		return t, err
	}
	bag, err := unitBagIfAny(u, ids[0], u.Env.Unit)
	t.PublishedName = bag["cluster-tag"]
	return t, err
}

// foundingFrom keeps the stock charm's name and key, and draws what it never made.
func foundingFrom(u *reactive.Unit, traces stock.Traces) (identity.Founding, error) {
	f := identity.Founding{Model: u.Env.ModelUUID, ClusterName: traces.Name()}
	hasServed := stock.HasServed(u.Host)
	if traces.Any() && !hasServed {
		if err := noOtherUnitKnowsMore(u); err != nil {
			return f, err
		}
	}
	var err error
	if f.ServiceAccountKey, err = traces.Key(); errors.Is(err, errors.NotFound) && !hasServed {
		f.ServiceAccountKey, err = newSigningKey(u)
	} else if err != nil {
		err = lostSigningKey(err)
	}
	if err != nil || f.ClusterName != "" {
		return f, err
	}
	var name [16]byte
	_, err = io.ReadFull(u.Rand, name[:])
	f.ClusterName = "kubernetes-" + hex.EncodeToString(name[:])
	return f, errors.Annotate(err, "cannot draw the cluster's name")
}

func newSigningKey(u *reactive.Unit) ([]byte, error) {
	key, err := u.SigningKey()
	if err != nil {
		return nil, errors.Annotate(err, "cannot make the service-account key")
	}
	return pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}), nil
}

// noOtherUnitKnowsMore keeps a new unit, which has no API server to read the
// stock charm's tokens from, from taking over while another unit could.
func noOtherUnitKnowsMore(u *reactive.Unit) error {
	bags, err := bagsOfAllUnits(u)
	if err != nil {
		return err
	}
	for _, unit := range sortedKeys(bags) {
		if bag := bags[unit]; unit != u.Env.Unit && (bag[reportKey] == "" || bag[takeoverKey] != "") {
			return reactive.Blocked("cannot take over from a unit that the stock charm never ran; let %s lead: "+
				"stop this unit's Juju agent for two minutes", unit)
		}
	}
	return nil
}

// bagsOfAllUnits includes this unit, and those that it has yet to see join: a
// new unit can lead before it has.
func bagsOfAllUnits(u *reactive.Unit) (map[string]hooktool.Bag, error) {
	id, err := peerRelation.Of(u)
	if err != nil {
		return nil, err
	}
	units, err := u.Juju.Members(id)
	if err != nil {
		return nil, err
	}
	bags := map[string]hooktool.Bag{}
	for _, unit := range slices.Concat(units, sortedKeys(goalOf(u).Units), []string{u.Env.Unit}) {
		if bags[unit], err = unitBagIfAny(u, id, unit); err != nil {
			return nil, err
		}
	}
	return bags, nil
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
	bags, err := bagsOfAllUnits(u)
	for _, unit := range sortedKeys(bags) {
		if r := parseReport(bags[unit]); r.Served != 0 || r.Ahead != 0 {
			return lost(unit + " has served one")
		}
	}
	return err
}
