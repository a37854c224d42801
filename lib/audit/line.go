package audit

import (
	"time"

	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/listing"
	"github.com/muster-charm/muster/lib/quickjson"
)

// What a trail says of itself.
const (
	// Missed stands where a unit could not log some events.
	Missed identity.Action = "missed"
	// copied joins the lines that came from another unit to those that follow. No listing shows it.
	copied identity.Action = "copied"
)

// Line is one thing that happened to one token or key. Those of the first
// release end at Reason.
type Line struct {
	Time       time.Time       `json:"time"`
	Generation uint64          `json:"generation"`
	Event      identity.Action `json:"event"`
	TokenID    string          `json:"token-id"`
	Holder     string          `json:"holder"`
	Role       identity.Role   `json:"role"`
	Reason     string          `json:"reason"`
	User       string          `json:"user,omitempty"`
	Groups     []string        `json:"groups,omitempty"`
	Expires    time.Time       `json:"expires,omitzero"`
	// Issued is set in the line that ends a token, for a trail that lacks its beginning.
	Issued   time.Time `json:"issued,omitzero"`
	Action   string    `json:"action,omitempty"`
	ActionID string    `json:"action-id,omitempty"`
}

// Layout is how lines are listed.
var Layout = listing.Layout[Line]{
	Columns: []listing.Column[Line]{
		listing.Time("time", func(l Line) time.Time { return l.Time }),
		listing.Number("generation", func(l Line) uint64 { return l.Generation }),
		listing.Text("event", func(l Line) string { return string(l.Event) }).Always(),
		listing.Text("token-id", func(l Line) string { return l.TokenID }).Always(),
		listing.Text("holder", func(l Line) string { return l.Holder }).Always(),
		listing.Text("role", func(l Line) string { return string(l.Role) }),
		listing.Text("reason", func(l Line) string { return l.Reason }),
		listing.Text("user", func(l Line) string { return l.User }),
		listing.List("groups", func(l Line) []string { return l.Groups }),
		listing.Time("expires", func(l Line) time.Time { return l.Expires }),
		listing.Text("action", func(l Line) string { return l.Action }),
		listing.Text("action-id", func(l Line) string { return l.ActionID }),
	},
	InTable: []string{"time", "event", "holder", "role", "token-id", "action-id", "expires", "user", "groups", "reason"},
}

// Lines returns a line for each token of each event.
func Lines(events []identity.Event) []Line {
	var lines []Line
	for _, e := range events {
		for _, t := range e.Tokens {
			lines = append(lines, Line{
				Time: e.Time, Generation: e.Generation, Event: e.Action, TokenID: t.ID, Holder: e.Holder, Role: t.Role, Reason: e.Reason,
				User: t.User, Groups: t.Groups, Expires: t.Expires, Issued: t.Issued, Action: e.Task.Name, ActionID: e.Task.ID,
			})
		}
	}
	return lines
}

// parseLine reports false for text that is no line of a trail.
func parseLine(raw []byte) (Line, bool) {
	var line Line
	if quickjson.Unmarshal(raw, &line) != nil {
		return Line{}, false
	}
	return line, line.Event != "" && !line.Time.IsZero()
}
