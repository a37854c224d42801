package machine

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-charm/muster/tests/proc"
)

// These are shorter than a unit's own RestartSec= and TimeoutStopSec=, so that
// tests do not wait for them.
const (
	restartDelay = 500 * time.Millisecond
	stopGrace    = 10 * time.Second
	socketPoll   = 50 * time.Millisecond
)

// resolve returns what a service runs. A snap's daemon gets the snap's arguments.
func (m *Machine) resolve(u *unit) (argv, env []string, err error) {
	if argv, env, err = u.file.command(); err != nil {
		return nil, nil, err
	}
	fromFiles, err := readEnvironmentFiles(u.file["Service.EnvironmentFile"])
	if err != nil {
		return nil, nil, err
	}
	env = append(env, fromFiles...)
	if name, ok := strings.CutPrefix(strings.TrimSuffix(u.name, ".daemon.service"), "snap."); ok {
		args, err := m.snapArgs(name)
		return append(argv, args...), env, err
	}
	return argv, env, nil
}

// isLive reports whether a service's program really runs.
func (m *Machine) isLive(u *unit) bool {
	argv, _, err := u.file.command()
	if err != nil || !m.contains(argv[0]) {
		return false
	}
	program := filepath.Base(argv[0])
	return slices.Contains(m.live, program) || program == StockWebhook && slices.Contains(m.live, Webhook)
}

// launch starts a service. As with systemd, only some types of service tell
// the caller that the program could not be run.
func (m *Machine) launch(u *unit) error {
	err := m.spawn(u)
	// A program that this process wrote is busy while a child that another test
	// has forked still holds its descriptor.
	for ; errors.Is(err, syscall.ETXTBSY); err = m.spawn(u) {
		time.Sleep(time.Millisecond)
	}
	if err == nil {
		u.enter(running)
		return nil
	}
	m.exited(u, false)
	if kind := u.file.last("Service.Type"); kind == "" || kind == "simple" {
		return nil
	}
	return exit(1, "Job for %s failed because the control process exited with error code: %v.", u.name, err)
}

func (m *Machine) spawn(u *unit) error {
	argv, env, err := m.resolve(u)
	if err != nil {
		return err
	}
	if _, err := exec.LookPath(argv[0]); err != nil {
		return err
	}
	u.argv = argv
	if !m.isLive(u) {
		return m.exitsAtOnce(u)
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	if socket := m.partner(u).socket; socket != nil {
		// LISTEN_PID is the service's own id, which only the child knows before it runs.
		cmd = exec.Command("/bin/sh", append([]string{"-c", `LISTEN_PID=$$ LISTEN_FDS=1 exec "$@"`, "sh"}, argv...)...)
		cmd.ExtraFiles = []*os.File{socket}
	}
	cmd.Dir, cmd.Env = m.Host.Root, append([]string{"PATH=/usr/bin:/bin"}, env...)
	if strings.HasPrefix(filepath.Base(argv[0]), "kube-") {
		cmd.Env = append(cmd.Env, m.kubernetesEnv...)
	}
	if err := os.MkdirAll(filepath.Dir(m.LogFile(u.name)), 0o755); err != nil {
		return err
	}
	if u.process, err = proc.Start(cmd, m.LogFile(u.name)); err != nil {
		return err
	}
	go m.supervise(u, u.process)
	return nil
}

func (m *Machine) supervise(u *unit, process *proc.Process) {
	err := process.Wait()
	m.mu.Lock()
	defer m.mu.Unlock()
	if u.process == process { // Otherwise it was stopped on purpose.
		u.process = nil
		m.exited(u, err == nil)
	}
}

// exited applies Restart= to a service that has ended by itself. A dry service
// that cannot run stays between restarts, as a real one mostly would.
func (m *Machine) exited(u *unit, clean bool) {
	switch policy := u.file.last("Service.Restart"); {
	case policy == "always" || policy == "on-failure" && !clean:
		u.state = restarting
	case clean:
		u.state = dead
	default:
		u.state = failed
	}
	if u.state == restarting && m.isLive(u) {
		time.AfterFunc(restartDelay, func() {
			m.mu.Lock()
			defer m.mu.Unlock()
			if u.state == restarting {
				m.relaunch(u)
			}
		})
	}
}

func (m *Machine) relaunch(u *unit) {
	u.autoRestarts++
	_ = m.launch(u) // Nobody waits for this job; its failure shows in the unit's state.
}

func (m *Machine) halt(u *unit, grace time.Duration) {
	switch {
	case u.socket != nil:
		u.socket.Close()
	case u.process != nil && grace > 0:
		u.process.Stop(grace)
	case u.process != nil:
		u.process.Kill()
	}
	u.state, u.invocation, u.process, u.socket = dead, "", nil, nil
}

// listen starts a socket, which is really opened if its service is live.
func (m *Machine) listen(u *unit) error {
	service := m.partner(u)
	if err := m.loadable(service); err != nil {
		return exit(1, "Job for %s failed: socket service %s not loaded, refusing: %v", u.name, service.name, err)
	}
	if service.up() {
		return exit(1, "Job for %s failed: socket service %s already active, refusing.", u.name, service.name)
	}
	if m.isLive(service) {
		socket, err := openSocket(u.file.last("Socket.ListenStream"))
		if err != nil {
			u.state = failed
			return exit(1, "Job for %s failed: %v.", u.name, err)
		}
		u.socket = socket
		go func() {
			for m.activate(u, socket) {
				time.Sleep(socketPoll)
			}
		}()
	}
	u.enter(listening)
	return nil
}

func openSocket(address string) (*os.File, error) {
	addr, err := netip.ParseAddrPort(address)
	if err != nil || !addr.Addr().IsLoopback() {
		return nil, fmt.Errorf("%q is not a loopback address with a port", address)
	}
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(addr))
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	return listener.File()
}

// activate starts a stopped service if a connection waits on its socket, and
// reports whether the socket is still open.
func (m *Machine) activate(u *unit, socket *os.File) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if u.socket != socket {
		return false
	}
	if service := m.partner(u); service.state == dead || service.state == failed {
		if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(socket.Fd()), Events: unix.POLLIN}}, 0); n > 0 {
			m.relaunch(service)
		}
	}
	return true
}

// PID returns the process id of a live service, or 0.
func (m *Machine) PID(name string) int {
	if process := m.snapshot(name).process; process != nil {
		return process.PID()
	}
	return 0
}

// LogFile returns the path that holds the output of a live service, over all its starts.
func (m *Machine) LogFile(name string) string {
	return m.Host.Path("/var/log/journal/" + strings.TrimSuffix(name, ".service") + ".log")
}

// Logs returns the end of each live service's log, to show when a test fails.
func (m *Machine) Logs() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	var logs strings.Builder
	for _, u := range m.allUnits() {
		if _, err := os.Stat(m.LogFile(u.name)); err == nil {
			fmt.Fprintf(&logs, "--- %s on %s (%s, starts: %d)\n%s\n", u.name, m.Host.Hostname, u.state.sub, u.starts, proc.Tail(m.LogFile(u.name)))
		}
	}
	return logs.String()
}
