package identity

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-charm/muster/lib/token"
)

// Action is something that happens to a token or a key.
type Action string

// What can happen to a token.
const (
	Issued    Action = "issued"
	Published Action = "published"
	Retired   Action = "retired"
	Revoked   Action = "revoked"
)

// Ends reports whether the action is the last of a token's life.
func (a Action) Ends() bool { return a == Retired || a == Revoked }

// KeyRole stands in for the role in an event that is about a key.
const KeyRole Role = "key"

// Task is one run of a Juju action. Juju's own records lead from its id to the
// person who ran it.
type Task struct {
	Name string `json:"name"`
	ID   string `json:"id"`
}

// Event is one thing that happened to some of one holder's tokens.
type Event struct {
	Time       time.Time `json:"time"`
	Generation uint64    `json:"generation"`
	Action     Action    `json:"action"`
	Holder     string    `json:"holder"`
	Reason     string    `json:"reason"`
	Tokens     []Mention `json:"tokens"`
	// Task is zero for what Muster did by itself.
	Task Task `json:"task,omitzero"`
	// Forgotten is the generation of the event before this one, if that was
	// dropped before every unit had logged it.
	Forgotten uint64 `json:"forgotten,omitempty"`
}

// String tells of the event in one line, for a log.
func (e Event) String() string {
	if len(e.Tokens) == 1 && e.Tokens[0].Role == KeyRole {
		return fmt.Sprintf("%s key %s (%s): %s", e.Action, e.Holder, e.Tokens[0].ID, e.Reason)
	}
	mentions := make([]string, len(e.Tokens))
	for i, t := range e.Tokens {
		mentions[i] = string(t.Role) + " " + t.ID
	}
	return fmt.Sprintf("%s tokens of %s (%s): %s", e.Action, e.Holder, strings.Join(mentions, ", "), e.Reason)
}

// Mention names a token without giving it away.
type Mention struct {
	ID      string    `json:"id"`
	Role    Role      `json:"role"`
	Expires time.Time `json:"expires,omitzero"`
	// The ledger keeps User and Groups only in the event that ends the token, as
	// it has no room to hold them twice. FullEvents fills in the others.
	User   string   `json:"user,omitempty"`
	Groups []string `json:"groups,omitempty"`
	// Issued is set only in that event.
	Issued time.Time `json:"issued,omitzero"`
}

// maxOldEvents bounds what is kept for a unit that is behind.
const maxOldEvents = 1000

// Attribute puts the events that follow down to a task, or with the zero Task to Muster itself.
func (d *Draft) Attribute(task Task) { d.task = task }

// RecordKey notes what happened to a key. The key's name is the event's holder.
func (d *Draft) RecordKey(action Action, name, id, reason string) {
	d.addEvent(action, name, reason, Mention{ID: id, Role: KeyRole})
}

func (d *Draft) record(action Action, h *Holder, t Token, reason string) {
	mention := Mention{ID: t.ID(), Role: t.Role, Expires: d.lifetime(h, t).Expires()}
	if action.Ends() {
		subject := h.subject(t)
		if before := d.from.Holder(h.Key); before != nil && t.Born <= d.committed {
			subject = before.subject(t) // A holder's new name is what ends some tokens.
		}
		subject = t.hiddenIn(subject)
		mention.User, mention.Groups, mention.Issued = subject.User, subject.Groups, t.Issued
	}
	d.addEvent(action, t.hiddenIn(Subject{User: h.Name}).User, reason, mention)
}

// hiddenIn takes an adopted token out of the names of its row, which may repeat it.
func (t Token) hiddenIn(s Subject) Subject {
	if t.Value.Value == "" || t.Value.IsMuster() {
		return s
	}
	names := append([]string{s.User}, s.Groups...)
	if !slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, t.Value.Reveal()) }) {
		return s
	}
	mask := token.NewMask(slices.Values([]token.Value{t.Value.Value}))
	for i, name := range names {
		names[i] = mask.Hide(name)
	}
	s.User, s.Groups = names[0], names[1:]
	return s
}

func (d *Draft) addEvent(action Action, holder, reason string, mention Mention) {
	d.changed = true
	if n := len(d.Events); n > 0 && mention.Role != KeyRole {
		last := &d.Events[n-1]
		if last.Generation == d.Generation && last.Action == action && last.Holder == holder && last.Reason == reason && last.Task == d.task {
			last.Tokens = append(last.Tokens, mention)
			return
		}
	}
	d.Events = append(d.Events, Event{
		Time: d.now, Generation: d.Generation, Action: action, Holder: holder, Reason: reason, Tokens: []Mention{mention}, Task: d.task,
	})
}

// pruneEvents forgets the events of earlier generations that every unit has logged.
func (d *Draft) pruneEvents() {
	logged, _ := d.servedBy()
	old := slices.IndexFunc(d.Events, func(e Event) bool { return e.Generation == d.Generation })
	if old < 0 {
		old = len(d.Events)
	}
	first := max(0, old-maxOldEvents)
	if first > 0 && d.Events[first-1].Generation > logged {
		d.Events[first].Forgotten = d.Events[first-1].Generation
	}
	for first < old && d.Events[first].Generation <= logged {
		first++
	}
	d.Events = d.Events[first:]
}

// FullEvents returns the events, with the user and the groups of each token.
func (l *Ledger) FullEvents() []Event {
	if len(l.Events) == 0 {
		return nil
	}
	events := slices.Clone(l.Events)
	subjects := map[string]Subject{}
	for _, e := range events {
		for _, m := range e.Tokens {
			subjects[m.ID] = Subject{User: m.User, Groups: m.Groups} // The last mention wins.
		}
	}
	for _, h := range l.Holders {
		for _, t := range h.Tokens {
			if _, mentioned := subjects[t.ID()]; mentioned && t.Origin() != borrowed {
				subjects[t.ID()] = t.hiddenIn(h.subject(t))
			}
		}
	}
	for i, e := range events {
		events[i].Tokens = slices.Clone(e.Tokens)
		for j, m := range e.Tokens {
			events[i].Tokens[j].User, events[i].Tokens[j].Groups = subjects[m.ID].User, subjects[m.ID].Groups
		}
	}
	return events
}
