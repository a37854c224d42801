package delivery

import (
	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/words"
)

// keepClients tells the ledger whether cilium is related. A new leader may have
// yet to hear from it, so only an idle one believes that it has gone.
func (f Feature) keepClients(u *reactive.Unit, d *ledger.Draft) error {
	if u.Env.Action != "" || model.AboutTokens(u.Env) && !d.CatchingUp {
		return nil
	}
	related, err := f.Cilium(u)
	if err == nil && (related || model.IsIdle(u)) {
		d.SetKeepClients(related)
	}
	return err
}

func warnOfKeptClients(u *reactive.Unit, l *identity.Ledger) error {
	if kept := l.KeptClients(u.Now()); len(kept) > 0 {
		u.Warn("the client tokens of %s are due, but new ones restart cilium; when that suits: juju run %s/leader rotate-tokens application=%s",
			words.List(kept, words.InStatus), u.Env.Application(), kept[0])
	}
	return nil
}
