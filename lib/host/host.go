// Package host is the machine that a unit runs on: its files, its ports and
// the commands that it can start.
package host

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/juju/errors"
)

// EnvVar names the environment variable that moves a unit away from the real
// machine. It holds a Host as JSON.
const EnvVar = "MUSTER_HOST"

// Loopback is the address of everything that only the unit itself may reach.
const Loopback = "127.0.0.1"

// Ports are all the ports that a unit listens on.
type Ports struct {
	APIServer         int `json:"api-server"`
	Webhook           int `json:"webhook"`
	Metrics           int `json:"metrics"`
	ControllerManager int `json:"controller-manager"`
	Scheduler         int `json:"scheduler"`
	Kubelet           int `json:"kubelet"`
	KubeletHealth     int `json:"kubelet-health"`
	ProxyMetrics      int `json:"proxy-metrics"`
	ProxyHealth       int `json:"proxy-health"`
}

// DefaultPorts returns the ports of a real machine. The webhook avoids 5000,
// which the stock charm's webhook holds during a takeover.
func DefaultPorts() Ports {
	return Ports{
		APIServer: 6443, Webhook: 5001, Metrics: 5002,
		ControllerManager: 10257, Scheduler: 10259,
		Kubelet: 10250, KubeletHealth: 10248,
		ProxyMetrics: 10249, ProxyHealth: 10256,
	}
}

// Host is one unit's machine. Several can share a real machine, each with a
// root and ports of its own.
type Host struct {
	// Root is the directory that stands for "/".
	Root     string `json:"root"`
	Ports    Ports  `json:"ports"`
	Hostname string `json:"hostname"`
	// FQDN overrides the name that FullName would look up.
	FQDN string `json:"fqdn,omitempty"`
	// Metadata is the URL of the cloud's metadata service, or "" for none.
	Metadata string `json:"metadata,omitempty"`
	// Executable is the running binary, which is copied for the webhook.
	Executable string `json:"-"`
	// Run starts a command and returns its standard output. It is the only
	// way to start a process. A command that fails gives a *CommandError.
	Run func(name string, args ...string) ([]byte, error) `json:"-"`
	// Deadline, if set, is when Run gives up on any command.
	Deadline time.Time `json:"-"`
	// BeforeStep, if set, is called before each step of an atomic write. Its
	// error fails that step.
	BeforeStep func(step, path string) error `json:"-"`
	// OnChange, if set, is told of each change to the machine.
	OnChange func(what string) `json:"-"`
}

// Changed tells OnChange of a change. The methods for files do so by themselves.
func (h *Host) Changed(format string, args ...any) {
	if h.OnChange != nil {
		h.OnChange(fmt.Sprintf(format, args...))
	}
}

// FromEnv returns the real machine, or the one that EnvVar describes. A host
// with a root of its own finds commands only in that root's usr/bin, so it
// cannot reach the real systemctl, snap or sysctl.
func FromEnv(getenv func(string) string) (*Host, error) {
	h := &Host{Root: "/", Ports: DefaultPorts()}
	if text := getenv(EnvVar); text != "" {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(h); err != nil {
			return nil, errors.Annotatef(err, "cannot read %s", EnvVar)
		}
		if !filepath.IsAbs(h.Root) {
			return nil, errors.Errorf("cannot read %s: root %q is not an absolute path", EnvVar, h.Root)
		}
	} else {
		// AWS, GCP and Azure all serve here. A host that EnvVar describes has only the service that it names.
		h.Metadata = "http://169.254.169.254"
	}
	var err error
	if h.Hostname == "" {
		if h.Hostname, err = os.Hostname(); err != nil {
			return nil, errors.Annotate(err, "cannot read the host name")
		}
	}
	if h.Executable, err = os.Executable(); err != nil {
		return nil, errors.Annotate(err, "cannot find the running binary")
	}
	h.Run = h.execute
	return h, nil
}

// Environ returns the EnvVar=value entry from which FromEnv rebuilds h.
func (h *Host) Environ() string {
	text, _ := json.Marshal(h) // Strings and numbers always encode.
	return EnvVar + "=" + string(text)
}

// Confined reports whether the host has a root of its own, and so shares the
// real machine with others.
func (h *Host) Confined() bool { return filepath.Clean("/"+h.Root) != "/" }

// BindAddress is where the Kubernetes services listen: everywhere on a real
// machine, and on loopback when confined.
func (h *Host) BindAddress() string {
	if h.Confined() {
		return Loopback
	}
	return "0.0.0.0"
}

// LocalAddress returns the loopback address with the given port.
func LocalAddress(port int) string { return net.JoinHostPort(Loopback, strconv.Itoa(port)) }

// LocalAPIServer returns the URL of the unit's own API server.
func (h *Host) LocalAPIServer() string { return "https://" + LocalAddress(h.Ports.APIServer) }

// FullName returns the machine's fully qualified name.
func (h *Host) FullName() (string, error) {
	if h.FQDN != "" {
		return h.FQDN, nil
	}
	out, err := h.Run("hostname", "--fqdn")
	return string(bytes.TrimSpace(out)), errors.Annotate(err, "cannot find the machine's full name")
}

// InContainer reports whether the machine is a container, which shares its
// kernel settings with others.
func (h *Host) InContainer() bool { return h.Exists("/run/systemd/container") }

// CommandError is a command that ran and failed.
type CommandError struct {
	Command string
	Code    int
	Stderr  string
}

func (e *CommandError) Error() string {
	return fmt.Sprintf("%s exited with code %d: %s", e.Command, e.Code, strings.Join(strings.Fields(e.Stderr), " "))
}

// commandPatience covers a stop and a start that each take all that systemd
// allows, and snapPatience a download.
const (
	commandPatience = 5 * time.Minute
	snapPatience    = 15 * time.Minute
)

func (h *Host) execute(name string, args ...string) ([]byte, error) {
	program := name
	if h.Confined() && !filepath.IsAbs(name) {
		program = h.Path("/usr/bin/" + name)
	}
	patience := commandPatience
	if name == "snap" {
		patience = snapPatience
	}
	if !h.Deadline.IsZero() {
		patience = min(patience, time.Until(h.Deadline))
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.WaitDelay = time.Second // A child of the command may keep its output open.
	out, err := cmd.Output()
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return out, nil
	case ctx.Err() != nil:
		return nil, errors.Errorf("cannot run %s: it ran out of time; the next hook tries again", name)
	}
	var exit *exec.ExitError
	if errors.As(err, &exit) {
		return out, &CommandError{Command: name, Code: exit.ExitCode(), Stderr: string(exit.Stderr)}
	}
	return out, errors.Annotatef(err, "cannot run %s", name)
}
