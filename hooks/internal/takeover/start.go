package takeover

import (
	"io/fs"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/kubecontrol"
	"github.com/muster-charm/muster/lib/sets"
	"github.com/muster-charm/muster/lib/stock"
)

// StartLedger drafts a first ledger that keeps the stock charm's name and key
// for the cluster. It gives nil where that charm has never run.
func StartLedger(u *reactive.Unit) (*identity.Draft, error) {
	traces, err := stockTraces(u)
	hasServed := stock.HasServed(u.Host)
	if err != nil || !traces.Any() && !hasServed {
		return nil, err
	}
	if !hasServed {
		if err := noOtherUnitKnowsMore(u); err != nil {
			return nil, err
		}
	}
	key, err := traces.Key()
	if err != nil && (hasServed || !errors.Is(err, errors.NotFound)) {
		return nil, lostSigningKey(err)
	}
	first, err := ledger.New(u, identity.Cluster{ClusterName: traces.Name(), ServiceAccountKey: key})
	if err == nil {
		first.BeginTakeover(hasServed && !stock.UsesSecrets(u.Host))
	}
	return first, err
}

// stockTraces looks wherever a release of the stock charm keeps the cluster's key and name.
func stockTraces(u *reactive.Unit) (t stock.Traces, err error) {
	// Before 1.29 there is no such relation until the refresh makes it.
	if t.Peers, err = model.SharedBag(u); reactive.Fatal(err) {
		return t, err
	}
	if t.LeaderSettings, err = u.Juju.LeaderSettings(); err != nil {
		return t, err
	}
	if t.KeyFile, err = u.Host.ReadFile(host.ServiceAccountKey); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return t, errors.Annotate(err, "cannot read the service-account key")
	}
	ids, err := model.Relations(u, kubecontrol.Endpoint)
	if err != nil || len(ids) == 0 {
		return t, err
	}
	bag, err := model.BagOf(u, ids[0], u.Env.Unit)
	t.PublishedName = bag["cluster-tag"]
	return t, err
}

// noOtherUnitKnowsMore keeps a new unit, which has no API server to read the
// stock charm's tokens from, from taking over while another unit could.
func noOtherUnitKnowsMore(u *reactive.Unit) error {
	bags, err := model.AllUnits(u)
	if err != nil {
		return err
	}
	for _, unit := range sets.Sorted(bags) {
		if bag := bags[unit]; unit != u.Env.Unit && (bag[ledger.ReportKey] == "" || bag[markKey] != "") {
			return reactive.Blocked("cannot take over from a unit that the stock charm never ran; let %s lead: "+
				"stop this unit's Juju agent for two minutes", unit)
		}
	}
	return nil
}

func lostSigningKey(cause error) error {
	return reactive.Blocked("cannot take over: %v, and without it no pod's token works; copy %s from another unit or a backup", cause, host.ServiceAccountKey)
}
