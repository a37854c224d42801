package encryption

import (
	"cmp"
	"slices"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/encryption"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/keyring"
	"github.com/muster-charm/muster/lib/reactive"
)

// advance moves the plan on in the leader's draft.
func (f Feature) advance(u *reactive.Unit, d *ledger.Draft) error {
	reports, err := allReports(u, d.Ledger)
	if err != nil {
		return err
	}
	done, err := sharedProgress(u)
	if err != nil {
		return err
	}
	survey, ring := encryption.Survey{Reports: reports, Rewritten: done.finished()}, d.Keyring()[keyring.Encryption]
	// Hooks about tokens come by the hundred, and bring no news of options or of Vault.
	if !model.AboutTokens(u.Env) || !d.Encryption.Known() || ring.Rotating() {
		w, err := f.wish(u, d.Ledger)
		if err != nil {
			return err
		}
		survey.Wanted, survey.Vault = w.key(d.Encryption, ring.Active(), reports.Inherited()), w.outside.Related
	}
	if d.Last == nil && !d.TookOver {
		d.PlanEncryption(encryption.NewPlan(cmp.Or(survey.Wanted, encryption.Clear), d.Generation))
		return nil
	}
	d.PlanEncryption(d.Encryption.Advance(survey, d.Generation))
	if done.Step != 0 && !d.Encryption.Rewriting() {
		return progress{}.share(u)
	}
	return nil
}

// wish is what the operator asks for.
type wish struct {
	// ring is true for Muster's own key.
	ring    bool
	outside encryption.Outside
}

func (f Feature) wish(u *reactive.Unit, l *identity.Ledger) (wish, error) {
	return reactive.Gather(u, func(g *reactive.Gathering) wish {
		// The stock charm has Vault's key only where it has made a file of its own.
		outside, staying := reactive.Get(g, f.Outside), l.Takeover.Leaving == 0
		outside.Related = outside.Related && staying
		return wish{reactive.Get(g, model.RawOptions).EncryptSecrets && !outside.Related && staying, outside}
	})
}

// key returns the key that Secrets should be stored under, or "" to carry on as planned.
func (w wish) key(p encryption.Plan, active keyring.Key, inherited encryption.Ref) encryption.Ref {
	switch {
	case w.ring && (!active.First || !p.Keeps(inherited)):
		return encryption.MusterKey(active).Ref()
	case !w.outside.Related:
		return inherited
	case w.outside.Secret != nil:
		return w.outside.Ref()
	case p.Goal().IsOutside():
		return ""
	case p.Write.IsMusters(): // A rotation need not wait for Vault.
		return encryption.MusterKey(active).Ref()
	}
	return p.Write
}

// AwaitRewrite keeps a rotation from retiring a key that a Secret may be stored
// under. Only the operator can take it out of a configuration of their own.
func (f Feature) AwaitRewrite(u *reactive.Unit, s keyring.Set) error {
	return reactive.With2(ledger.Current, lastStart, func(u *reactive.Unit, l *identity.Ledger, last start) error {
		w, err := f.wish(u, l)
		replaced := func(key encryption.Ref) bool {
			return key != encryption.MusterKey(s.Active()).Ref() && (key.IsMusters() || w.ring && !last.Operators)
		}
		switch {
		case err != nil || s.Rotation.Step != keyring.Promote || !slices.ContainsFunc(l.Encryption.Needs(), replaced):
			return err
		case last.Operators:
			return reactive.Waiting("waiting for your own encryption configuration to write under another key than Muster's old one")
		}
		return reactive.Waiting("waiting for the Secrets to be rewritten")
	})(u)
}

// Affected says what a rotation of Muster's key means for the operator.
func (f Feature) Affected(u *reactive.Unit, urgent bool) string {
	text := "a copy of ledger.json from before the rotation cannot read later backups of etcd: take a new one"
	if urgent {
		text += "; older backups of etcd open only with an older copy"
	}
	_ = reactive.With2(ledger.Current, lastStart, func(u *reactive.Unit, l *identity.Ledger, last start) error { // It only adds advice.
		w, err := f.wish(u, l)
		switch {
		case last.Operators:
			text += "; Secrets stay under your own encryption configuration"
		case w.outside.Related:
			text += "; Secrets stay under Vault's key, until the vault-kv relation is removed"
		case err == nil && !w.ring:
			text += "; Secrets are not stored under this key, so they stay as they are"
		}
		return err
	})(u)
	return text
}
