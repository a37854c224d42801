package ledger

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

// projection is what this unit's token file shows.
type projection struct {
	from    Opened
	ledger  *identity.Ledger
	lagging []string
	// added are rows that someone added on the leader. They stay in its file
	// until a committed ledger has them.
	added []tokenfile.Row
}

var serving reactive.Result[projection]

// Served is the ledger that this unit's token file shows.
func Served(u *reactive.Unit) (*identity.Ledger, error) {
	p, err := serving.Of(u)
	return p.ledger, err
}

// Current is Served, once the leader has counted this unit in. Only from then
// on do publications wait for the unit, so only then may it start an API server.
func Current(u *reactive.Unit) (*identity.Ledger, error) {
	l, err := Served(u)
	if err == nil && l.Holder(OwnKey(u)) == nil {
		return nil, ErrNone
	}
	return l, err
}

// Tokens are one holder's tokens, by role.
type Tokens = map[identity.Role]token.Value

// OwnTokens are the tokens of this unit's services. There is none for the
// kubelet while another unit holds this one's node name.
func OwnTokens(u *reactive.Unit) (Tokens, error) {
	l, err := Current(u)
	if err != nil {
		return nil, err
	}
	self := l.Holder(OwnKey(u))
	own, whole := self.OwnTokens()
	switch {
	case whole:
		return own, nil
	case self.Quarantined:
		return nil, reactive.Blocked("this unit's tokens were revoked without reissue: juju run %s/leader rotate-tokens unit=%s", u.Env.Application(), u.Env.Unit)
	}
	return nil, reactive.Waiting("waiting for the leader to issue this unit's tokens")
}

// serve makes the token file show the committed ledger. Files outlive a killed
// hook and databag writes do not, so a token that this hook adds must wait for
// the next.
func (f Feature) serve(u *reactive.Unit, o Opened, lagging []string) error {
	noticeRollback(u, o)
	p := projection{from: o, ledger: o.Alive(), lagging: lagging}
	if _, err := u.Host.WriteFile(host.PoolsFile, []byte(p.ledger.Settings.Pools), 0o600); err != nil {
		return cannotServe(err)
	}
	content, err := p.content()
	if err != nil {
		return err
	}
	if !u.Host.Holds(host.TokenFile, content, 0o600) && !asLastWritten(u, o) {
		if p.added, err = f.rescueEdits(u, o, p.ledger); err != nil {
			return cannotServe(err)
		}
	}
	if len(p.added) > 0 {
		if content, err = p.content(); err != nil {
			return err
		}
	}
	if err := p.write(u, content); err != nil {
		return err
	}
	if o.sealed != o.Before.Sealed {
		if err := p.remember(u, content); err != nil {
			return err
		}
	}
	serving.Set(u, p)
	return nil
}

// remember notes a new generation. The trail goes first: a crash between the
// two repeats a line, and loses none.
func (p projection) remember(u *reactive.Unit, content []byte) error {
	events := p.ledger.EventsAfter(p.from.Before.Generation)
	for _, e := range events {
		u.Changed(e.String())
	}
	trail := audit.Trail{Path: u.Host.Path(host.AuditFile), MaxBytes: auditFileBytes, Backups: auditBackups}
	u.Report(trail.Append(events))
	c := p.copy()
	if len(p.added) == 0 {
		c.File = fileDigest(content)
	}
	return cannotServe(OwnCopy.Save(u.Host, c))
}

func (p projection) copy() Copy {
	return Copy{Memory: p.ledger.Memory(), Key: p.from.key, Sealed: p.from.sealed}
}

// stopServing ends tokens on this unit now, ahead of the commit. It remembers
// them as dead first, so that they stay so if the hook is killed.
func stopServing(u *reactive.Unit, ids []string) error {
	p, err := serving.Of(u)
	if err != nil {
		return err
	}
	p.ledger = p.ledger.Without(ids, nil)
	if err := OwnCopy.Save(u.Host, p.copy()); err != nil {
		return cannotServe(err)
	}
	content, err := p.content()
	if err != nil {
		return err
	}
	return p.write(u, content)
}

func (p projection) content() ([]byte, error) {
	rows := append(make([]tokenfile.Row, 0, 3*len(p.ledger.Holders)), p.added...)
	for r := range p.ledger.Records() {
		rows = append(rows, tokenfile.Row{
			Token: r.Value.Value, User: r.User, UID: r.UID, Groups: r.Groups,
			Role: string(r.Role), ID: r.ID(), Issued: r.Issued, Expires: r.Expires(),
		})
	}
	return tokenfile.Marshal(rows)
}

// write puts the guard in place before the token file: it alone ends a token.
func (p projection) write(u *reactive.Unit, content []byte) error {
	guard := webhook.Guard{Generation: p.ledger.Generation, Revoked: p.ledger.Revoked, Lagging: p.lagging}
	guard.Live = make([]webhook.LiveToken, 0, 3*len(p.ledger.Holders))
	for r := range p.ledger.Records() {
		guard.Live = append(guard.Live, webhook.LiveToken{ID: r.ID(), State: string(r.State), Due: r.Due})
	}
	if _, err := u.Host.WriteFile(host.GuardFile, guard.Marshal(), 0o600); err != nil {
		return cannotServe(err)
	}
	_, err := u.Host.WriteFile(host.TokenFile, content, 0o600)
	return cannotServe(err)
}

func cannotServe(err error) error {
	return errors.Annotate(err, "cannot update this unit's tokens, so it keeps its last token file until the disk can be written")
}
