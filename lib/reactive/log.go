package reactive

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-charm/muster/lib/hooktool"
)

// log holds the lines for juju debug-log. Each call of juju-log is a process,
// so a hook sends all the lines of one level together, at its end.
type log map[hooktool.Level][]string

// Changed logs one thing that the hook has changed. The host, the hook tools
// and the API client call it by themselves.
func (u *Unit) Changed(what string) {
	u.mustAct(what)
	u.Log(hooktool.Info, what)
}

// Log adds a line to juju debug-log, after its cause: the hook or action, and the handler.
func (u *Unit) Log(level hooktool.Level, text string) {
	cause := cmp.Or(u.Env.Action, u.Env.Hook)
	if unit := cmp.Or(u.Env.DepartingUnit, u.Env.RemoteUnit); unit != "" {
		cause += " of " + unit
	}
	if u.handler != "" {
		cause += ", " + u.handler
	}
	if u.log == nil {
		u.log = log{}
	}
	u.log[level] = append(u.log[level], cause+": "+strings.Join(strings.Fields(text), " "))
}

// debug costs no hook tool. An action's output would end up in its results.
func (u *Unit) debug(format string, args ...any) {
	if u.Env.Action == "" {
		_, _ = fmt.Fprintf(u.Stdout, format+"\n", args...)
	}
}

// logNewTrouble logs the whole of each error that has begun to block the unit.
// The status has room for only so much.
func (u *Unit) logNewTrouble(phases []Phase, before memory) {
	logged := map[string]bool{}
	for _, phase := range phases {
		for _, s := range u.steps[phase] {
			for _, err := range s.notes.faults {
				if line := u.line(err.Error()); !before.has(line) && !logged[line] {
					logged[line] = true
					u.Log(hooktool.Warning, s.Name+" is blocked: "+err.Error())
				}
			}
		}
	}
}

// flushLog ignores a failure, which must not cost the hook its work.
func (u *Unit) flushLog() {
	for _, level := range slices.Sorted(maps.Keys(u.log)) {
		for lines := u.log[level]; len(lines) > 0; {
			n, size := 1, len(lines[0])
			for ; n < len(lines) && size+1+len(lines[n]) <= hooktool.MaxArgument; n++ {
				size += 1 + len(lines[n])
			}
			_ = u.Juju.Log(level, u.masked(strings.Join(lines[:n], "\n")))
			lines = lines[n:]
		}
	}
}
