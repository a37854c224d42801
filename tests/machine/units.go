package machine

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/muster-charm/muster/tests/proc"
)

type state struct{ active, sub string }

var (
	dead       = state{"inactive", "dead"}
	running    = state{"active", "running"}
	listening  = state{"active", "listening"}
	waiting    = state{"active", "waiting"}
	restarting = state{"activating", "auto-restart"}
	failed     = state{"failed", "failed"}
)

// unit is what systemd knows about a service, a socket or a timer.
type unit struct {
	name    string
	enabled bool

	// As of the last load. texts is nil if the unit had no file.
	texts []string
	file  unitFile
	fault error

	state        state
	invocation   string
	argv         []string
	starts       int
	autoRestarts int

	// Set only while the unit is live.
	process *proc.Process
	socket  *os.File
}

func (u *unit) isSocket() bool { return strings.HasSuffix(u.name, ".socket") }

func (u *unit) isTimer() bool { return strings.HasSuffix(u.name, ".timer") }

func (u *unit) up() bool { return u.state.active == "active" }

// unit finds a unit by name. A name with no type is a service's.
func (m *Machine) unit(name string) *unit {
	if !slices.Contains([]string{".service", ".socket", ".timer"}, path.Ext(name)) {
		name += ".service"
	}
	if m.units[name] == nil {
		m.units[name] = &unit{name: name, state: dead}
	}
	return m.units[name]
}

// partner returns the service that a socket activates, or a service's socket.
func (m *Machine) partner(u *unit) *unit {
	if base, ok := strings.CutSuffix(u.name, ".socket"); ok {
		return m.unit(base)
	}
	return m.unit(strings.TrimSuffix(u.name, ".service") + ".socket")
}

func (m *Machine) allUnits() []*unit {
	return slices.SortedFunc(maps.Values(m.units), func(a, b *unit) int { return strings.Compare(a.name, b.name) })
}

func (m *Machine) load(u *unit) {
	u.texts = m.readUnit(u.name)
	u.file, u.fault = parseUnit(u.texts)
	switch {
	case u.texts == nil || u.fault != nil || u.isTimer():
	case !u.isSocket():
		_, _, u.fault = u.file.command()
	case len(u.file["Socket.ListenStream"]) != 1:
		u.fault = errors.New("the socket needs one ListenStream= setting")
	}
}

func (m *Machine) reload() {
	for _, u := range m.units {
		m.load(u)
	}
}

func (m *Machine) stale(u *unit) bool { return !slices.Equal(u.texts, m.readUnit(u.name)) }

// loadable refuses a unit that cannot start as its files say. Given a changed
// file, the real systemd warns and runs the old one, which is never what was meant.
func (m *Machine) loadable(u *unit) error {
	if u.texts == nil {
		m.load(u)
	}
	switch {
	case u.texts == nil:
		return exit(5, "Failed to start %s: Unit %[1]s not found.", u.name)
	case m.stale(u):
		return exit(1, "The unit file or drop-ins of %s changed on disk. Run 'systemctl daemon-reload' to reload units.", u.name)
	case u.fault != nil:
		return exit(1, "Failed to start %s: Unit %[1]s has a bad unit file setting: %v.", u.name, u.fault)
	}
	return nil
}

func (m *Machine) start(u *unit) error {
	if err := m.loadable(u); err != nil {
		return err
	}
	for _, name := range u.file.list("Unit.Requires") {
		if !strings.HasSuffix(name, ".target") {
			if err := m.start(m.unit(name)); err != nil {
				return err
			}
		}
	}
	for _, name := range u.file.list("Unit.Wants") {
		if !strings.HasSuffix(name, ".target") {
			_ = m.start(m.unit(name)) // A unit starts whether or not what it wants does.
		}
	}
	if u.up() {
		return nil
	}
	u.autoRestarts = 0
	if u.isSocket() {
		return m.listen(u)
	}
	if u.isTimer() { // It never fires: a test runs its service's command.
		if err := m.loadable(m.unit(strings.TrimSuffix(u.name, ".timer"))); err != nil {
			return err
		}
		u.enter(waiting)
		return nil
	}
	return m.launch(u)
}

// stop also stops the units that require u.
func (m *Machine) stop(u *unit) error {
	if u.state == dead && m.readUnit(u.name) == nil {
		return exit(5, "Failed to stop %s: Unit %[1]s not loaded.", u.name)
	}
	for _, dependent := range append(m.dependents(u), u) {
		if dependent.process != nil {
			m.log(dependent, "Stopping "+dependent.name+"...")
		}
		m.halt(dependent, stopGrace)
	}
	return nil
}

// restart also restarts the units that require u.
func (m *Machine) restart(u *unit) error {
	if err := m.loadable(u); err != nil {
		return err
	}
	dependents := m.dependents(u)
	if err := m.stop(u); err != nil {
		return err
	}
	return each(append([]*unit{u}, dependents...), m.start)
}

func (m *Machine) dependents(u *unit) []*unit {
	return slices.DeleteFunc(m.allUnits(), func(other *unit) bool {
		return other.state == dead || !slices.Contains(other.file.list("Unit.Requires"), u.name)
	})
}

func (m *Machine) powerOff() {
	for _, u := range m.units {
		m.halt(u, 0)
	}
}

func (u *unit) enter(s state) {
	var id [16]byte
	_, _ = rand.Read(id[:]) // It never fails.
	u.state, u.invocation = s, hex.EncodeToString(id[:])
	u.starts++
}

// Reboot kills every unit, and starts those that are enabled.
func (m *Machine) Reboot() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.powerOff()
	m.reload()
	units := slices.DeleteFunc(m.allUnits(), func(u *unit) bool { return !u.enabled || u.texts == nil })
	sockets := slices.DeleteFunc(slices.Clone(units), func(u *unit) bool { return !u.isSocket() })
	return each(append(sockets, units...), m.start)
}

// Crash kills a running service. Its Restart= setting decides what follows.
func (m *Machine) Crash(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if u := m.unit(name); u.state == running {
		m.halt(u, 0)
		m.exited(u, false)
		if u.state == restarting && !m.isLive(u) {
			m.relaunch(u)
		}
	}
}

func (m *Machine) snapshot(name string) unit {
	m.mu.Lock()
	defer m.mu.Unlock()
	return *m.unit(name)
}

// Starts counts the times that a unit has started, restarts included.
func (m *Machine) Starts(name string) int { return m.snapshot(name).starts }

// Active reports whether a unit is running or listening.
func (m *Machine) Active(name string) bool { return m.snapshot(name).state.active == "active" }

// Enabled reports whether a unit starts at boot.
func (m *Machine) Enabled(name string) bool { return m.snapshot(name).enabled }

// Command returns the program and arguments of a service's last start, as the
// program receives them.
func (m *Machine) Command(name string) []string { return m.snapshot(name).argv }

// AllStarts returns Starts for every unit that has ever started, by its full name.
func (m *Machine) AllStarts() map[string]int {
	m.mu.Lock()
	defer m.mu.Unlock()
	starts := map[string]int{}
	for name, u := range m.units {
		if u.starts > 0 {
			starts[name] = u.starts
		}
	}
	return starts
}
