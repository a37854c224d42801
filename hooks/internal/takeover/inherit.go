package takeover

import (
	"maps"
	"strconv"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/kubecontrol"
	"github.com/muster-charm/muster/lib/sets"
	"github.com/muster-charm/muster/lib/stock"
)

// progress is how far the control-plane units have come in a takeover.
type progress struct {
	// stock are the units that Muster has not reached.
	stock []string
	// unrestarted are those whose API server is still as the stock charm left it.
	unrestarted []string
	// returned says that one has been back to the stock charm since prepare-rollback.
	returned bool
}

func progressOf(u *reactive.Unit, l *identity.Ledger) (progress, error) {
	bags, err := ledger.Peers(u)
	if err != nil {
		return progress{}, err
	}
	bags = maps.Clone(bags)
	for _, unit := range l.ControlPlane() {
		if bags[unit] == nil {
			bags[unit] = hooktool.Bag{}
		}
	}
	bags[u.Env.Unit] = hooktool.Bag{markKey: mark.Get(u.Host)}

	var p progress
	for _, unit := range sets.Sorted(bags) {
		if served, err := strconv.ParseUint(bags[unit][markKey], 10, 64); err == nil {
			p.unrestarted = append(p.unrestarted, unit)
			p.returned = p.returned || l.Takeover.Leaving != 0 && served >= l.Takeover.Leaving
		} else if unit != u.Env.Unit && ledger.ParseReport(bags[unit]).Served < l.Takeover.Since {
			// A report outlives a refresh away, so only a new enough one counts.
			p.stock = append(p.stock, unit)
		}
	}
	return p, nil
}

// Inherit brings the stock charm's tokens into the draft. A stock unit
// can mint more at any time, so it does so again until none is left.
func Inherit(u *reactive.Unit, d *ledger.Draft) error {
	p, err := progressOf(u, d.Ledger)
	if err != nil {
		return err
	}
	switch t := d.Takeover; {
	case p.returned, !t.Open() && len(p.unrestarted) > 0:
		d.BeginTakeover(false)
	case t.Leaving != 0:
		d.DropExpired()
		return nil
	case !t.Open(), model.AboutWorkers(u.Env) && !d.CatchingUp:
		return nil
	}
	begun := d.Takeover.Since == d.Generation
	if begun {
		awaitEveryUnit(u, d)
	}
	if begun || d.CatchingUp {
		d.Redeliver()
	}
	err = inheritTokens(u, d)
	if err == nil && !begun && len(p.stock)+len(p.unrestarted) == 0 && u.Env.Action == "" {
		err = endTakeover(u, d)
	}
	switch {
	case err == nil || reactive.Fatal(err):
		return err
	case d.Last == nil:
		return reactive.Blocked("cannot take over: %v", err)
	}
	// With a ledger, revocation must not wait for the API server.
	u.Report(reactive.Waiting("waiting to finish the takeover: %v", err))
	return nil
}

// awaitEveryUnit counts in the units that have not joined the peer relation.
// Before 1.29 the stock charm has none of that name.
func awaitEveryUnit(u *reactive.Unit, d *ledger.Draft) {
	g := model.GoalOf(u)
	for _, unit := range sets.Sorted(g.Units) {
		if key := (identity.Key{Kind: identity.ControlPlane, Name: unit}); d.Holder(key) == nil && g.PresenceOf(key) == model.Present {
			d.Ask(key, d.Peers.N, identity.Request{})
		}
	}
}

func inheritTokens(u *reactive.Unit, d *ledger.Draft) error {
	found, err := stockTokens(u, d)
	if err != nil {
		return err
	}
	published, err := publishedCreds(u)
	if err != nil {
		return err
	}
	flaws := found.Flaws
	for i, err := range d.Inherit(found.Foreign(), found.Holdings(d.Holders, published)) {
		if err != nil && !errors.Is(err, identity.ErrKnown) && !errors.Is(err, identity.ErrRevoked) {
			flaws = append(flaws, found.All[i].Source+": "+err.Error())
		}
	}
	reportFlaws(u, flaws)
	return nil
}

// stockTokens reads no backup of the token file: those tokens stopped working
// when the stock charm made Secrets of them.
func stockTokens(u *reactive.Unit, d *ledger.Draft) (found *stock.Tokens, err error) {
	found = &stock.Tokens{}
	if d.Last == nil {
		if found, err = localTokens(u); err != nil {
			return nil, err
		}
		found.Flaws = nil // takeOverUnit has reported these.
	}
	if d.Takeover.FromFile {
		settings, err := u.Juju.LeaderSettings()
		if err != nil {
			return nil, err
		}
		// It is only a copy of the file, and no operator could mend it.
		if err := found.AddFile("leader setting "+host.TokenFile, []byte(settings[host.TokenFile])); err != nil {
			found.Flaws = append(found.Flaws, err.Error())
		}
		return found, nil
	}
	if d.Last == nil && !stock.HasServed(u.Host) {
		return found, nil // No unit has an API server. This one's is asked once it runs.
	}
	_, secrets, err := listStockSecrets(u)
	found.AddSecrets(secrets)
	return found, err
}

// publishedCreds returns what this unit last gave the workers, if it led before.
func publishedCreds(u *reactive.Unit) (kubecontrol.Creds, error) {
	ids, err := model.Relations(u, kubecontrol.Endpoint)
	if err != nil {
		return nil, err
	}
	all := kubecontrol.Creds{}
	for _, id := range ids {
		bag, err := model.BagOf(u, id, u.Env.Unit)
		if err != nil {
			return nil, err
		}
		creds, _ := kubecontrol.DecodeCreds(bag[kubecontrol.CredsKey]) // Without it, user names decide.
		maps.Copy(all, creds)
	}
	return all, nil
}

func endTakeover(u *reactive.Unit, d *ledger.Draft) error {
	client, err := stockClient(u)
	if err == nil {
		// It trusts the stock charm's shared CA until it is made anew.
		err = client.DeleteConfigMap(u.Context(), kube.SystemNamespace, kube.ExtensionTrust)
	}
	if err == nil {
		d.EndTakeover()
	}
	return err
}
