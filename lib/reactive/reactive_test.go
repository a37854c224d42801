package reactive_test

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/juju/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/reactive"
)

// agent answers the hook tools, records their calls, and keeps the unit's state.
type agent struct {
	calls  []string
	state  map[string]string
	status hooktool.Status
	stdout strings.Builder
	host   *host.Host
}

func newAgent(t *testing.T) *agent { return &agent{host: &host.Host{Root: t.TempDir()}} }

func (a *agent) Run(tool string, stdin []byte, args ...string) ([]byte, error) {
	a.calls = append(a.calls, tool+" "+strings.Join(args, " "))
	switch tool {
	case "state-get":
		return json.Marshal(a.state[args[len(args)-1]])
	case "state-set":
		return nil, yaml.Unmarshal(stdin, &a.state)
	case "status-get":
		return json.Marshal(a.status)
	case "status-set":
		a.status = hooktool.Status{State: hooktool.State(args[0]), Message: args[2]}
	}
	return []byte(`{"name": "ann"}`), nil
}

func (a *agent) run(c reactive.Charm, env hooktool.Env) error {
	a.calls, env.Unit = nil, "cp/0"
	u := reactive.NewUnit(env, a, a.host)
	u.Stdout = &a.stdout
	return c.Run(u)
}

func (a *agent) hook(handlers ...reactive.Handler) error {
	return a.run(charmOf(feature{handlers: handlers}), hooktool.Env{Hook: "install"})
}

func (a *agent) logs() []string {
	return slices.DeleteFunc(slices.Clone(a.calls), func(call string) bool { return !strings.HasPrefix(call, "juju-log") })
}

const only reactive.Phase = "only"

type feature struct {
	handlers []reactive.Handler
	actions  []reactive.Action
}

func (f feature) Handlers() reactive.Schedule { return reactive.Schedule{only: f.handlers} }
func (f feature) Actions() []reactive.Action  { return f.actions }

func charmOf(f feature) reactive.Charm {
	return reactive.Charm{Features: []reactive.Feature{f}, Phases: []reactive.Phase{only}}
}

func failing(err error) func(*reactive.Unit) error { return func(*reactive.Unit) error { return err } }

func doing(do func(*reactive.Unit)) reactive.Handler {
	return reactive.Handler{Name: "do", Run: func(u *reactive.Unit) error { do(u); return nil }}
}

func TestOnlyAFailedHookToolStopsTheList(t *testing.T) {
	var ran []string
	step := func(name string, when ...reactive.Condition) reactive.Handler {
		return reactive.Handler{Name: name, When: reactive.All(when...), Run: func(*reactive.Unit) error { ran = append(ran, name); return nil }}
	}
	handlers := []reactive.Handler{
		step("skipped", failing(reactive.Skip)),
		step("first", failing(nil)),
		{Name: "broken", Run: failing(errors.New("cannot reach etcd"))},
		step("second"),
		{Name: "fatal", Run: failing(errors.Annotate(&hooktool.ToolError{Tool: "relation-get", Code: 1}, "cannot read"))},
		step("never"),
	}
	a := newAgent(t)
	require.ErrorContains(t, a.hook(handlers...), "fatal: cannot read")
	assert.Equal(t, []string{"first", "second"}, ran)
	require.NoError(t, a.hook(handlers[:4]...))
	assert.Equal(t, hooktool.Status{State: hooktool.Blocked, Message: "cannot reach etcd"}, a.status)
}

func TestStatusShowsTheWorstStateAndEveryWarning(t *testing.T) {
	a := newAgent(t)
	var handlers []reactive.Handler
	andThen := func(do func(*reactive.Unit)) hooktool.Status {
		handlers = append(handlers, doing(do))
		require.NoError(t, a.hook(handlers...))
		return a.status
	}
	assert.Equal(t, hooktool.Status{State: hooktool.Active, Message: "All is well; a warning"}, andThen(func(u *reactive.Unit) {
		u.Summarise("All is well")
		u.Warn("a %s", "warning")
		u.Report(reactive.Skip)
	}))
	assert.Equal(t, hooktool.Status{State: hooktool.Waiting, Message: "Waiting: for etcd; a warning"}, andThen(func(u *reactive.Unit) {
		u.Report(errors.Annotate(reactive.Waiting("for etcd"), "Waiting"))
	}))
	assert.Equal(t, hooktool.Status{State: hooktool.Blocked, Message: "two lines; a warning"}, andThen(func(u *reactive.Unit) {
		u.Report(reactive.Blocked("two\nlines"))
		u.Report(reactive.Blocked("two\nlines"))
	}))
	assert.Len(t, []rune(andThen(func(u *reactive.Unit) { u.Warn("%s", strings.Repeat("é", 5000)) }).Message), 1000)
}

func TestFactIsWorkedOutOncePerHook(t *testing.T) {
	finds := 0
	fact := reactive.Fact(func(*reactive.Unit) (int, error) { finds++; return finds, reactive.Skip })
	a := newAgent(t)
	first, second := reactive.NewUnit(hooktool.Env{}, a, a.host), reactive.NewUnit(hooktool.Env{}, a, a.host)
	require.ErrorIs(t, reactive.Has(fact)(first), reactive.Skip)
	again, _ := fact(first)
	afresh, _ := fact(second)
	assert.Equal(t, []int{1, 2}, []int{again, afresh})
}

func TestAFactMayOnlyRead(t *testing.T) {
	var result reactive.Result[int]
	for name, act := range map[string]func(*reactive.Unit){
		"file":    func(u *reactive.Unit) { _, _ = u.Host.WriteFile("/file", []byte("x"), 0o600) },
		"databag": func(u *reactive.Unit) { _, _ = u.Juju.UpdateUnitBag(hooktool.RelationID{}, hooktool.Bag{"k": "v"}) },
		"status":  func(u *reactive.Unit) { u.Warn("x") },
		"result":  func(u *reactive.Unit) { _, _ = result.Of(u) },
	} {
		giver := reactive.Handler{Gives: &result, Run: failing(nil)}
		fact := reactive.Fact(func(u *reactive.Unit) (int, error) { act(u); return 0, nil })
		assert.NoError(t, newAgent(t).hook(giver, doing(act)), name)
		assert.Panics(t, func() { _ = newAgent(t).hook(giver, reactive.Handler{Run: reactive.Has(fact)}) }, name)
	}
}

func TestAHandlerRunsOnlyWithTheResultsThatItNeeds(t *testing.T) {
	var number reactive.Result[int]
	var got []int
	taker := reactive.Handler{Run: reactive.With(number.Of, func(_ *reactive.Unit, n int) error { got = append(got, n); return nil })}
	runs := 0
	giver := doing(func(u *reactive.Unit) { runs++; number.Set(u, 7) })
	giver.Gives = &number
	a := newAgent(t)
	require.NoError(t, a.hook(taker, giver, taker))
	assert.Equal(t, []int{7, 7}, got, "the order of the list is no dependency")
	assert.Equal(t, 1, runs)

	giver.When = failing(reactive.Waiting("not yet"))
	require.NoError(t, a.hook(giver, taker))
	assert.Len(t, got, 2)
	assert.Equal(t, hooktool.Status{State: hooktool.Waiting, Message: "not yet"}, a.status)
}

func TestGatherStopsAtTheFirstMissingInput(t *testing.T) {
	asked := 0
	input := func(err error) reactive.Input[int] {
		return func(*reactive.Unit) (int, error) { asked++; return 1, err }
	}
	sum, err := reactive.Gather(nil, func(g *reactive.Gathering) int {
		return reactive.Get(g, input(nil)) + reactive.Get(g, input(reactive.Skip)) + reactive.Get(g, input(nil))
	})
	require.ErrorIs(t, err, reactive.Skip)
	assert.Equal(t, []int{0, 2}, []int{sum, asked})
}

func TestARoutineHookSkipsAFinishedPhaseAndKeepsItsStatus(t *testing.T) {
	runs, trouble, footprint := 0, reactive.Blocked("relate etcd"), reactive.Footprint("a")
	c := charmOf(feature{handlers: []reactive.Handler{{Run: func(*reactive.Unit) error { runs++; return trouble }}}})
	c.Routine = func(env hooktool.Env) bool { return env.Hook == "routine" }
	c.Footprints = map[reactive.Phase]reactive.Input[reactive.Footprint]{
		only: func(*reactive.Unit) (reactive.Footprint, error) { return footprint, nil },
	}
	a := newAgent(t)
	ran := func(hook string) bool {
		before := runs
		require.NoError(t, a.run(c, hooktool.Env{Hook: hook}))
		assert.Equal(t, trouble.Error(), a.status.Message)
		return runs > before
	}
	assert.True(t, ran("routine"))
	assert.False(t, ran("routine"))
	assert.True(t, ran("update-status"))
	footprint = "b"
	assert.True(t, ran("routine"))
	assert.False(t, ran("routine"))

	for _, trouble = range []error{reactive.Waiting("for the API server"), errors.New("cannot run systemctl")} {
		assert.True(t, ran("update-status"))
		assert.True(t, ran("routine"), "the phase has work left")
	}
}

func TestTheLogTellsOfEachChangeAndEachNewFault(t *testing.T) {
	fault := errors.Annotate(errors.New(strings.Repeat("x", 2000)), "cannot start")
	write := reactive.Handler{Name: "write", Run: func(u *reactive.Unit) error {
		_, err := u.Host.WriteFile("/file", []byte("content"), 0o600)
		return cmp.Or(err, fault)
	}}
	a := newAgent(t)
	require.NoError(t, a.hook(write))
	logs := a.logs()
	require.Len(t, logs, 2)
	assert.Regexp(t, "^juju-log -l INFO -- install, write: wrote /file\ninstall: set the status to blocked: cannot start", logs[0])
	assert.Equal(t, "juju-log -l WARNING -- install: write is blocked: "+fault.Error(), logs[1])
	assert.Contains(t, a.stdout.String(), "write took ")

	require.NoError(t, a.hook(write))
	assert.Empty(t, a.logs())
}

func TestActionHandsOverResultsAndFailures(t *testing.T) {
	type params struct {
		Name string `json:"name"`
	}
	greet := func(_ *reactive.Unit, p params) (reactive.Results, error) {
		return reactive.Results{"msg": p.Name}, nil
	}
	a := newAgent(t)
	perform := func(action reactive.Action, handlers ...reactive.Handler) []string {
		require.NoError(t, a.run(charmOf(feature{handlers, []reactive.Action{action}}), hooktool.Env{Action: "greet"}))
		return a.calls
	}
	calls := perform(reactive.NewAction("greet", greet))
	assert.Regexp(t, `^action-set .*msg=ann$`, calls[len(calls)-1])
	assert.Equal(t, []string{"action-fail -- not yet"}, perform(reactive.NewAction("greet", greet, failing(reactive.Waiting("not yet")))))
	assert.Equal(t, []string{"action-fail -- shut"}, perform(reactive.NewAction("greet", greet), reactive.Handler{Gate: true, Run: failing(errors.New("shut"))}))
}
