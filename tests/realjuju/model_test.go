//go:build realjuju

package realjuju

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/juju/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	// patience is long, since only a fault should end a wait, also on a busy machine.
	patience     = 15 * time.Minute
	pollInterval = 3 * time.Second
)

var (
	// lab is where to ask for machines, when the controller is the suite's own.
	lab = os.Getenv("MUSTER_LAB")
	// keep names the models, which are then left for the next run.
	keep = os.Getenv("MUSTER_JUJU_KEEP")
)

func TestMain(m *testing.M) {
	version, err := exec.Command("juju", "version").Output()
	if err != nil {
		fmt.Fprintf(os.Stderr, "cannot run juju: %v. Install the client, or set JUJU_BIN and MONGO_BIN: see docs/explanation/testing.md\n", err)
		os.Exit(1)
	}
	fmt.Printf("Juju client %s", version)
	os.Exit(m.Run())
}

// model is a Juju model of the suite's own, as one test sees it.
type model struct {
	t    *testing.T
	name string
	// dir is the client's working directory.
	dir string
}

// newModel adds a model for the length of the test. It is not fresh if it was kept.
func newModel(t *testing.T, dir, purpose string) (m model, fresh bool) {
	m = model{t, "muster-" + purpose + "-" + cmp.Or(keep, strings.ToLower(rand.Text()[:6])), dir}
	if keep != "" {
		if _, err := m.try("status"); err == nil {
			return m, false
		}
	}
	out, err := exec.Command("juju", "add-model", "--no-switch", m.name).CombinedOutput()
	require.NoError(t, err, "cannot add a model. Make a controller current, or set JUJU_BIN and MONGO_BIN:\n%s", out)
	if keep == "" {
		t.Cleanup(m.destroy)
	}
	return m, true
}

func (m model) in(t *testing.T) model {
	m.t = t
	return m
}

func (m model) destroy() {
	machines := m.status().Machines
	m.juju("destroy-model", m.name, "--no-prompt", "--force", "--no-wait", "--destroy-storage")
	for _, machine := range machines {
		if lab != "" {
			m.askLab(http.MethodDelete, "/machines/"+machine.Address)
		}
	}
}

func (m model) command(program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = m.dir, append(os.Environ(), "JUJU_MODEL="+m.name), &stderr
	out, err := cmd.Output()
	return string(out), errors.Annotatef(err, "%s %s: %s", program, strings.Join(args, " "), strings.TrimSpace(stderr.String()))
}

func (m model) try(args ...string) (string, error) { return m.command("juju", args...) }

func (m model) juju(args ...string) string {
	m.t.Helper()
	out, err := m.try(args...)
	require.NoError(m.t, err, out)
	return out
}

func (m model) read(into any, subcommand string, args ...string) {
	m.t.Helper()
	require.NoError(m.t, json.Unmarshal([]byte(m.juju(append([]string{subcommand, "--format=json"}, args...)...)), into))
}

func (m model) shell(line string) {
	m.t.Helper()
	out, err := m.command("sh", "-c", line)
	require.NoError(m.t, err, out)
}

// follow runs the first command of a page of the manual that starts with prefix.
func (m model) follow(page, prefix string) {
	m.t.Helper()
	commands := documentedCommands(m.t)
	i := slices.IndexFunc(commands, func(c command) bool { return c.page == page && strings.HasPrefix(c.line, prefix) })
	require.GreaterOrEqual(m.t, i, 0, "%s has no command %s", page, prefix)
	m.shell(commands[i].line)
}

// task is the outcome of an action, or of juju exec, on one unit.
type task struct {
	Status, Message string
	Results         map[string]json.RawMessage
}

func (t task) result(key string) (text string) {
	if json.Unmarshal(t.Results[key], &text) != nil {
		return string(t.Results[key])
	}
	return text
}

// tasks returns the outcomes by unit. The client's exit code only repeats them.
func (m model) tasks(subcommand string, args ...string) (byUnit map[string]task) {
	m.t.Helper()
	out, err := m.try(append([]string{subcommand, "--format=json", "--wait=" + patience.String()}, args...)...)
	require.NoError(m.t, json.Unmarshal([]byte(out), &byUnit), "%v", err)
	return byUnit
}

func (m model) only(byUnit map[string]task) task {
	m.t.Helper()
	require.Len(m.t, byUnit, 1)
	return slices.Collect(maps.Values(byUnit))[0]
}

// act runs an action on the leader, where it must succeed.
func (m model) act(args ...string) task {
	m.t.Helper()
	t := m.only(m.tasks("run", append([]string{controlPlane + "/leader"}, args...)...))
	require.Equal(m.t, "completed", t.Status, t.Message)
	return t
}

// exec returns the output of a script, which must succeed, in a unit's hook context.
func (m model) exec(unit, script string) string {
	m.t.Helper()
	t := m.only(m.tasks("exec", "--unit", unit, "--", script))
	require.Equal(m.t, "0", t.result("return-code"), "%s: %s%s", script, t.Message, t.result("stderr"))
	return strings.TrimSpace(t.result("stdout"))
}

// addMachine returns the new machine's id.
func (m model) addMachine() string {
	m.t.Helper()
	before := m.status().Machines
	if lab == "" {
		m.juju("add-machine", "--base", "ubuntu@24.04")
	} else {
		m.juju("add-machine", "ssh:ubuntu@"+m.askLab(http.MethodPost, "/machines"))
	}
	return added(m.t, before, m.status().Machines)
}

// addUnit returns the new unit's name.
func (m model) addUnit(application, machine string) string {
	m.t.Helper()
	before := m.units(application)
	m.juju("add-unit", application, "--to", machine)
	return added(m.t, before, m.units(application))
}

func added[V any](t *testing.T, before, after map[string]V) string {
	maps.DeleteFunc(after, func(name string, _ V) bool { _, old := before[name]; return old })
	require.Len(t, after, 1)
	return slices.Collect(maps.Keys(after))[0]
}

func (m model) askLab(method, path string) string {
	m.t.Helper()
	request, err := http.NewRequest(method, lab+path, nil)
	require.NoError(m.t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(m.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(m.t, err)
	require.Equal(m.t, http.StatusOK, response.StatusCode, string(body))
	return string(body)
}

type status struct {
	Machines map[string]struct {
		Address string `json:"dns-name"`
	}
	Applications map[string]struct {
		Units map[string]unit
	}
}

type unit struct {
	Workload     state  `json:"workload-status"`
	Agent        state  `json:"juju-status"`
	Address      string `json:"public-address"`
	Leader       bool
	Ports        []string `json:"open-ports"`
	Subordinates map[string]unit
}

type state struct{ Current, Message, Since string }

func (m model) status() (s status) {
	m.t.Helper()
	m.read(&s, "status")
	return s
}

func (m model) units(application string) map[string]unit {
	m.t.Helper()
	return m.status().Applications[application].Units
}

func (m model) leader() string {
	m.t.Helper()
	var leader string
	m.await("a leader", func() error {
		for name, u := range m.units(controlPlane) {
			if u.Leader {
				leader = name
				return nil
			}
		}
		return errors.New("there is none")
	})
	return leader
}

// await polls until check returns nil.
func (m model) await(what string, check func() error) {
	m.t.Helper()
	for start, told := time.Now(), time.Now(); ; time.Sleep(pollInterval) {
		err := check()
		if err == nil {
			return
		}
		if time.Since(start) > patience {
			m.t.Fatalf("waited %s for %s: %v\n%s", patience, what, err, m.juju("status"))
		}
		if time.Since(told) > time.Minute {
			told = time.Now()
			m.t.Logf("waiting for %s: %v", what, err)
		}
	}
}

// settle waits until no hook has run between two looks, and every unit is
// active, apart from those of the applications that are excused.
func (m model) settle(excused ...string) {
	m.t.Helper()
	var last string
	m.await("the model to settle", func() error {
		units := map[string]unit{}
		for _, application := range m.status().Applications {
			for name, u := range application.Units {
				units[name] = u
				maps.Copy(units, u.Subordinates)
			}
		}
		previous := last
		last = fmt.Sprint(units)
		var unsettled []string
		for _, name := range slices.Sorted(maps.Keys(units)) {
			u := units[name]
			require.NotEqual(m.t, "error", u.Workload.Current, "%s: %s", name, u.Workload.Message)
			if application, _, _ := strings.Cut(name, "/"); u.Agent.Current != "idle" || u.Workload.Current != "active" && !slices.Contains(excused, application) {
				unsettled = append(unsettled, fmt.Sprintf("%s is %s and %s (%s)", name, u.Agent.Current, u.Workload.Current, u.Workload.Message))
			}
		}
		if len(unsettled) > 0 {
			return errors.New(strings.Join(unsettled, "; "))
		}
		return unless(last == previous, "hooks are still running")
	})
}

func unless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return errors.Errorf(format, args...)
}

var (
	failedHook = regexp.MustCompile(`(?m)^.*hook "[^"]+" \(via .*\) failed.*$`)
	anyToken   = regexp.MustCompile(`muster_[0-9a-f]+_[\w-]{20,}`)
)

// watchLog fails the test if a hook fails before it ends, even one that Juju
// retried with success, or if a token is logged.
func (m model) watchLog() {
	log := func() string { return m.juju("debug-log", "--replay", "--no-tail") }
	before := len(log())
	m.t.Cleanup(func() {
		since := log()[before:]
		assert.Empty(m.t, failedHook.FindAllString(since, -1))
		assert.False(m.t, anyToken.MatchString(since), "a token is in the debug log")
		if m.t.Failed() {
			m.t.Log(m.juju("debug-log", "--no-tail", "--level=WARNING", "--limit=40"))
		}
	})
}
