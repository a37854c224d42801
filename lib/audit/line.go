package audit

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/listing"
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
	line, ok := parsePlain(string(raw))
	if !ok {
		var slow Line
		if json.Unmarshal(raw, &slow) != nil {
			return Line{}, false
		}
		line = slow
	}
	return line, line.Event != "" && !line.Time.IsZero()
}

// parsePlain reads a line that has no escape in it, as nearly all have none.
// encoding/json alone would take some five seconds over a full trail.
func parsePlain(text string) (line Line, ok bool) {
	r := plainReader{rest: text, ok: !strings.Contains(text, `\`)}
	for r.need('{'); r.ok; r.need(',') {
		key := r.text()
		r.need(':')
		switch key {
		case "time":
			line.Time = r.time()
		case "generation":
			line.Generation = r.number()
		case "event":
			line.Event = identity.Action(r.text())
		case "token-id":
			line.TokenID = r.text()
		case "holder":
			line.Holder = r.text()
		case "role":
			line.Role = identity.Role(r.text())
		case "reason":
			line.Reason = r.text()
		case "user":
			line.User = r.text()
		case "groups":
			line.Groups = r.list()
		case "expires":
			line.Expires = r.time()
		case "issued":
			line.Issued = r.time()
		case "action":
			line.Action = r.text()
		case "action-id":
			line.ActionID = r.text()
		default:
			r.text()
		}
		if r.take('}') {
			return line, r.ok && r.rest == ""
		}
	}
	return Line{}, false
}

// plainReader takes JSON values off the front of some text. Once it has met
// anything else, ok stays false.
type plainReader struct {
	rest string
	ok   bool
}

// take passes over a mark, and a space after it.
func (r *plainReader) take(mark byte) bool {
	if r.rest == "" || r.rest[0] != mark {
		return false
	}
	r.rest = r.rest[1:]
	if mark != '"' {
		r.rest = strings.TrimPrefix(r.rest, " ")
	}
	return true
}

func (r *plainReader) need(mark byte) { r.ok = r.ok && r.take(mark) }

func (r *plainReader) text() string {
	r.need('"')
	end := strings.IndexByte(r.rest, '"')
	if r.ok = r.ok && end >= 0; !r.ok {
		return ""
	}
	text := r.rest[:end]
	r.rest = r.rest[end+1:]
	return text
}

func (r *plainReader) list() (items []string) {
	r.need('[')
	for more := true; more; more = r.take(',') {
		items = append(items, r.text())
	}
	r.need(']')
	return items
}

func (r *plainReader) time() time.Time {
	t, err := time.Parse(time.RFC3339, r.text())
	r.ok = r.ok && err == nil
	return t
}

func (r *plainReader) number() uint64 {
	end := max(strings.IndexByte(r.rest, ','), 0)
	n, err := strconv.ParseUint(r.rest[:end], 10, 64)
	r.rest, r.ok = r.rest[end:], r.ok && err == nil
	return n
}
