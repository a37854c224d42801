package ledger

import (
	"slices"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/audit"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/sets"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/tokenfile"
	"github.com/muster-charm/muster/lib/webhook"
	"github.com/muster-charm/muster/lib/words"
)

// TrailKey is where a unit's peer databag tells of its audit trail.
const TrailKey = "muster-trail"

// projection is what this unit's token file shows.
type projection struct {
	from    Opened
	ledger  *identity.Ledger
	lagging []string
	// added are rows that someone added on the leader. They stay in its file
	// until a committed ledger has them.
	added []tokenfile.Row
}

// rendering is a projection as a token file, and the rows that no file can hold.
type rendering struct {
	content []byte
	omitted []tokenfile.Omission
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
	p, err := f.project(u, o, lagging)
	if err != nil {
		u.Report(endGuarded(u, o))
		return err
	}
	serving.Set(u, p)
	return nil
}

func (f Feature) project(u *reactive.Unit, o Opened, lagging []string) (_ projection, err error) {
	p := projection{from: o, ledger: o.Alive(), lagging: lagging}
	if _, err := u.Host.WriteFile(host.PoolsFile, []byte(p.ledger.Settings.Pools), 0o600); err != nil {
		return projection{}, cannotServe(err)
	}
	file := p.render()
	if !u.Host.Holds(host.TokenFile, file.content, 0o600) && !asLastWritten(u, o) {
		if p.added, err = f.rescueEdits(u, o, p.ledger, file.omittedIDs()); err != nil {
			return projection{}, cannotServe(err)
		}
	}
	if len(p.added) > 0 {
		file = p.render()
	}
	if err := p.write(u, file); err != nil {
		return projection{}, err
	}
	if o.sealed != o.Before.Sealed || o.listed {
		if err := p.remember(u, file.content); err != nil {
			return projection{}, err
		}
	}
	resetRevoked(u)
	if i := slices.IndexFunc(file.omitted, func(row tokenfile.Omission) bool { return row.ID != "" }); i >= 0 {
		u.Warn("left out of the token file, and so refused: %s (%v); revoke-tokens token-id=<id> clears this",
			words.List(sets.Sorted(file.omittedIDs()), words.InStatus), file.omitted[i].Cause)
	}
	return p, nil
}

// News is what the ledger has for this unit's audit trail.
func (o Opened) News(u *reactive.Unit) audit.News {
	return audit.NewsOf(o.Ledger, u.Env.Unit, o.Before.Generation)
}

// remember notes a new generation. The trail goes first: a crash between the
// two loses no line.
func (p projection) remember(u *reactive.Unit, content []byte) error {
	news := p.from.News(u)
	for _, e := range news.Events {
		if e.Generation > news.Served {
			u.Changed(e.String())
		}
	}
	head, err := audit.At(u.Host.Path(host.AuditFile)).Append(news)
	if u.Report(err); head != "" {
		u.Changed("the audit trail's head is " + string(head)) // Juju's log is out of this machine's reach.
	}
	c := p.copy()
	if len(p.added) == 0 {
		c.File = fileDigest(content)
	}
	return cannotServe(OwnCopy.Save(u.Host, c))
}

func (p projection) copy() Copy {
	return Copy{
		Memory: p.from.Before.Next(p.ledger, p.from.quarantined),
		Key:    p.from.key, Sealed: p.from.sealed, Keys: p.ledger.Keys.Merge(p.from.Before.Keys),
	}
}

// render cannot fail, so no row holds up another's.
func (p projection) render() (file rendering) {
	rows := append(make([]tokenfile.Row, 0, 3*len(p.ledger.Holders)), p.added...)
	for r := range p.ledger.Records() {
		rows = append(rows, tokenfile.Row{
			Token: r.Value.Value, User: r.User, UID: r.UID, Groups: r.Groups,
			Role: string(r.Role), ID: r.ID(), Issued: r.Issued, Expires: r.Expires(),
		})
	}
	file.content, file.omitted = tokenfile.MarshalValid(rows)
	return file
}

func (file rendering) omittedIDs() map[string]bool {
	ids := map[string]bool{}
	for _, row := range file.omitted {
		if row.ID != "" {
			ids[row.ID] = true
		}
	}
	return ids
}

// write puts the guard in place before the token file: it alone ends a token.
func (p projection) write(u *reactive.Unit, file rendering) error {
	if err := tellDaemon(u, p.ledger); err != nil {
		return cannotServe(err)
	}
	guard := webhook.Guard{Generation: p.ledger.Generation, Revoked: p.ledger.Revoked, Lagging: p.lagging}
	guard.Live = make([]webhook.LiveToken, 0, 3*len(p.ledger.Holders))
	omitted := file.omittedIDs()
	for r := range p.ledger.Records() {
		if omitted[r.ID()] {
			continue
		}
		guard.Live = append(guard.Live, webhook.LiveToken{ID: r.ID(), State: string(r.State), Due: r.Due, Expires: r.Expires()})
		if !r.Value.IsMuster() {
			guard.Adopted = append(guard.Adopted, r.Value.Hash())
		}
	}
	if _, err := u.Host.WriteFile(host.GuardFile, guard.Marshal(), 0o600); err != nil {
		return cannotServe(err)
	}
	_, err := u.Host.WriteFile(host.TokenFile, file.content, 0o600)
	return cannotServe(err)
}

func cannotServe(err error) error {
	return errors.Annotate(err, "cannot update this unit's tokens, so it keeps its last token file, less what is revoked, until the disk can be written")
}
