// Package machine stands in for the machine under a unit: its systemd, snapd
// and sysctl. The stand-ins refuse what the real ones refuse, and touch nothing
// outside the machine's root directory.
//
// A dry machine only records what would run. A live one really runs the
// programs that it is told to, on loopback ports of its own.
package machine

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/tests/proc"
)

// The programs that a machine can really run. Kubelet and kube-proxy are not
// among them, since they change the kernel's settings and firewall.
const (
	Webhook           = "muster"
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
)

// StockWebhook is the program of the stock charm's webhook. It runs wherever Webhook does.
const StockWebhook = "gunicorn"

// Config describes a machine.
type Config struct {
	// Root is an absolute directory that stands for "/".
	Root     string
	Hostname string
	// Live lists the programs to really run. With none, the machine is dry.
	Live []string
	// Executable is the muster binary. Only a live Webhook needs one.
	Executable string
	// KubernetesEnv is added to the environment of the live Kubernetes servers.
	KubernetesEnv []string
}

// Machine is one machine. It is safe for concurrent use.
type Machine struct {
	// Host runs its commands on this machine.
	Host *host.Host

	live, kubernetesEnv []string

	mu      sync.Mutex
	calls   []string
	units   map[string]*unit
	snaps   map[string]*snap
	sysctls map[string]string
	fatal   map[string]string
	closers []func()
}

// New returns a machine with nothing installed.
func New(config Config) (*Machine, error) {
	m := &Machine{
		live: config.Live, kubernetesEnv: config.KubernetesEnv,
		units: map[string]*unit{}, snaps: map[string]*snap{}, sysctls: map[string]string{}, fatal: map[string]string{},
	}
	m.Host = &host.Host{
		Root: config.Root, Ports: host.DefaultPorts(), Executable: config.Executable, Run: m.run,
		Hostname: config.Hostname, FQDN: config.Hostname + ".example.test",
		Metadata: metadataService() + "/" + config.Hostname,
	}
	if !filepath.IsAbs(config.Root) || !m.Host.Confined() {
		return nil, fmt.Errorf("cannot use %q as a machine's root: give an absolute directory other than /", config.Root)
	}
	for _, program := range config.Live {
		if !slices.Contains([]string{Webhook, APIServer, ControllerManager, Scheduler}, program) {
			return nil, fmt.Errorf("cannot run %s: only the webhook and the control-plane servers leave the real machine alone", program)
		}
	}
	if config.Executable == "" {
		if slices.Contains(config.Live, Webhook) {
			return nil, errors.New("cannot run the webhook: set Config.Executable to a muster binary")
		}
		m.Host.Executable = m.Host.Path("/var/lib/juju/muster")
		if err := writeFile(m.Host.Executable, "#!/bin/sh\n"); err != nil {
			return nil, err
		}
	}
	if len(config.Live) == 0 {
		return m, nil
	}
	p := &m.Host.Ports
	return m, proc.ReservePorts(&p.APIServer, &p.Webhook, &p.Metrics, &p.ControllerManager, &p.Scheduler,
		&p.Kubelet, &p.KubeletHealth, &p.ProxyMetrics, &p.ProxyHealth)
}

// Calls returns every command that Host has run, as its words joined by spaces.
func (m *Machine) Calls() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.calls)
}

// Close kills what the machine runs. Its files stay.
func (m *Machine) Close() {
	m.mu.Lock()
	closers := m.closers
	m.closers = nil
	m.mu.Unlock()
	for _, closer := range closers {
		closer() // It waits for a command that may need the lock.
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.powerOff()
}

// failure is how a stand-in exits with a code other than 0.
type failure struct {
	code   int
	stderr string
}

func (f *failure) Error() string { return f.stderr }

func exit(code int, format string, args ...any) error {
	return &failure{code, fmt.Sprintf(format, args...)}
}

var commands = map[string]func(*Machine, []string) (string, error){
	"systemctl":  (*Machine).systemctl,
	"snap":       (*Machine).snap,
	"sysctl":     (*Machine).sysctl,
	"mount":      (*Machine).mount,
	"journalctl": (*Machine).journalctl,
}

func (m *Machine) run(name string, args ...string) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.calls = append(m.calls, strings.Join(append([]string{name}, args...), " "))
	var out string
	var err error
	if command, ok := commands[name]; ok {
		out, err = command(m, args)
	} else {
		out, err = m.execute(name, args)
	}
	if failed, ok := errors.AsType[*failure](err); ok {
		err = &host.CommandError{Command: name, Code: failed.code, Stderr: strings.Join(strings.Fields(failed.stderr), " ")}
	}
	return []byte(out), err
}

// execute really runs one of the machine's programs, if only to print its version.
func (m *Machine) execute(path string, args []string) (string, error) {
	if !m.contains(path) {
		return "", fmt.Errorf("cannot run %s: %w", path, exec.ErrNotFound)
	}
	if !slices.Contains(args, "--version") {
		return "", fmt.Errorf("cannot run %s: outside systemd, this machine runs a program only with --version", path)
	}
	out, err := exec.Command(path, args...).Output()
	if exited, ok := errors.AsType[*exec.ExitError](err); ok {
		err = exit(exited.ExitCode(), "%s", exited.Stderr)
	}
	return string(out), err
}

func (m *Machine) contains(path string) bool {
	relative, err := filepath.Rel(m.Host.Root, path)
	return err == nil && filepath.IsLocal(relative)
}

// writeFile skips the syncs of host.WriteFile, which no stand-in's file needs.
func writeFile(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return proc.WriteProgram(func() error { return os.WriteFile(path, []byte(content), 0o755) })
}

// splitFlags separates a command's operands from its --flag[=value] arguments,
// and refuses a flag that is not known.
func splitFlags(args []string, known ...string) (operands []string, flags map[string]string, err error) {
	flags = map[string]string{}
	for _, arg := range args {
		if !strings.HasPrefix(arg, "-") {
			operands = append(operands, arg)
			continue
		}
		name, value, hasValue := strings.Cut(arg, "=")
		if !slices.Contains(known, name) {
			return nil, nil, exit(1, "unrecognized option '%s'", name)
		}
		if !hasValue {
			value = "true"
		}
		flags[name] = value
	}
	return operands, flags, nil
}
