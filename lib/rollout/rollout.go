// Package rollout decides whose turn it is to restart an API server.
//
// A unit asks for a turn in its peer databag, and withdraws the request when
// its server is ready again. The leader gives one request at a time its turn, in the
// application's databag.
package rollout

import (
	"maps"
	"slices"
	"strings"
)

// Key holds a Request in a unit's peer databag, and the Turn in the application's.
const Key = "muster-restart"

// Request is one unit's wish to restart. The zero value is no wish.
type Request struct {
	// ID is new for each request, so that a turn which the leader has yet to
	// take back cannot be used twice.
	ID string
	// Failure says why the unit's server is not back. Such a request is never
	// withdrawn, which holds up all the others.
	Failure string
}

// ParseRequest reads what Request.String wrote.
func ParseRequest(text string) Request {
	id, failure, _ := strings.Cut(text, " ")
	return Request{id, failure}
}

func (r Request) String() string { return strings.TrimSpace(r.ID + " " + r.Failure) }

// Turn lets one request of one unit go ahead. The zero value is nobody's turn.
type Turn struct{ Unit, ID string }

// ParseTurn reads what Turn.String wrote.
func ParseTurn(text string) Turn {
	unit, id, _ := strings.Cut(text, " ")
	return Turn{unit, id}
}

func (t Turn) String() string { return strings.TrimSpace(t.Unit + " " + t.ID) }

// Allows reports whether it is the turn of this request.
func (t Turn) Allows(unit string, r Request) bool { return r.ID != "" && t == Turn{unit, r.ID} }

// Next returns whose turn it is, given every unit's request. A turn lasts
// until its request is withdrawn. A unit whose server is not back goes before
// the others, so that no second server goes down beside it.
func Next(current Turn, requests map[string]Request) Turn {
	if current.Allows(current.Unit, requests[current.Unit]) {
		return current
	}
	var next Turn
	for _, unit := range slices.Sorted(maps.Keys(requests)) {
		switch r := requests[unit]; {
		case r.Failure != "":
			return Turn{unit, r.ID}
		case r.ID != "" && next == Turn{}:
			next = Turn{unit, r.ID}
		}
	}
	return next
}
