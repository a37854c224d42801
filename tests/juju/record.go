package juju

import (
	"fmt"
	"strings"

	"github.com/muster-charm/muster/lib/hooktool"
)

// Record is what one hook or action did.
type Record struct {
	Unit *Unit
	// One of Hook and Action is set, except after ExecFunc.
	Hook, Action string
	// RemoteUnit is JUJU_REMOTE_UNIT.
	RemoteUnit string

	Calls    []Call
	Logs     []Log
	Statuses []hooktool.Status
	// Writes lists the calls that asked to change a databag, secret, port
	// or leader setting, whether or not the value was new. See Err for
	// whether they were committed.
	Writes []Write

	// Files, Commands and Requests are the files changed, the other processes
	// started and the API calls made, where the charm's Dispatch keeps count.
	Files, Commands, Requests []string

	// Results holds an action's results under their dotted keys.
	Results map[string]string
	// Failure says why an action failed, and is empty if it did not.
	Failure string

	// Err is a non-zero exit or a failed commit.
	Err    error
	Killed bool
	// Disturbed is true when the test interfered with this run, so Settle
	// takes its failure as expected and retries.
	Disturbed bool

	event *event
}

// Call is one call of a hook tool, as ps would show it.
type Call struct {
	Tool string
	Args []string
	Code int
}

// Log is one message to juju-log or, with level "ACTION", to action-log.
type Log struct{ Level, Message string }

// Write is one change asked of the controller.
type Write struct {
	Tool string
	// Target is a relation id, a secret's id or a port.
	Target string
	Keys   []string
}

// String names the unit and what it ran.
func (r *Record) String() string {
	return strings.TrimSpace(fmt.Sprintf("%s %s%s %s", r.Unit, r.Hook, r.Action, r.RemoteUnit))
}

// LogText returns the log, a message to a line.
func (r *Record) LogText() string {
	var text strings.Builder
	for _, log := range r.Logs {
		fmt.Fprintln(&text, log.Level, log.Message)
	}
	return text.String()
}

// Count returns how often a tool was called.
func (r *Record) Count(tool string) int {
	count := 0
	for _, call := range r.Calls {
		if call.Tool == tool {
			count++
		}
	}
	return count
}
