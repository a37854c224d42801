package hooks

import (
	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/audit"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/tokenfile"
	"github.com/muster-charm/muster/lib/webhook"
)

// The audit trail keeps about a million lines.
const (
	auditFileBytes = 20 << 20
	auditBackups   = 9
)

var serveTokens = reactive.Handler{Name: "serve-tokens", Run: serving.Known}

// served is what this unit's token file shows.
type served struct {
	ledger *identity.Ledger
	// added are rows that someone added on the leader. They stay in its file
	// until a committed ledger has them.
	added []tokenfile.Row
}

// serving makes the token file show the committed ledger. Files outlive a
// killed hook and databag writes do not, so a token that this hook adds must
// wait for the next.
var serving = reactive.NewFact(func(u *reactive.Unit) (served, error) {
	o, err := openedLedger.Of(u)
	if err != nil {
		return served{}, err
	}
	if o.rolledBack {
		notice(u, "Juju's data was rolled back: its ledger was older than generation %d, which this unit kept serving, so no revoked token came back",
			o.ledger.Generation)
	}
	s := served{ledger: o.alive()}
	if _, err := u.Host.WriteFile(host.PoolsFile, []byte(s.ledger.Settings.Pools), 0o600); err != nil {
		return served{}, cannotServe(err)
	}
	content, err := s.content()
	if err != nil {
		return served{}, err
	}
	if !u.Host.Holds(host.TokenFile, content, 0o600) && !asLastWritten(u, o) {
		if s.added, err = rescueEdits(u, o, s.ledger); err != nil {
			return served{}, cannotServe(err)
		}
	}
	if len(s.added) > 0 {
		if content, err = s.content(); err != nil {
			return served{}, err
		}
	}
	if err := s.write(u, content); err != nil {
		return served{}, err
	}
	if o.sealed == o.before.Sealed {
		return s, nil
	}
	// The trail goes first: a crash between the two repeats a line, and loses none.
	trail := audit.Trail{Path: u.Host.Path(host.AuditFile), MaxBytes: auditFileBytes, Backups: auditBackups}
	u.Report(trail.Append(s.ledger.EventsAfter(o.before.Generation)))
	remembered := ledgerCopy{Memory: s.ledger.Memory(), Key: o.key, Sealed: o.sealed}
	if len(s.added) == 0 {
		remembered.File = fileDigest(content)
	}
	return s, cannotServe(remembered.save(u))
})

// servedLedger is the ledger that the token file shows, once the leader has
// counted this unit in. Only from then on do publications wait for the unit,
// so only then may it start an API server.
var servedLedger = reactive.NewFact(func(u *reactive.Unit) (*identity.Ledger, error) {
	s, err := serving.Of(u)
	if err != nil {
		return nil, err
	}
	if s.ledger.Holder(ownKey(u)) == nil {
		return nil, errNoLedger
	}
	return s.ledger, nil
})

// ownTokens are the tokens of this unit's services. There is none for the
// kubelet while another unit holds this one's node name.
var ownTokens = reactive.NewFact(func(u *reactive.Unit) (map[identity.Role]token.Value, error) {
	ledger, err := servedLedger.Of(u)
	if err != nil {
		return nil, err
	}
	self := ledger.Holder(ownKey(u))
	tokens, whole := self.OwnTokens()
	switch {
	case whole:
		return tokens, nil
	case self.Suspended:
		return nil, reactive.Blocked("this unit's tokens were revoked without reissue: juju run %s/leader rotate-tokens unit=%s", u.Env.Application(), u.Env.Unit)
	}
	return nil, reactive.Waiting("waiting for the leader to issue this unit's tokens")
})

func ownKey(u *reactive.Unit) identity.Key {
	return identity.Key{Kind: identity.ControlPlane, Name: u.Env.Unit}
}

// stopServing ends tokens on this unit now, ahead of the commit. It remembers
// them as dead first, so that they stay so if the hook is killed.
func stopServing(u *reactive.Unit, ids []string) error {
	o, err := openedLedger.Of(u)
	if err != nil {
		return err
	}
	s, err := serving.Of(u)
	if err != nil {
		return err
	}
	s.ledger = s.ledger.Without(ids, nil)
	if err := (ledgerCopy{Memory: s.ledger.Memory(), Key: o.key, Sealed: o.sealed}).save(u); err != nil {
		return cannotServe(err)
	}
	content, err := s.content()
	if err != nil {
		return err
	}
	return s.write(u, content)
}

func (s served) content() ([]byte, error) {
	rows := append(make([]tokenfile.Row, 0, 3*len(s.ledger.Holders)), s.added...)
	for r := range s.ledger.Records() {
		rows = append(rows, tokenfile.Row{
			Token: r.Value.Value, User: r.User, UID: r.UID, Groups: r.Groups,
			Role: string(r.Role), ID: r.ID(), Issued: r.Issued, Expires: r.Expires(),
		})
	}
	return tokenfile.Marshal(rows)
}

// write puts the guard in place before the token file: it alone ends a token.
func (s served) write(u *reactive.Unit, content []byte) error {
	lagging, err := laggingPeers.Of(u)
	if err != nil {
		return err
	}
	guard := webhook.Guard{Generation: s.ledger.Generation, Revoked: s.ledger.Revoked, Lagging: lagging}
	guard.Live = make([]webhook.LiveToken, 0, 3*len(s.ledger.Holders))
	for r := range s.ledger.Records() {
		guard.Live = append(guard.Live, webhook.LiveToken{ID: r.ID(), State: string(r.State), Due: r.Due})
	}
	if _, err := u.Host.WriteFile(host.GuardFile, guard.Marshal(), 0o600); err != nil {
		return cannotServe(err)
	}
	_, err = u.Host.WriteFile(host.TokenFile, content, 0o600)
	return cannotServe(err)
}

func cannotServe(err error) error {
	return errors.Annotate(err, "cannot update this unit's tokens, so it keeps its last token file until the disk can be written")
}
