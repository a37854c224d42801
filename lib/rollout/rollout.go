// Package rollout decides whose turn it is to restart an API server.
//
// A unit asks for a turn in its peer databag, and withdraws the request when
// its server is ready again. The leader grants one request at a time in the
// application's databag.
package rollout

import (
	"maps"
	"slices"
	"strings"
)

// Key holds a Request in a unit's peer databag, and the Grant in the application's.
const Key = "muster-restart"

// Request is one unit's wish to restart. The zero value is no wish.
type Request struct {
	// ID is new for each request, so that a grant which the leader has yet to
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

// Grant gives the turn to one request of one unit. The zero value is nobody's turn.
type Grant struct{ Unit, ID string }

// ParseGrant reads what Grant.String wrote.
func ParseGrant(text string) Grant {
	unit, id, _ := strings.Cut(text, " ")
	return Grant{unit, id}
}

func (g Grant) String() string { return strings.TrimSpace(g.Unit + " " + g.ID) }

// Allows reports whether it is the turn of this request.
func (g Grant) Allows(unit string, r Request) bool { return r.ID != "" && g == Grant{unit, r.ID} }

// Next returns whose turn it is, given every unit's request. A turn lasts
// until its request is withdrawn. A unit whose server is not back goes before
// the others, so that no second server goes down beside it.
func Next(current Grant, requests map[string]Request) Grant {
	if current.Allows(current.Unit, requests[current.Unit]) {
		return current
	}
	var next Grant
	for _, unit := range slices.Sorted(maps.Keys(requests)) {
		switch r := requests[unit]; {
		case r.Failure != "":
			return Grant{unit, r.ID}
		case r.ID != "" && next == Grant{}:
			next = Grant{unit, r.ID}
		}
	}
	return next
}
