package identity

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Action is something that happens to a token.
type Action string

// What can happen to a token.
const (
	Issued    Action = "issued"
	Published Action = "published"
	Retired   Action = "retired"
	Revoked   Action = "revoked"
)

// Event is one thing that happened to some of one holder's tokens.
type Event struct {
	Time       time.Time `json:"time"`
	Generation uint64    `json:"generation"`
	Action     Action    `json:"action"`
	Holder     string    `json:"holder"`
	Reason     string    `json:"reason"`
	Tokens     []Mention `json:"tokens"`
}

// String tells of the event in one line, for a log.
func (e Event) String() string {
	mentions := make([]string, len(e.Tokens))
	for i, t := range e.Tokens {
		mentions[i] = string(t.Role) + " " + t.ID
	}
	return fmt.Sprintf("%s tokens of %s (%s): %s", e.Action, e.Holder, strings.Join(mentions, ", "), e.Reason)
}

// Mention names a token without giving it away.
type Mention struct {
	ID   string `json:"id"`
	Role Role   `json:"role"`
}

// maxOldEvents bounds what is kept for a unit that is behind.
const maxOldEvents = 1000

func (d *Draft) record(action Action, h *Holder, t Token, reason string) {
	d.changed = true
	mention := Mention{ID: t.ID(), Role: t.Role}
	if n := len(d.Events); n > 0 {
		last := &d.Events[n-1]
		if last.Generation == d.Generation && last.Action == action && last.Holder == h.Name && last.Reason == reason {
			last.Tokens = append(last.Tokens, mention)
			return
		}
	}
	d.Events = append(d.Events, Event{
		Time: d.now, Generation: d.Generation, Action: action, Holder: h.Name, Reason: reason, Tokens: []Mention{mention},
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
	for first < old && d.Events[first].Generation <= logged {
		first++
	}
	d.Events = d.Events[first:]
}

// EventsAfter returns the events of the generations after the given one.
func (l *Ledger) EventsAfter(generation uint64) []Event {
	first := slices.IndexFunc(l.Events, func(e Event) bool { return e.Generation > generation })
	if first < 0 {
		return nil
	}
	return l.Events[first:]
}
