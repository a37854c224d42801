//go:build pacemaker

// Package pacemaker_test hands what Muster asks of hacluster to the real crm,
// and has the real scheduler say where the addresses go. All of it works on a
// file: no cluster service runs. Run it with `make test-pacemaker`.
package pacemaker_test

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/tests/charms"
	"github.com/muster-charm/muster/tests/cluster"
)

func TestMain(m *testing.M) {
	for _, program := range []string{"crm", "cibadmin", "crm_attribute", "crm_simulate", "/usr/lib/ocf/resource.d/heartbeat/IPaddr2"} {
		if _, err := exec.LookPath(program); err != nil {
			fmt.Fprintf(os.Stderr, "cannot test with Pacemaker: %v\nInstall crmsh, pacemaker-cli-utils and resource-agents, as .ci/run does, and put /usr/sbin on PATH.\n", err)
			os.Exit(1)
		}
	}
	cluster.Main(m)
}

// cib is a cluster's configuration and state, in a file.
type cib struct {
	t    *testing.T
	file string
}

func (c cib) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Env = append(os.Environ(), "CIB_file="+c.file, "HOME="+filepath.Dir(c.file))
	return cmd
}

func (c cib) run(program string, args ...string) string {
	out, err := c.command(program, args...).CombinedOutput()
	require.NoError(c.t, err, "%s %v: %s", program, args, out)
	return string(out)
}

// newCIB has hacluster's own settings, and a node for each unit, all online.
func newCIB(t *testing.T, units []*cluster.ControlPlane) cib {
	c := cib{t, filepath.Join(t.TempDir(), "cib.xml")}
	require.NoError(t, os.WriteFile(c.file, []byte(c.run("cibadmin", "--empty")), 0o600))
	c.run("crm_attribute", "--type", "crm_config", "--name", "stonith-enabled", "--update", "false")
	c.run("crm", "-F", "configure", "rsc_defaults", "resource-stickiness=100")
	for i, cp := range units {
		c.run("cibadmin", "--create", "--scope", "nodes", "--xml-text", fmt.Sprintf(`<node id="%d" uname=%q/>`, i+1, cp.Hostname))
		c.simulate("--node-up", cp.Hostname)
		cp.Provide("crm_attribute", func(args ...string) ([]byte, error) { return c.command("crm_attribute", args...).Output() })
	}
	return c
}

// configure does with a request what hacluster's leader does, in its order.
func (c cib) configure(request charms.HARequest) {
	crm := func(line string) {
		c.run("crm", append([]string{"-F", "configure"}, strings.Fields(strings.ReplaceAll(line, `"`, ""))...)...)
	}
	exists := func(name string) bool {
		return strings.Contains(c.run("cibadmin", "--query", "--scope", "configuration"), name)
	}
	for _, name := range request.Delete {
		if exists(name) {
			c.run("crm_resource", "--resource", name, "--meta", "--set-parameter", "target-role", "--parameter-value", "Stopped")
			c.simulate()
			crm("delete " + name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(request.Resources)) {
		if !exists(name) {
			crm("primitive " + name + " " + request.Resources[name] + request.Params[name])
		}
	}
	for _, kind := range []struct {
		word    string
		objects map[string]string
	}{{"group", request.Groups}, {"location", request.Locations}} {
		for name, rest := range kind.objects {
			if !exists(name) {
				crm(kind.word + " " + name + " " + rest)
			}
		}
	}
}

// simulate carries out what the scheduler decides, and returns its account.
func (c cib) simulate(events ...string) string {
	return c.run("crm_simulate", append([]string{"--xml-file", c.file, "--simulate", "--quorum", "true", "--save-output", c.file}, events...)...)
}

var (
	placement = regexp.MustCompile(`res_\S+\s+\(ocf\S+\):\s+(?:Started )?(\S+)`)
	movement  = regexp.MustCompile(`\* (Start|Stop|Move|Restart|Recover) `)
)

// holders returns the node of each address, once the scheduler has acted.
func (c cib) holders() (nodes []string) {
	_, revised, _ := strings.Cut(c.simulate(), "Revised")
	for _, match := range placement.FindAllStringSubmatch(revised, -1) {
		nodes = append(nodes, match[1])
	}
	return nodes
}

func TestAddressesFollowTheAPIServers(t *testing.T) {
	c := cluster.Start(t, cluster.Options{Mode: cluster.Full, Units: 2, Config: map[string]string{"ha-cluster-vip": "192.0.2.1 2001:db8::1 2001:db8::2"}})
	pacemaker, hacluster := newCIB(t, c.ControlPlanes()), c.AddHACluster()
	c.Settle()
	on := func(cp *cluster.ControlPlane, addresses int) []string {
		return slices.Repeat([]string{cp.Hostname}, addresses)
	}

	// The stock charm asks for the same, but for the locations.
	stock := hacluster.Requests["cp/0"]
	stock.Locations = nil
	pacemaker.configure(stock)
	first, second := c.CP(0), c.CP(1)
	if pacemaker.holders()[0] == second.Hostname {
		first, second = second, first
	}
	require.Equal(t, on(first, 3), pacemaker.holders())
	pacemaker.configure(hacluster.Requests["cp/0"])
	assert.NotRegexp(t, movement, pacemaker.simulate(), "a takeover moves nothing")

	down := func(firstDown, secondDown bool) {
		first.APIDown, second.APIDown = firstDown, secondDown
		c.UpdateStatus()
	}
	down(true, false)
	assert.Regexp(t, movement, pacemaker.simulate())
	assert.Equal(t, on(second, 3), pacemaker.holders(), "they leave a server that is down")
	down(true, true)
	assert.Equal(t, on(second, 3), pacemaker.holders(), "with nowhere better, they stay")
	down(false, false)
	assert.Equal(t, on(second, 3), pacemaker.holders(), "a recovery moves nothing")
	down(false, true)
	assert.Equal(t, on(first, 3), pacemaker.holders(), "they can come back")

	c.App.SetConfig(map[string]string{"ha-cluster-vip": "192.0.2.2"})
	c.Settle()
	pacemaker.configure(hacluster.Requests["cp/0"])
	assert.Equal(t, on(first, 1), pacemaker.holders())
	shown := pacemaker.run("crm", "configure", "show")
	assert.Contains(t, shown, "192.0.2.2")
	assert.NotRegexp(t, `192\.0\.2\.1|2001:db8|ipv6addr`, shown)
}
