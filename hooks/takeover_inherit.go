package hooks

import (
	"maps"
	"slices"
	"strconv"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/kubecontrol"
	"github.com/muster-charm/muster/lib/stock"
)

// frontProxyConfigMap tells extension API servers whom to trust. API servers
// only add to it, so it trusts the stock charm's shared CA until it is made anew.
const frontProxyConfigMap = "extension-apiserver-authentication"

// progress is how far the control-plane units have come in a takeover.
type progress struct {
	// stock are the units that Muster has not reached.
	stock []string
	// unrestarted are those whose API server is still as the stock charm left it.
	unrestarted []string
	// returned says that one has been back to the stock charm since prepare-rollback.
	returned bool
}

func takeoverProgress(u *reactive.Unit, ledger *identity.Ledger) (progress, error) {
	bags, err := controlPlaneBags.Of(u)
	if err != nil {
		return progress{}, err
	}
	bags = maps.Clone(bags)
	for _, unit := range ledger.ControlPlane() {
		if bags[unit] == nil {
			bags[unit] = hooktool.Bag{}
		}
	}
	bags[u.Env.Unit] = hooktool.Bag{takeoverKey: ownTakeover(u)}

	var p progress
	for _, unit := range sortedKeys(bags) {
		if served, err := strconv.ParseUint(bags[unit][takeoverKey], 10, 64); err == nil {
			p.unrestarted = append(p.unrestarted, unit)
			p.returned = p.returned || ledger.Takeover.Leaving != 0 && served >= ledger.Takeover.Leaving
		} else if unit != u.Env.Unit && parseReport(bags[unit]).Served < ledger.Takeover.Since {
			// A report outlives a refresh away, so only a new enough one counts.
			p.stock = append(p.stock, unit)
		}
	}
	return p, nil
}

// inheritFromStock brings the stock charm's tokens into the draft. A stock unit
// can mint more at any time, so it does so again until none is left.
func inheritFromStock(u *reactive.Unit, l *leading) error {
	p, err := takeoverProgress(u, l.Ledger)
	if err != nil {
		return err
	}
	switch t := l.Takeover; {
	case p.returned, !t.Open() && len(p.unrestarted) > 0:
		l.BeginTakeover(false)
	case t.Leaving != 0:
		l.DropExpired()
		return nil
	case !t.Open(), inWorkerHook(u) && !l.catchingUp:
		return nil
	}
	begun := l.Takeover.Since == l.Generation
	if begun {
		awaitEveryUnit(u, l)
	}
	if begun || l.catchingUp {
		l.Redeliver()
	}
	err = inheritTokens(u, l)
	if err == nil && !begun && len(p.stock)+len(p.unrestarted) == 0 && u.Env.Action == "" {
		err = endTakeover(u, l)
	}
	switch {
	case err == nil || reactive.Fatal(err):
		return err
	case l.last == nil:
		return reactive.Blocked("cannot take over: %v", err)
	}
	// With a ledger, revocation must not wait for the API server.
	u.Report(reactive.Waiting("waiting to finish the takeover: %v", err))
	return nil
}

// inWorkerHook reports whether this is one of the hooks that come by the hundred.
func inWorkerHook(u *reactive.Unit) bool {
	return slices.Contains(relatedKinds, identity.Kind(u.Env.Relation.Endpoint))
}

// awaitEveryUnit counts in the units that have not joined the peer relation.
// Before 1.29 the stock charm has none of that name.
func awaitEveryUnit(u *reactive.Unit, l *leading) {
	id, _ := peerRelation.Of(u) // Known, or there were no draft.
	g := goalOf(u)
	for _, unit := range sortedKeys(g.Units) {
		if key := (identity.Key{Kind: identity.ControlPlane, Name: unit}); l.Holder(key) == nil && g.presenceOf(key) == present {
			l.Ask(key, id.N, identity.Request{})
		}
	}
}

func inheritTokens(u *reactive.Unit, l *leading) error {
	tokens, err := stockTokens(u, l)
	if err != nil {
		return err
	}
	published, err := publishedCreds(u)
	if err != nil {
		return err
	}
	flaws := tokens.Flaws
	for i, err := range l.Inherit(tokens.Foreign(), tokens.Holdings(l.Holders, published)) {
		if err != nil && !errors.Is(err, identity.ErrKnown) && !errors.Is(err, identity.ErrRevoked) {
			flaws = append(flaws, tokens.All[i].Source+": "+err.Error())
		}
	}
	reportFlaws(u, flaws)
	return nil
}

// stockTokens reads no backup of the token file: those tokens stopped working
// when the stock charm made Secrets of them.
func stockTokens(u *reactive.Unit, l *leading) (tokens *stock.Tokens, err error) {
	tokens = &stock.Tokens{}
	if l.last == nil {
		if tokens, err = localTokens(u); err != nil {
			return nil, err
		}
		tokens.Flaws = nil // takeOverUnit has reported these.
	}
	if l.Takeover.FromFile {
		settings, err := u.Juju.LeaderSettings()
		if err != nil {
			return nil, err
		}
		// It is only a copy of the file, and no operator could mend it.
		if err := tokens.AddFile("leader setting "+host.TokenFile, []byte(settings[host.TokenFile])); err != nil {
			tokens.Flaws = append(tokens.Flaws, err.Error())
		}
		return tokens, nil
	}
	if l.last == nil && !stock.HasServed(u.Host) {
		return tokens, nil // No unit has an API server. This one's is asked once it runs.
	}
	_, secrets, err := listStockSecrets(u)
	tokens.AddSecrets(secrets)
	return tokens, err
}

// publishedCreds returns what this unit last gave the workers, if it led before.
func publishedCreds(u *reactive.Unit) (kubecontrol.Creds, error) {
	ids, err := relationsOf(u, identity.Requirer)
	if err != nil {
		return nil, err
	}
	all := kubecontrol.Creds{}
	for _, id := range ids {
		bag, err := unitBagIfAny(u, id, u.Env.Unit)
		if err != nil {
			return nil, err
		}
		creds, _ := kubecontrol.DecodeCreds(bag[kubecontrol.CredsKey]) // Without it, user names decide.
		maps.Copy(all, creds)
	}
	return all, nil
}

func endTakeover(u *reactive.Unit, l *leading) error {
	client, err := adminClient(u)
	if err == nil {
		err = client.DeleteConfigMap(u.Context(), kube.SystemNamespace, frontProxyConfigMap)
	}
	if err == nil {
		l.EndTakeover()
	}
	return err
}
