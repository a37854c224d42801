package juju

import (
	"os"

	"github.com/juju/errors"
)

// ErrKilled is the Err of a hook that a test killed.
const ErrKilled = errors.ConstError("signal: killed")

// faults is what will go wrong on a unit.
type faults struct {
	// atCall and failCommit last for one hook.
	atCall     map[int]func(*Context)
	failCommit bool
	tools      map[string]string
}

// AtCall has do called just before the nth tool call, counted from 1, of the
// unit's next hook or action. It can elect another unit, for example.
func (u *Unit) AtCall(n int, do func(*Context)) {
	if u.faults.atCall == nil {
		u.faults.atCall = map[int]func(*Context){}
	}
	u.faults.atCall[n] = do
}

// KillAtCall kills the unit's next hook or action in place of its nth tool
// call. If it makes fewer calls it runs to its end; see Record.Killed.
func (u *Unit) KillAtCall(n int) { u.AtCall(n, (*Context).Kill) }

// FailCommit makes the commit of the unit's next hook or action fail halfway:
// after its secrets, and before its databags and ports.
func (u *Unit) FailCommit() { u.faults.failCommit = true }

// BreakTool makes every call of a tool fail with a message, until MendTool.
func (u *Unit) BreakTool(tool, message string) {
	if u.faults.tools == nil {
		u.faults.tools = map[string]string{}
	}
	u.faults.tools[tool] = message
}

// MendTool undoes BreakTool.
func (u *Unit) MendTool(tool string) { delete(u.faults.tools, tool) }

// Kill ends the hook at once. Code that runs in this process unwinds by a
// panic, and its deferred functions find that no hook tool answers.
func (c *Context) Kill() {
	c.Record.Killed, c.Record.Disturbed = true, true
	if c.OnKill == nil {
		panic(ErrKilled)
	}
	c.OnKill()
}

func (c *Context) dispatch(code Dispatch) (err error) {
	defer func() {
		if c.scratchDir != "" {
			_ = os.Remove(c.scratchDir)
		}
		if c.Record.Killed {
			_ = recover()
			err = ErrKilled
		}
	}()
	return code(c)
}
