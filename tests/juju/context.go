package juju

import (
	"crypto/rand"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
)

// Context is one running hook or action. It is a hooktool.Runner.
type Context struct {
	Unit   *Unit
	Record *Record
	// OnKill is for a Dispatch that starts a process, which it must end.
	OnKill func()

	event  *event
	faults faults
	// The agent serves one call at a time.
	calls   sync.Mutex
	deposed bool
	// fetched holds the bags that are read once per hook.
	fetched map[bagID]Bag
	held    held
	// scratchDir exists only once Client's client has sent a secret.
	scratchDir string
}

// bagID names a unit's or an application's databag.
type bagID struct {
	view  *view
	owner string
}

func newContext(u *Unit, e *event) *Context {
	c := &Context{
		Unit:    u,
		Record:  &Record{Unit: u, Hook: e.hook, Action: e.action, RemoteUnit: e.remoteUnit, event: e},
		event:   e,
		faults:  u.faults,
		fetched: map[bagID]Bag{},
	}
	u.faults.atCall, u.faults.failCommit = nil, false
	if e.view != nil && e.view.members[e.remoteUnit] != nil {
		e.view.members[e.remoteUnit].cached = nil
	}
	return c
}

// Environ returns the variables that the agent sets, all but PATH.
func (c *Context) Environ() map[string]string {
	u, e := c.Unit, c.event
	env := map[string]string{
		"JUJU_UNIT_NAME":  u.Name,
		"JUJU_CHARM_DIR":  u.CharmDir,
		"CHARM_DIR":       u.CharmDir,
		"JUJU_MODEL_NAME": u.model.Name,
		"JUJU_MODEL_UUID": u.model.UUID,
		"JUJU_VERSION":    u.model.version(),
		"JUJU_MACHINE_ID": strconv.Itoa(u.Machine),
		"JUJU_CONTEXT_ID": u.Name + "-" + e.hook + e.action,
		"LANG":            "C.UTF-8",
	}
	maps.Copy(env, u.model.HookEnv)
	if u.principal != nil {
		env["JUJU_PRINCIPAL_UNIT"] = u.principal.Name
	}
	switch {
	case e.action != "":
		env["JUJU_DISPATCH_PATH"], env["JUJU_ACTION_NAME"] = "actions/"+e.action, e.action
		env["JUJU_ACTION_UUID"] = strconv.Itoa(u.model.nextAction)
	case !e.exec:
		env["JUJU_DISPATCH_PATH"], env["JUJU_HOOK_NAME"] = "hooks/"+e.hook, e.hook
	}
	if v := e.view; v != nil {
		env["JUJU_RELATION"], env["JUJU_RELATION_ID"] = v.local.endpoint, v.id()
		env["JUJU_REMOTE_UNIT"], env["JUJU_DEPARTING_UNIT"] = e.remoteUnit, e.departingUnit
		// Juju sometimes leaves it out in broken, so no charm may count on it.
		if e.relationHook != broken {
			env["JUJU_REMOTE_APP"] = v.remote.alias
		}
	}
	if e.secretURI != "" {
		env["JUJU_SECRET_ID"], env["JUJU_SECRET_LABEL"] = e.secretURI, e.secretLabel
	}
	if e.secretRevision > 0 {
		env["JUJU_SECRET_REVISION"] = strconv.Itoa(e.secretRevision)
	}
	return env
}

// Program returns what the agent starts, relative to the charm directory.
func (c *Context) Program() string {
	if c.event.exec {
		return "hooks/" + c.event.hook
	}
	return "dispatch"
}

// Env returns the environment as the charm reads it.
func (c *Context) Env() (hooktool.Env, error) {
	environ := c.Environ()
	return hooktool.ReadEnv(func(name string) string { return environ[name] }, c.Program())
}

// Client returns a new hook-tool client, for a charm that runs in this process.
func (c *Context) Client() *hooktool.Client {
	env, err := c.Env()
	if err != nil {
		// ExecFunc runs no hook.
		env = hooktool.Env{Unit: c.Unit.Name}
	}
	if c.scratchDir == "" {
		c.scratchDir = filepath.Join(os.TempDir(), "muster-hook-"+rand.Text())
	}
	return hooktool.New(c, env, c.scratchDir)
}

// Run serves one call of a hook tool.
func (c *Context) Run(name string, stdin []byte, args ...string) ([]byte, error) {
	c.calls.Lock()
	defer c.calls.Unlock()
	if do := c.faults.atCall[len(c.Record.Calls)+1]; do != nil && !c.Record.Killed {
		do(c)
	}
	if c.Record.Killed {
		return nil, &hooktool.ToolError{Tool: name, Code: -1, Stderr: ErrKilled.Error()}
	}
	out, err := c.serve(name, stdin, args)
	call := Call{Tool: name, Args: args}
	if err != nil {
		call.Code = 1
		var exit *exitError
		if errors.As(err, &exit) {
			call.Code = exit.code
		}
		err = &hooktool.ToolError{Tool: name, Code: call.Code, Stderr: "ERROR " + err.Error() + "\n"}
	}
	c.Record.Calls = append(c.Record.Calls, call)
	return out, err
}

func (c *Context) serve(name string, stdin []byte, args []string) ([]byte, error) {
	if !c.Unit.model.hasTool(name) {
		return nil, &exitError{hooktool.CodeNoSuchTool, name + ": command not found"}
	}
	for _, arg := range args {
		if len(arg) > hooktool.MaxArgument {
			return nil, &exitError{-1, "argument list too long"}
		}
		if strings.ContainsRune(arg, 0) {
			return nil, &exitError{-1, "invalid argument"}
		}
	}
	if message, broken := c.faults.tools[name]; broken {
		return nil, errors.New(message)
	}
	return tools[name].serve(c, stdin, args)
}

// isLeader asks again each time, but one false answer holds for the whole hook.
func (c *Context) isLeader() bool {
	c.deposed = c.deposed || !c.Unit.IsLeader()
	return !c.deposed
}

func (c *Context) noteWrite(tool, target string, keys ...string) {
	c.Record.Writes = append(c.Record.Writes, Write{Tool: tool, Target: target, Keys: keys})
}
