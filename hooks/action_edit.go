package hooks

import (
	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/reactive"
)

// editLedger returns the draft that an action is to change, or tells the
// operator where to run the action. Nothing is shared until commitEdit.
func editLedger(u *reactive.Unit) (*leading, error) {
	if err := isLeader(u); errors.Is(err, reactive.Skip) {
		return nil, errors.Errorf("only the leader changes tokens: juju run %s/leader %s", u.Env.Application(), u.Env.Action)
	} else if err != nil {
		return nil, err
	}
	if err := openedLedger.Known(u); err != nil {
		return nil, err
	}
	l, err := leaderDraft.Of(u)
	if errors.Is(err, reactive.Skip) {
		return nil, errors.Errorf("this unit is being removed; once it has gone: juju run %s/leader %s", u.Env.Application(), u.Env.Action)
	}
	return l, err
}

// commitEdit shares the changed ledger. The leader's own peer hook follows at
// once, and does the rest.
func commitEdit(u *reactive.Unit) error {
	if err := nextLedger.Known(u); err != nil {
		return err
	}
	return reactive.Dispatch(u, reportToPeers, removeDeadKubeconfigs, publishCredentials)
}
