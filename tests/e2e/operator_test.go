package e2e_test

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/juju/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/cluster/relay"
	"github.com/muster-charm/muster/tests/juju"
	"github.com/muster-charm/muster/tests/kubebin"
)

// operator is a shell on a workstation. Its kubectl is real, and logs in with
// the result of get-kubeconfig. Its juju acts on the stand-in.
type operator struct {
	*cluster.Cluster
	home string
	env  []string
}

func newOperator(t *testing.T, c *cluster.Cluster) *operator {
	o := &operator{Cluster: c, home: t.TempDir()}
	binaries, err := kubebin.Find()
	require.NoError(t, err)
	bin := t.TempDir()
	require.NoError(t, os.Symlink(binaries["kubectl"], filepath.Join(bin, "kubectl")))
	require.NoError(t, os.Symlink(c.Leader().Host.Path(host.Binary), filepath.Join(bin, "muster")))
	// A hook tool relays whatever command it is called as.
	require.NoError(t, os.Symlink(c.Leader().Host.Path("/var/lib/juju/tools/juju-log"), filepath.Join(bin, "juju")))

	network := httptest.NewServer(http.HandlerFunc(tunnelToLoopback))
	t.Cleanup(network.Close)
	o.env = []string{lateGC, "PATH=" + bin, "HOME=" + o.home, "KUBECONFIG=" + o.path("kubeconfig"), "HTTPS_PROXY=" + network.URL}
	o.write(t, "kubeconfig", c.MustRun("get-kubeconfig", juju.Params{"ttl": "1h"})["kubeconfig"])
	c.Settle()
	return o
}

// tunnelToLoopback is a proxy that lets kubectl use a kubeconfig unchanged. A
// unit's address is made up, and its API server is on that port of loopback.
func tunnelToLoopback(w http.ResponseWriter, r *http.Request) {
	server, err := net.Dial("tcp", net.JoinHostPort(host.Loopback, r.URL.Port()))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer server.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	// A fault from here on shows as a failure of kubectl.
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	_, _ = io.Copy(client, server)
}

func (o *operator) path(name string) string { return filepath.Join(o.home, name) }

func (o *operator) write(t *testing.T, name, content string) {
	require.NoError(t, os.WriteFile(o.path(name), []byte(content), 0o600))
}

func (o *operator) read(t *testing.T, name string) string {
	content, err := os.ReadFile(o.path(name))
	require.NoError(t, err)
	return string(content)
}

// try runs a line of shell, and then the hooks that it caused.
func (o *operator) try(t *testing.T, line string) (string, error) {
	t.Helper()
	controller, err := relay.Listen()
	require.NoError(t, err)
	controller.Serve(o)
	cmd := exec.CommandContext(t.Context(), "/bin/sh", "-c", line)
	cmd.Dir, cmd.Env = o.home, append(slices.Clip(o.env), controller.Environ())
	out, err := cmd.CombinedOutput()
	controller.Close()
	assertNoToken(t, "the output of "+line, string(out))
	t.Logf("$ %s\n%.1500s", line, musterToken.ReplaceAll(out, []byte("(hidden token)")))
	o.Settle()
	return string(out), err
}

// do is try for a line that must succeed.
func (o *operator) do(t *testing.T, line string) string {
	t.Helper()
	out, err := o.try(t, line)
	require.NoError(t, err, line)
	return out
}

// Run is the juju command, as far as the how-to pages use it.
func (o *operator) Run(_ string, stdin []byte, args ...string) ([]byte, error) {
	out, err := o.juju(stdin, args[0], args[1], args[2:])
	if err != nil {
		return out, &hooktool.ToolError{Code: 1, Stderr: "ERROR " + err.Error() + "\n"}
	}
	return out, nil
}

func (o *operator) juju(stdin []byte, command, target string, args []string) ([]byte, error) {
	if app := o.Application(target); app != nil && len(args) == 0 {
		switch command {
		case "add-unit":
			app.AddUnit()
			return nil, nil
		case "remove-application":
			app.Remove()
			return nil, nil
		}
	}
	if command == "config" && target == o.App.Name && len(args) == 1 {
		if option, value, sets := strings.Cut(args[0], "="); sets {
			o.App.SetConfig(map[string]string{option: value})
			return nil, nil
		}
	}
	if command == "exec" && target == "-u" && len(args) == 3 && args[0] == o.App.Name+"/leader" {
		return nil, execTool(o.App.Leader(), args[2])
	}
	name, remotePath, _ := strings.Cut(target, ":")
	unit := o.Unit(name)
	if name == o.App.Name+"/leader" {
		unit = o.App.Leader()
	}
	switch rest := strings.Join(args, " "); {
	case unit == nil:
		return nil, errors.NotFoundf("unit %s", name)
	case command == "run":
		return unit.RunTyped(args)
	case command == "ssh" && args[0] == "sudo":
		return sudo(o.On(unit), stdin, args[1:])
	case command == "scp" && rest == ".":
		content, err := o.On(unit).Host.ReadFile(remotePath)
		if err != nil {
			return nil, err
		}
		return nil, os.WriteFile(o.path(filepath.Base(remotePath)), content, 0o600)
	case command == "remove-unit" && rest == "--no-prompt":
		unit.Remove()
	case command == "remove-unit" && rest == "--force --no-prompt":
		unit.ForceRemove()
	default:
		return nil, errors.NotSupportedf("juju %s %s %s", command, target, rest)
	}
	return nil, nil
}

// execTool runs a line that is one hook tool, with at most one other inside $( ).
func execTool(unit *juju.Unit, line string) error {
	return unit.ExecFunc(func(c *juju.Context) error {
		run := func(line string) (string, error) {
			words := strings.Fields(line)
			out, err := c.Run(words[0], nil, words[1:]...)
			return strings.TrimSpace(string(out)), err
		}
		if before, rest, nested := strings.Cut(line, "$("); nested {
			inner, after, _ := strings.Cut(rest, ")")
			out, err := run(inner)
			if err != nil {
				return err
			}
			line = before + out + after
		}
		_, err := run(line)
		return err
	}).Err
}

// sudo runs a command on a unit, with its paths moved under the unit's root.
func sudo(cp *cluster.ControlPlane, stdin []byte, words []string) ([]byte, error) {
	for i, word := range words {
		if filepath.IsAbs(word) {
			words[i] = strconv.Quote(cp.Host.Path(word))
		}
	}
	out, err := runOnUnit(cp, strings.Join(words, " "), string(stdin))
	return []byte(out), errors.Annotate(err, out)
}

// page holds the commands of a how-to that have yet to be run, in order.
type page struct {
	*operator
	t        *testing.T
	commands []string
	// examples holds pairs: a made-up value in the page, and the real one.
	examples []string
}

// open reads the lines of a how-to that start with one of the programs. The
// test fails unless it runs them all.
func (o *operator) open(t *testing.T, name string, programs ...string) *page {
	text, err := os.ReadFile("../../docs/how-to/" + name)
	require.NoError(t, err)
	p := &page{operator: o, t: t}
	for line := range bytes.Lines(text) {
		command := strings.TrimSpace(string(line))
		if program, _, _ := strings.Cut(command, " "); slices.Contains(programs, program) {
			p.commands = append(p.commands, command)
		}
	}
	t.Cleanup(func() {
		assert.True(t, t.Failed() || len(p.commands) == 0, "%s has untried commands: %q", name, p.commands)
	})
	return p
}

func (p *page) substitute(example, actual string) { p.examples = append(p.examples, example, actual) }

// skip passes over the page's next command, which needs more of Juju than the stand-in has.
func (p *page) skip(words string) {
	p.t.Helper()
	require.Contains(p.t, p.commands[0], words)
	p.commands = p.commands[1:]
}

// next runs the page's next command, which must hold the given words.
func (p *page) next(words string) string {
	p.t.Helper()
	require.NotEmpty(p.t, p.commands, "the page has no command with %q", words)
	command := p.commands[0]
	p.commands = p.commands[1:]
	require.Contains(p.t, command, words)
	return p.do(p.t, strings.NewReplacer(p.examples...).Replace(command))
}
