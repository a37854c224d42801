package service

import (
	"strings"

	"github.com/juju/errors"
)

const unitDir = "/etc/systemd/system/"

// unitState is what systemd says of a unit.
type unitState struct {
	loaded bool
	// active is systemd's ActiveState.
	active string
	// invocation is new for each start.
	invocation string
}

func (s unitState) running() bool { return s.active == "active" || s.active == "reloading" }

// stopped reports whether the unit stays down unless someone starts it.
func (s unitState) stopped() bool { return s.active == "inactive" || s.active == "failed" }

// Refresh reads the state of every unit again, with one command.
func (m *Manager) Refresh() error {
	args := []string{"show", "--property=Id,LoadState,ActiveState,InvocationID", webhookSocket, webhookService}
	for _, name := range Daemons() {
		args = append(args, unitsOf(name)...)
	}
	out, err := m.host.Run("systemctl", args...)
	if err != nil {
		return errors.Annotate(err, "cannot read the state of the services")
	}
	m.units = parseUnitStates(string(out))
	return nil
}

func parseUnitStates(text string) map[string]unitState {
	states := map[string]unitState{}
	for block := range strings.SplitSeq(text, "\n\n") {
		property := map[string]string{}
		for line := range strings.Lines(block) {
			key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
			property[key] = value
		}
		states[property["Id"]] = unitState{
			loaded:     property["LoadState"] == "loaded",
			active:     property["ActiveState"],
			invocation: property["InvocationID"],
		}
	}
	return states
}

// systemctl runs each command in turn, then reads the new state.
func (m *Manager) systemctl(commands ...[]string) error {
	for _, args := range commands {
		if _, err := m.host.Run("systemctl", args...); err != nil {
			return errors.Annotatef(err, "cannot %s", strings.Join(args, " "))
		}
		m.host.Changed("ran systemctl %s", strings.Join(args, " "))
	}
	return m.Refresh()
}

// disable stops a unit, now and at boot, if there is such a unit.
func (m *Manager) disable(unit string) error {
	if !m.units[unit].loaded {
		return nil
	}
	return m.systemctl([]string{"disable", "--now", unit})
}

// keepRunning starts a unit that is stopped. One that systemd is restarting
// by itself is an error: it does not stay up.
func (m *Manager) keepRunning(unit string) error {
	if m.units[unit].stopped() {
		if err := m.systemctl([]string{"start", unit}); err != nil {
			return err
		}
	}
	if !m.units[unit].running() {
		return errors.Errorf("cannot keep %s running: see journalctl -u %s", strings.TrimSuffix(unit, ".service"), unit)
	}
	return nil
}
