package ledger

import (
	"cmp"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/hooks/internal/phase"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/keyring"
	"github.com/muster-charm/muster/lib/reactive"
)

// Draft is the leader's work on the next generation.
type Draft struct {
	*identity.Draft
	// Last is the committed ledger that the draft started from. A new ledger has none.
	Last  *identity.Ledger
	Peers hooktool.RelationID
	// CatchingUp says that this unit may have missed what the workers did, as
	// a follower, under other code, or in data that Juju has lost.
	CatchingUp bool
	// Restored says that Juju has lost a newer ledger than it holds.
	Restored bool

	// key is to seal the draft, and keyInJuju opens the ledger that Juju has.
	key, keyInJuju keyring.Secret
	// keysAhead are what units have of keys that a restore has taken from the
	// ledger, and keySeen is their latest serial of the ledger's own key.
	keysAhead keyring.Ring
	keySeen   uint64
	term      int
	// askedGoal says that a new request has made this hook call goal-state.
	askedGoal bool
}

// A draft passes through these in turn. An action edits it after the first.
var drafted, advanced, sealed reactive.Result[*Draft]

// Advanced is the leader's draft once every token has moved on, for a handler
// of the Tokens phase that has something to note in it before it is sealed.
func Advanced(u *reactive.Unit) (*Draft, error) { return advanced.Of(u) }

// Next is the ledger that the leader's hook will commit, changed or not.
func Next(u *reactive.Unit) (*Draft, error) { return sealed.Of(u) }

// draft adds to the committed ledger all that this hook can learn from Juju.
func (f Feature) draft(u *reactive.Unit, peers hooktool.RelationID) error {
	d, err := f.beginDraft(u)
	if err != nil {
		return err
	}
	d.Peers = peers
	for _, learn := range []func(*reactive.Unit, *Draft) error{takeReports, takeOptions, f.takeAdmission, takeRequests, findDepartures, f.Inherit, adoptAddedRows} {
		if err := learn(u, d); err != nil {
			return err
		}
	}
	takeMembers(u, d)
	drafted.Set(u, d)
	return nil
}

func (f Feature) beginDraft(u *reactive.Unit) (*Draft, error) {
	o, err := Open(u)
	if errors.Is(err, ErrNone) {
		return f.firstDraft(u)
	} else if err != nil {
		return nil, err
	}
	return o.draft(u), nil
}

func (f Feature) takeAdmission(u *reactive.Unit, d *Draft) error {
	admitted, err := f.Admitted(u)
	d.Admit(admitted)
	return err
}

func advance(u *reactive.Unit, d *Draft) error {
	d.Attribute(identity.Task{}) // What follows was due, whatever action is running.
	d.Reconcile(policies(d.Settings))
	d.KeepKeys(d.key)
	d.recoverKeys()
	// Without the key in Juju a ledger is no use to a new unit, but those
	// that have it on disk must still get their revocations.
	if err := d.keepKey(u); reactive.Fatal(err) || err != nil && d.Last == nil {
		return err
	} else if err != nil {
		u.Report(err)
		d.term = 0
	}
	advanced.Set(u, d)
	if len(d.Dropped()) == 0 || d.Last == nil {
		return nil
	}
	shown, err := serving.Of(u)
	return cmp.Or(reactive.FatalOnly(err), stopServing(u, shown, d))
}

func seal(u *reactive.Unit, d *Draft) error {
	err := share(u, d)
	if err == nil {
		sealed.Set(u, d)
	}
	return err
}

// share writes only a ledger that changed. Each sealing differs, and the leader
// is woken by its own write.
func share(u *reactive.Unit, d *Draft) error {
	next, err := d.Finish()
	if next == nil {
		return err
	}
	text, err := identity.Seal(next, d.key, u.Rand)
	if err != nil {
		return err
	}
	_, err = u.Juju.UpdateAppBag(d.Peers, hooktool.Bag{ledgerKey: text})
	return err
}

// Edit returns the draft that an action is to change, or tells the operator
// where to run the action. Nothing is shared until Commit.
func Edit(u *reactive.Unit) (*Draft, error) {
	o, err := openToEdit(u)
	if err != nil {
		return nil, err
	}
	if err := RefuseTokens(u, o.Ledger); err != nil {
		return nil, err
	}
	d, err := drafted.Of(u)
	if errors.Is(err, reactive.Skip) {
		return nil, beingRemoved(u)
	} else if err != nil {
		return nil, err
	}
	d.Attribute(task(u))
	return d, nil
}

func task(u *reactive.Unit) identity.Task {
	return identity.Task{Name: u.Env.Action, ID: u.Env.ActionID}
}

func openToEdit(u *reactive.Unit) (Opened, error) {
	switch err := model.IsLeader(u); {
	case errors.Is(err, reactive.Skip):
		return Opened{}, errors.Errorf("only the leader changes tokens: juju run %s/leader %s", u.Env.Application(), u.Env.Action)
	case err != nil:
		return Opened{}, err
	case model.Staying(u) != nil:
		return Opened{}, beingRemoved(u)
	}
	return Open(u)
}

func beingRemoved(u *reactive.Unit) error {
	return errors.Errorf("this unit is being removed; once it has gone: juju run %s/leader %s", u.Env.Application(), u.Env.Action)
}

// Commit shares the draft that Edit gave. The leader's own peer hook follows at
// once, and does the rest.
func Commit(u *reactive.Unit) error {
	if err := u.RunPhases(phase.Tokens, phase.Share, phase.Deliver); err != nil {
		return err
	}
	return reactive.Has(Next)(u)
}
