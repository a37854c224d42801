//go:build realjuju

package realjuju

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/juju/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/tests/juju"
	"github.com/muster-charm/muster/tests/realjuju/charmfile"
)

// probeDispatch notes what each hook is shown. twins.journal does the same.
const probeDispatch = `#!/bin/sh
status-set active
[ -z "$JUJU_RELATION" ] || seen="$(relation-ids --format=json "$JUJU_RELATION") $(relation-list --format=json)"
echo "$JUJU_UNIT_NAME $JUJU_HOOK_NAME remote=$JUJU_REMOTE_UNIT departing=$JUJU_DEPARTING_UNIT sees=$seen" >>/var/tmp/journal
`

var probeCharms = map[string]string{
	"s": "provides: {out: {interface: i}}\npeers: {peer: {interface: p}}\nresources: {blob: {type: file, filename: blob}}",
	"c": "requires: {in: {interface: i}}",
}

// twins is one model under the real controller and under the stand-in.
type twins struct {
	model
	standIn *juju.Model
	// hooks holds the stand-in's journal, and compared the length of the real one so far.
	hooks    []string
	compared int
	// secrets holds the URI that secret-add last gave, really and in the stand-in.
	secrets [2]string
}

// TestTheStandInAgreesWithJuju gives both the same events and hook-tool calls.
func TestTheStandInAgreesWithJuju(t *testing.T) {
	t.Parallel()
	m, _ := newModel(t, t.TempDir(), "probe")
	w := &twins{model: m, standIn: juju.NewModel(t, juju.Options{})}
	machine := m.addMachine()
	for _, name := range []string{"s", "c"} {
		w.deploy(name, machine)
	}
	w.compareHooks("deploy")
	m.addUnit("s", machine)
	w.standIn.Application("s").AddUnit()
	w.compareHooks("add a peer")
	m.juju("integrate", "s", "c")
	relation := w.standIn.Relate("s:out", "c:in")
	w.compareHooks("integrate")
	m.addUnit("c", machine)
	w.standIn.Application("c").AddUnit()
	w.compareHooks("add a related unit")

	script := strings.Split(contents(t, "testdata/calls.txt"), "\n\n")
	for _, paragraph := range script[1:] {
		lines := strings.Split(strings.TrimSpace(paragraph), "\n")
		w.compareCalls(lines[0], lines[1:])
		w.settle()
		w.standIn.Settle()
	}
	w.compareHooks("the calls")

	m.juju("remove-unit", "--no-prompt", "c/1")
	w.standIn.Unit("c/1").Remove()
	w.compareHooks("remove a related unit")
	w.compareCalls("s/0", []string{"relation-get -r 1 --format=json k c/1", "goal-state --format=json"})
	m.juju("remove-unit", "--no-prompt", "s/0")
	w.standIn.Unit("s/0").Remove()
	m.await("a new leader", func() error { return unless(m.units("s")["s/1"].Leader, "s/1 is a follower") })
	w.compareHooks("remove the leader")
	m.juju("remove-relation", "s", "c")
	relation.Remove()
	w.compareHooks("remove the relation")
}

func (w *twins) deploy(name, machine string) {
	files := charmfile.Files{
		"metadata.yaml": probeCharms[name] + "\nsummary: A probe\ndescription: A probe\nname: " + name,
		"config.yaml":   "options: {size: {type: int, default: 3, description: d}, name: {type: string, description: d}}",
		"actions.yaml":  "act: {description: d}",
		"dispatch":      probeDispatch,
	}
	require.NoError(w.t, files.Write(filepath.Join(w.dir, name+".charm")))
	w.juju("deploy", "./"+name+".charm", "--to", machine)
	for file, text := range files {
		require.NoError(w.t, os.WriteFile(filepath.Join(w.dir, file), []byte(text), 0o600))
	}
	charm, err := juju.ReadCharm(w.dir)
	require.NoError(w.t, err)
	w.standIn.Deploy(name, charm.With(w.journal), 1)
}

func (w *twins) journal(c *juju.Context) error {
	env, seen := c.Environ(), ""
	call(c, "status-set active")
	if endpoint := env["JUJU_RELATION"]; endpoint != "" {
		_, ids := call(c, "relation-ids --format=json "+endpoint)
		_, members := call(c, "relation-list --format=json")
		seen = ids + " " + members
	}
	w.hooks = append(w.hooks, fmt.Sprintf("%s %s remote=%s departing=%s sees=%s",
		env["JUJU_UNIT_NAME"], env["JUJU_HOOK_NAME"], env["JUJU_REMOTE_UNIT"], env["JUJU_DEPARTING_UNIT"], seen))
	return nil
}

func call(c *juju.Context, line string) (code int, output string) {
	words := strings.Fields(line)
	out, err := c.Run(words[0], nil, words[1:]...)
	if failure, ok := errors.AsType[*hooktool.ToolError](err); ok {
		return failure.Code, failure.Stderr
	}
	return 0, strings.TrimSpace(string(out))
}

// untimely matches the hooks whose number depends on timing. Only
// meter-status-changed names its unit by a tag.
var untimely = regexp.MustCompile(`^unit-|-relation-changed |update-status|leader-settings-changed|config-changed`)

// compareHooks compares the hooks since it was last called, in any order.
func (w *twins) compareHooks(event string) {
	w.t.Helper()
	w.settle()
	w.standIn.Settle()
	journal := strings.Split(w.exec("c/0", "cat /var/tmp/journal"), "\n")
	assert.Equal(w.t, steady(journal[w.compared:]), steady(w.hooks), "the hooks after: %s", event)
	w.hooks, w.compared = nil, len(journal)
}

func steady(hooks []string) string {
	hooks = slices.DeleteFunc(slices.Clone(hooks), untimely.MatchString)
	slices.Sort(hooks)
	return strings.Join(hooks, "\n")
}

// accidental matches what differs between any two models.
var accidental = regexp.MustCompile(`secret:(//[0-9a-f-]{36}/)?[0-9a-v]{20}|[0-9a-f-]{36}|\b[0-9a-v]{20}\b|\d{4}-\d\d-\d\d \d\d:\d\d:\d\dZ|\d+\.\d+\.\d+\.\d+`)

// essence returns an exit code and output without accidents, spacing or the order of JSON keys.
func essence(answer string) string {
	code, out, _ := strings.Cut(strings.Join(strings.Fields(accidental.ReplaceAllString(answer, "*")), " "), " ")
	var value any
	if json.Unmarshal([]byte(out), &value) == nil {
		sorted, _ := json.Marshal(value) // What was JSON can be again.
		out = string(sorted)
	}
	return code + " " + out
}

// compareCalls makes calls in one juju exec, and compares each exit code and
// output, and whether the commit fails.
func (w *twins) compareCalls(unit string, lines []string) {
	w.t.Helper()
	script := "uri=" + w.secrets[0] + "\n"
	for _, line := range lines {
		script += `out=$(` + line + ` 2>&1); code=$?; echo $code $out` + "\n"
		if strings.HasPrefix(line, "secret-add") {
			script += `[ $code != 0 ] || uri=$out` + "\n"
		}
	}
	actual := w.only(w.tasks("exec", "--unit", unit, "--", "set -f\n"+script))
	answers := strings.Split(actual.result("stdout"), "\n")

	record := w.standIn.Unit(unit).ExecFunc(func(c *juju.Context) error {
		for i, line := range lines {
			code, out := call(c, strings.ReplaceAll(line, "$uri", w.secrets[1]))
			require.Greater(w.t, len(answers), i, "%s: %s", line, actual.Message)
			if strings.HasPrefix(line, "secret-add") && code == 0 {
				w.secrets = [2]string{strings.TrimPrefix(answers[i], "0 "), out}
			}
			assert.Equal(w.t, essence(answers[i]), essence(fmt.Sprint(code, " ", out)), "%s: %s", unit, line)
		}
		return nil
	})
	assert.Equal(w.t, actual.Status == "completed", record.Err == nil, "the commit of %s on %s: Juju says %q, and the stand-in %v", lines, unit, actual.Message, record.Err)
}
