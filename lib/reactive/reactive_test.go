package reactive_test

import (
	"strings"
	"testing"

	"github.com/juju/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/reactive"
)

// tools records each call, and answers action-get.
type tools struct{ calls []string }

func (f *tools) Run(tool string, _ []byte, args ...string) ([]byte, error) {
	f.calls = append(f.calls, tool+" "+strings.Join(args, " "))
	return []byte(`{"name": "ann"}`), nil
}

func newUnit(t *testing.T) (*reactive.Unit, *tools) {
	f := &tools{}
	return reactive.NewUnit(hooktool.Env{Unit: "cp/0"}, f, &host.Host{Root: t.TempDir()}), f
}

func failing(err error) func(*reactive.Unit) error { return func(*reactive.Unit) error { return err } }

func TestOnlyAFailedHookToolStopsTheList(t *testing.T) {
	u, _ := newUnit(t)
	var ran []string
	step := func(name string, when ...reactive.Condition) reactive.Handler {
		return reactive.Handler{Name: name, When: when, Run: func(*reactive.Unit) error { ran = append(ran, name); return nil }}
	}
	err := reactive.Dispatch(u,
		step("skipped", failing(reactive.Skip)),
		step("first", failing(nil)),
		reactive.Handler{Name: "broken", Run: failing(errors.New("cannot reach etcd"))},
		step("second"),
		reactive.Handler{Name: "fatal", Run: failing(errors.Annotate(&hooktool.ToolError{Tool: "relation-get", Code: 1}, "cannot read"))},
		step("never"),
	)
	require.ErrorContains(t, err, "fatal: cannot read")
	assert.Equal(t, []string{"first", "second"}, ran)
	assert.Equal(t, hooktool.Status{State: hooktool.Blocked, Message: "cannot reach etcd"}, u.Status())
}

func TestStatusShowsTheWorstStateAndEveryWarning(t *testing.T) {
	u, _ := newUnit(t)
	u.Summarise("All is well")
	u.Warn("a %s", "warning")
	u.Report(reactive.Skip)
	assert.Equal(t, hooktool.Status{State: hooktool.Active, Message: "All is well; a warning"}, u.Status())

	u.Report(errors.Annotate(reactive.Waiting("for etcd"), "Waiting"))
	assert.Equal(t, hooktool.Status{State: hooktool.Waiting, Message: "Waiting: for etcd; a warning"}, u.Status())

	u.Report(reactive.Blocked("two\nlines"))
	u.Report(reactive.Blocked("two\nlines"))
	assert.Equal(t, hooktool.Status{State: hooktool.Blocked, Message: "two lines; a warning"}, u.Status())

	u.Warn("%s", strings.Repeat("é", 5000))
	assert.Len(t, []rune(u.Status().Message), 1000)
}

func TestFactIsWorkedOutOncePerHook(t *testing.T) {
	finds := 0
	fact := reactive.NewFact(func(*reactive.Unit) (int, error) { finds++; return finds, reactive.Skip })
	first, _ := newUnit(t)
	second, _ := newUnit(t)
	require.ErrorIs(t, fact.Known(first), reactive.Skip)
	again, _ := fact.Of(first)
	afresh, _ := fact.Of(second)
	assert.Equal(t, []int{1, 2}, []int{again, afresh})
}

func TestActionHandsOverResultsAndFailures(t *testing.T) {
	type params struct {
		Name string `json:"name"`
	}
	greet := func(_ *reactive.Unit, p params) (reactive.Results, error) {
		return reactive.Results{"msg": p.Name}, nil
	}

	u, f := newUnit(t)
	require.NoError(t, reactive.NewAction("greet", greet).Perform(u))
	assert.Regexp(t, `^action-set .*msg=ann$`, f.calls[len(f.calls)-1])

	u, f = newUnit(t)
	require.NoError(t, reactive.NewAction("greet", greet, failing(reactive.Waiting("not yet"))).Perform(u))
	assert.Equal(t, []string{"action-fail -- not yet"}, f.calls)
}
