package audit

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/listing"
	"github.com/muster-charm/muster/lib/when"
)

// Past works out which tokens worked at some moment of a span. They are those
// that the ledger has now or that ended since, less those issued since. So the
// trail need not reach back to a token's issue.
type Past struct {
	span  when.Span
	lives map[string]*life
	// later are the tokens that were issued after the span.
	later map[string]bool
	// newest gives the token that last took over each role, and the count of lines then.
	newest map[post]succession
	lines  int
}

type post struct {
	holder string
	role   identity.Role
}

type succession struct {
	id   string
	line int
}

type life struct {
	listing.Entry
	issuedAt int
	// vague says that a gap follows the issue, in which the token may have ended.
	live, pending, vague bool
}

// PastAt starts on a span. Give it each line in order.
func PastAt(span when.Span) *Past {
	return &Past{span: span, lives: map[string]*life{}, later: map[string]bool{}, newest: map[post]succession{}}
}

// Add takes in the next line.
func (p *Past) Add(l Line) {
	p.lines++
	inTime := l.Time.Before(p.span.End)
	switch {
	case l.Event == Missed:
		for _, known := range p.lives {
			known.vague = true
		}
	case l.Role == identity.KeyRole || p.later[l.TokenID]:
	case l.Event == identity.Issued && !inTime:
		p.later[strings.Clone(l.TokenID)] = true
	case l.Event == identity.Issued:
		t := p.lifeOf(l)
		t.Issued, t.issuedAt, t.Action, t.ActionID, t.Note = l.Time, p.lines, l.Action, l.ActionID, l.Reason
		if strings.HasPrefix(l.Reason, string(identity.Rotated)) {
			p.newest[post{l.Holder, l.Role}] = succession{l.TokenID, p.lines}
		}
	case l.Event == identity.Published && inTime:
		p.newest[post{l.Holder, l.Role}] = succession{l.TokenID, p.lines}
	case l.Event == identity.Published:
		p.lifeOf(l).pending = true
	case l.Event.Ends() && l.Time.After(p.span.Start) && l.Issued.Before(p.span.End):
		t := p.lifeOf(l)
		t.Issued, t.Ended = cmp.Or(t.Issued, l.Issued), l.Time
	case l.Event.Ends():
		delete(p.lives, l.TokenID)
		if at := (post{l.Holder, l.Role}); p.newest[at].id == l.TokenID {
			delete(p.newest, at)
		}
	}
}

// lifeOf returns the token of a line, brought up to date with it.
func (p *Past) lifeOf(l Line) *life {
	t := p.lives[l.TokenID]
	if t == nil {
		t = &life{Entry: listing.Entry{Holder: l.Holder, Application: l.application(), Role: string(l.Role), TokenID: l.TokenID}}
		p.lives[l.TokenID] = t
	}
	if l.User != "" {
		t.User, t.Groups, t.Expires = l.User, l.Groups, l.Expires
	}
	return t
}

func (l Line) application() string {
	if l.Role == identity.User || l.Role == identity.KeyRole {
		return ""
	}
	application, _, _ := strings.Cut(l.Holder, "/")
	return application
}

// Entries returns the tokens, given those that the last line left alive. One
// has no User if only lines of the first release tell of it.
func (p *Past) Entries(alive iter.Seq[identity.Record]) []listing.Entry {
	for r := range alive {
		if r.Issued.Before(p.span.End) {
			t := p.lifeOf(Line{TokenID: r.ID(), Holder: r.Holder.Name, Role: r.Role, User: r.User, Groups: r.Groups, Expires: r.Expires()})
			t.Issued, t.live, t.pending = r.Issued, true, t.pending || r.State == identity.Pending
		}
	}
	var entries []listing.Entry
	for _, t := range p.lives {
		unended := !t.live && t.Ended.IsZero()
		if unended && t.vague || !t.Expires.IsZero() && !t.Expires.After(p.span.Start) {
			continue
		}
		if unended {
			t.Note += "; the trail does not show its end"
		}
		if t.User == "" {
			t.Note = strings.TrimPrefix(t.Note+"; its user and groups were not recorded", "; ")
		}
		t.State = string(p.stateOf(t))
		entries = append(entries, t.Entry)
	}
	slices.SortFunc(entries, func(a, b listing.Entry) int {
		return cmp.Or(cmp.Compare(a.Holder, b.Holder), a.Issued.Compare(b.Issued), cmp.Compare(a.Role, b.Role), cmp.Compare(a.TokenID, b.TokenID))
	})
	return entries
}

func (p *Past) stateOf(t *life) identity.State {
	switch newest := p.newest[post{t.Holder, identity.Role(t.Role)}]; {
	case t.pending:
		return identity.Pending
	case newest.id != t.TokenID && newest.line > t.issuedAt:
		return identity.Retiring
	}
	return identity.Active
}
