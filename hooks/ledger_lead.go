package hooks

import (
	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
)

var advanceLedger = reactive.Handler{Name: "advance-ledger", Run: nextLedger.Known}

// leading is the leader's work on the next generation.
type leading struct {
	*identity.Draft
	key []byte
	// last is the committed ledger that the draft started from. A new ledger has none.
	last *identity.Ledger
	term int
	// catchingUp says that this unit may have missed what the workers did, as
	// a follower, under other code, or in data that Juju has lost.
	catchingUp bool
	// rolledBack says that Juju has lost a newer ledger than it holds.
	rolledBack bool
	// askedGoal says that a new request has made this hook call goal-state.
	askedGoal bool
	// stillServed says that this unit could not end the dropped tokens at once.
	stillServed bool
}

// leaderDraft is the committed ledger with all that this hook has learnt from
// Juju. It writes nothing to Juju, and an action may change it further.
var leaderDraft = reactive.NewFact(func(u *reactive.Unit) (*leading, error) {
	if err := isLeader(u); err != nil {
		return nil, err
	}
	if err := notDying(u); err != nil {
		return nil, err
	}
	l, err := startDraft(u)
	if err != nil {
		return nil, err
	}
	for _, learn := range []func(*reactive.Unit, *leading) error{hearPeers, takeOptions, readRequests, findDepartures, inheritFromStock, adoptAddedRows, retireUnused} {
		if err := learn(u, l); err != nil {
			return nil, err
		}
	}
	return l, nil
})

// nextLedger finishes the draft and shares it, if anything in it has changed.
var nextLedger = reactive.NewFact(func(u *reactive.Unit) (*leading, error) {
	l, err := leaderDraft.Of(u)
	if err != nil {
		return nil, err
	}
	l.Reconcile(policies(l.Settings))
	if l.catchingUp || u.Env.Hook == "update-status" {
		// Without the key in Juju a ledger is no use to a new unit, but those
		// that have it on disk must still get their revocations.
		if err := shareKey(u, l.key); reactive.Fatal(err) || err != nil && l.last == nil {
			return nil, err
		} else if err != nil {
			u.Report(err)
			l.term = 0
		}
	}
	if dropped := l.Dropped(); len(dropped) > 0 && l.last != nil {
		if err := stopServing(u, dropped); reactive.Fatal(err) {
			return nil, err
		} else if err != nil {
			u.Report(err)
			l.stillServed = true
		}
	}
	if err := deliverSecrets(u, l); err != nil {
		return nil, err
	}
	return l, shareLedger(u, l)
})

func startDraft(u *reactive.Unit) (*leading, error) {
	o, err := openedLedger.Of(u)
	if errors.Is(err, errNoLedger) {
		return foundLedger(u)
	} else if err != nil {
		return nil, err
	}
	draft := o.ledger.Without(nil, o.before.Revoked).Edit(u.Now(), u.Rand)
	return &leading{Draft: draft, key: o.key, last: o.ledger}, nil
}

// hearPeers takes in the reports of the control-plane units, this one's too.
func hearPeers(u *reactive.Unit, l *leading) error {
	own, err := ownReport.Of(u)
	if err != nil {
		return err
	}
	peers, err := peerReports.Of(u)
	if err != nil {
		return err
	}
	reports := plainReports(peers)
	reports[u.Env.Unit] = own.Report
	l.rolledBack = l.Hear(reports)
	l.MoveTo(u.Env.ModelUUID)

	last, _ := lastReport.Of(u) // Known, as ownReport is.
	l.term = max(last.Term, 1)
	for _, r := range peers {
		l.term = max(l.term, r.Term+1)
	}
	l.catchingUp = l.term != last.Term || l.rolledBack || l.last == nil ||
		u.Env.Hook == "leader-elected" || u.Env.Hook == "upgrade-charm"

	id, _ := peerRelation.Of(u)
	joined, _ := peerBags.Of(u)
	l.Ask(ownKey(u), id.N, own.request())
	for _, unit := range sortedKeys(peers) {
		key := identity.Key{Kind: identity.ControlPlane, Name: unit}
		if _, member := joined[unit]; member || l.Holder(key) != nil && peers[unit].Node != "" {
			l.Ask(key, id.N, peers[unit].request())
		}
	}
	return nil
}

func takeOptions(u *reactive.Unit, l *leading) error {
	raw, err := rawOptions.Of(u)
	if err != nil {
		return err
	}
	settings, _ := tokenSettings(raw, l.Settings) // checkOptions reports the faults.
	l.Configure(settings)
	return nil
}

func adoptAddedRows(u *reactive.Unit, l *leading) error {
	s, err := serving.Of(u)
	if err != nil || len(s.added) == 0 {
		return fatalOnly(err)
	}
	for i, err := range l.Adopt(foreignTokens(s.added), "added to the token file") {
		if err != nil && !errors.Is(err, identity.ErrKnown) {
			u.Warn("line %d of the token file works on this unit only: %v", s.added[i].Line, err)
			break
		}
	}
	return nil
}

// shareLedger seals only a ledger that changed. Each sealing differs, and the
// leader is woken by its own write.
func shareLedger(u *reactive.Unit, l *leading) error {
	next, err := l.Finish()
	if next == nil {
		return err
	}
	sealed, err := identity.Seal(next, l.key, u.Rand)
	if err != nil {
		return err
	}
	id, _ := peerRelation.Of(u) // Known, or there were no draft.
	_, err = u.Juju.UpdateAppBag(id, hooktool.Bag{ledgerKey: sealed})
	return err
}
