package cluster

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/juju/errors"
	"gopkg.in/yaml.v3"

	"github.com/muster-charm/muster/lib/component"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/join"
	"github.com/muster-charm/muster/lib/kubeconfig"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/machine"
	"github.com/muster-charm/muster/tests/proc"
)

// Instance is a machine that Juju does not manage, with an image that can join
// a Packed cluster. Its muster is real. Its services only seem to run.
type Instance struct {
	*machine.Machine
	cluster *Cluster
	muster  string
}

// AddInstance returns a machine that has yet to boot.
func (c *Cluster) AddInstance(hostname string) *Instance {
	c.t.Helper()
	m := must(machine.New(machine.Config{Root: must(os.MkdirTemp(c.dir, hostname+"."))(c), Hostname: hostname}))(c)
	c.t.Cleanup(m.Close)
	c.check(m.InstallCommands(must(packedBuild())(c).shim))
	for _, path := range []string{"/usr/bin/kubelet", "/usr/bin/kube-proxy", component.ContainerdSocket} {
		c.check(proc.WriteProgram(func() error { return host.WriteAtomic(m.Host.Path(path), []byte("#!/bin/sh\n"), 0o755) }))
	}
	return &Instance{m, c, c.Leader().Host.Executable}
}

// Boot does with user data what cloud-init would, and returns the output. A unit's
// address is made up, so the server's is changed to loopback.
func (i *Instance) Boot(userData string) (output string, err error) {
	c := i.cluster
	c.t.Helper()
	var config struct {
		Files    []struct{ Path, Permissions, Content string } `yaml:"write_files"`
		Commands [][]string                                    `yaml:"runcmd"`
	}
	c.check(yaml.Unmarshal([]byte(userData), &config))
	if len(config.Commands) != 1 || config.Commands[0][0] != "muster" {
		c.t.Fatalf("the user data has the commands %q, want one of muster", config.Commands)
	}
	for _, file := range config.Files {
		mode := must(strconv.ParseUint(file.Permissions, 8, 32))(c)
		c.check(host.WriteAtomic(i.Host.Path(file.Path), []byte(file.Content), fs.FileMode(mode)))
	}
	args := config.Commands[0][1:]
	for n, arg := range args {
		if server, ok := strings.CutPrefix(arg, "--server="); ok {
			args[n] = "--server=https://" + host.Loopback + ":" + must(url.Parse(server))(c).Port()
		}
	}
	return i.Muster(args...)
}

// Muster runs the command on the machine, and returns its output.
func (i *Instance) Muster(args ...string) (output string, err error) {
	cmd := exec.Command(i.muster, append(args, "--timeout=3m")...)
	cmd.Env = []string{i.Host.Environ()}
	out, err := cmd.CombinedOutput()
	return string(out), errors.Annotatef(err, "muster %s: %s", args[0], out)
}

// Tokens returns the tokens of the kubelet and kube-proxy, by way of their kubeconfigs.
func (i *Instance) Tokens() (tokens []token.Value) {
	c := i.cluster
	c.t.Helper()
	for _, name := range []string{"/kubelet.kubeconfig", "/proxy.kubeconfig"} {
		config := must(kubeconfig.Parse(must(i.Host.ReadFile(join.DefaultDir + name))(c)))(c)
		tokens = append(tokens, token.Value(must(os.ReadFile(config.TokenFile))(c)))
	}
	return tokens
}

// Register creates the Node as the kubelet would, by its flags, and returns it as JSON.
func (i *Instance) Register() (node []byte) {
	c := i.cluster
	c.t.Helper()
	flags := map[string]string{}
	for _, arg := range i.Command("kubelet") {
		name, value, _ := strings.Cut(arg, "=")
		flags[name] = value
	}
	body := fmt.Sprintf(`{"metadata":{"name":%q},"status":{"addresses":[{"type":"InternalIP","address":%q}]}}`, flags["--hostname-override"], flags["--node-ip"])
	status := 0
	c.Eventually("admission answers", func() bool {
		status, node = c.Leader().Do(i.Tokens()[0], http.MethodPost, "/api/v1/nodes", body)
		return status != http.StatusInternalServerError
	})
	if status != http.StatusCreated {
		c.t.Fatalf("%s cannot register: %d: %s", i.Host.Hostname, status, node)
	}
	return node
}
