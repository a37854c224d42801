package service

import (
	"regexp"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/host"
)

// Manager runs the services of one host. It remembers what systemd last said,
// so it is good for one hook.
type Manager struct {
	host  *host.Host
	units map[string]unitState
}

// Observe returns a manager that knows the state of every service.
func Observe(h *host.Host) (*Manager, error) {
	m := &Manager{host: h}
	return m, m.Refresh()
}

// unitsOf returns the systemd units that a service can run as.
func unitsOf(name Name) []string { return []string{tarball{}.unit(name), snaps{}.unit(name)} }

// Invocation identifies the service's present run, whoever started it. It is
// empty while the service is not running.
func (m *Manager) Invocation(name Name) string {
	for _, unit := range unitsOf(name) {
		if state := m.units[unit]; state.running() {
			return state.invocation
		}
	}
	return ""
}

// Running reports whether the service is running, whoever started it.
func (m *Manager) Running(name Name) bool {
	return slices.ContainsFunc(unitsOf(name), func(unit string) bool { return m.units[unit].running() })
}

// Configured reports whether Muster has started the service, as opposed to
// nobody or the stock charm.
func (m *Manager) Configured(name Name) bool { return InEffect(m.host, name) }

// InEffect reports whether the service was last started with the files that Muster last wrote for it.
func InEffect(h *host.Host, name Name) bool { return h.Exists(stampPath(string(name))) }

func (m *Manager) setup(r Release, spec Spec) setup {
	from, args := r.source(), spec.Args()
	return setup{
		name:  string(spec.Name),
		facts: args,
		files: slices.Concat(spec.Unsaved, spec.Files, environmentFiles(m.host, r.Unit(spec.Name), spec), []File{from.definition(m.host, spec.Name, args)}),
		reads: append(from.reads(spec.Name), spec.Reads...),
	}
}

// Current reports whether the service was last started with exactly this
// binary, these flags and these files.
func (m *Manager) Current(r Release, spec Spec) bool { return m.setup(r, spec).current(m.host) }

// Ensure leaves the service running as specified, from an installed release.
// It writes and restarts only if the service is not Current.
func (m *Manager) Ensure(r Release, spec Spec) error {
	unit, s := r.Unit(spec.Name), m.setup(r, spec)
	if s.current(m.host) {
		return m.keepRunning(unit)
	}
	return s.apply(m.host, func() error {
		if err := r.source().setArgs(m.host, spec.Name, spec.Args()); err != nil {
			return err
		}
		if err := m.retireOthers(spec.Name, unit); err != nil {
			return err
		}
		return m.systemctl([]string{"daemon-reload"}, []string{"enable", unit}, []string{"restart", unit})
	})
}

// retireOthers stops the service under any unit but the given one, and removes
// that unit's file if it is Muster's.
func (m *Manager) retireOthers(name Name, keep string) error {
	for _, unit := range unitsOf(name) {
		if unit == keep {
			continue
		}
		if err := m.disable(unit); err != nil {
			return err
		}
		if unit == (tarball{}).unit(name) {
			return WriteFiles(m.host, File{Path: unitDir + unit})
		}
	}
	return nil
}

// Revive starts the controller manager and the scheduler without systemd's
// delay. They exit when a restart of the API server costs them their leases.
func (m *Manager) Revive() error {
	if err := m.Refresh(); err != nil {
		return err
	}
	for _, name := range []Name{ControllerManager, Scheduler} {
		for _, unit := range unitsOf(name) {
			if !m.Configured(name) || m.units[unit].active != "activating" {
				continue
			}
			if err := m.systemctl([]string{"start", unit}); err != nil {
				return err
			}
		}
	}
	return nil
}

// Restart restarts a service with the configuration that it has.
func (m *Manager) Restart(r Release, name Name) error {
	return m.systemctl([]string{"restart", r.Unit(name)})
}

// These find a flag's name in a binary's complaint, which the kubelet logs
// inside quotes.
var (
	unknownFlag = regexp.MustCompile(`unknown flag: --([-\w.]+)`)
	invalidFlag = regexp.MustCompile(`for \\?"(?:-\w, )?--([-\w.]+)\\?" flag`)
)

// Vet has the binary parse the operator's flags and exit without starting. The
// error names a flag but never its value, which may be a password. A binary
// that cannot be run, such as a snap not yet installed, refuses nothing.
func (m *Manager) Vet(r Release, spec Spec) error {
	if len(spec.Extra) == 0 {
		return nil
	}
	_, err := m.host.Run(m.host.Path(r.source().binary(spec.Name)), append(spec.Extra.Args(), "--version")...)
	failed, ran := errors.AsType[*host.CommandError](err)
	if !ran {
		return nil
	}
	if match := unknownFlag.FindStringSubmatch(failed.Stderr); match != nil {
		return errors.Errorf("%s has no flag %s: correct or remove it", spec.Name, match[1])
	}
	if match := invalidFlag.FindStringSubmatch(failed.Stderr); match != nil {
		return errors.Errorf("%s refuses the value of %s: see %[1]s --help", spec.Name, match[1])
	}
	return nil
}

// Uninstall stops every service for good and removes Muster's units and
// binaries. It carries on past a failure, and returns the first.
func (m *Manager) Uninstall() error {
	var units []string
	for _, name := range slices.Backward(Daemons()) {
		units = append(units, unitsOf(name)...)
	}
	var first error
	note := func(err error) {
		if first == nil {
			first = err
		}
	}
	// The socket goes before its service, or a request would start it again.
	for _, unit := range append(units, webhookSocket, webhookService) {
		note(m.disable(unit))
	}
	paths := []string{unitDir + webhookSocket, unitDir + webhookService, host.Binary, binaryDir, sysctlFile}
	for _, name := range Daemons() {
		paths = append(paths, unitDir+tarball{}.unit(name))
	}
	for _, unit := range units {
		paths = append(paths, environmentDropIn(unit))
	}
	note(unlinkKubectl(m.host))
	removed := false
	for _, path := range paths {
		changed, err := m.host.Remove(path)
		note(err)
		removed = removed || changed
	}
	if removed {
		note(m.systemctl([]string{"daemon-reload"}))
	}
	return first
}
