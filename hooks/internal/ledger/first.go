package ledger

import (
	"encoding/hex"
	"io"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/sets"
	"github.com/muster-charm/muster/lib/tokenfile"
)

// firstDraft starts the first ledger of a cluster.
func (f Feature) firstDraft(u *reactive.Unit) (*Draft, error) {
	if err := neverHadLedger(u); err != nil {
		return nil, err
	}
	first, err := f.Start(u)
	if first == nil && err == nil {
		first, err = New(u, identity.Cluster{})
	}
	if err != nil {
		return nil, err
	}
	key, err := firstKey(u)
	return &Draft{Draft: first, key: key}, err
}

// New drafts a first ledger. It draws the cluster's name and key if c has none.
func New(u *reactive.Unit, c identity.Cluster) (*identity.Draft, error) {
	c.Model = u.Env.ModelUUID
	if c.ServiceAccountKey == nil {
		key, err := NewSigningKey(u)
		if err != nil {
			return nil, err
		}
		c.ServiceAccountKey = key
	}
	if c.ClusterName == "" {
		var name [16]byte
		if _, err := io.ReadFull(u.Rand, name[:]); err != nil {
			return nil, errors.Annotate(err, "cannot draw the cluster's name")
		}
		c.ClusterName = "kubernetes-" + hex.EncodeToString(name[:])
	}
	first := identity.New(c, u.Now(), u.Rand)
	first.Configure(defaultSettings)
	return first, nil
}

// neverHadLedger looks for signs of a ledger that was lost. Starting another
// would lock out every worker and break every service-account token.
func neverHadLedger(u *reactive.Unit) error {
	lost := func(sign string) error {
		return reactive.Blocked("cannot find the ledger, though %s; copy %s from another unit or a backup to this unit", sign, OwnCopy.Path)
	}
	file, _ := tokenfile.Read(u.Host.Path(host.TokenFile)) // No file is no sign.
	if slices.ContainsFunc(file.Rows, func(row tokenfile.Row) bool { return row.Token.IsMuster() }) {
		return lost("this unit's token file came from one")
	}
	bags, err := model.AllUnits(u)
	for _, unit := range sets.Sorted(bags) {
		if r := ParseReport(bags[unit]); r.Served != 0 || r.Ahead != 0 {
			return lost(unit + " has served one")
		}
	}
	return err
}
