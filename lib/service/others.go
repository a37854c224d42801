package service

import (
	"slices"

	"github.com/muster-charm/muster/lib/host"
)

// OtherUnit names a systemd unit that another charm has installed.
type OtherUnit string

// Text returns the unit's file, and whether there is one.
func (o OtherUnit) Text(h *host.Host) (text []byte, installed bool) {
	text, err := h.ReadFile(unitDir + string(o))
	return text, err == nil
}

// Runs reports false only if systemd says that the unit is down.
func (o OtherUnit) Runs(m *Manager) bool {
	out, err := m.host.Run("systemctl", "show", "--property=Id,ActiveState", string(o))
	return err != nil || parseUnitStates(string(out))[string(o)].running()
}

// Replace overwrites the unit's file, and restarts it.
func (o OtherUnit) Replace(m *Manager, text []byte) error {
	if err := WriteFiles(m.host, Public(unitDir+string(o), text)); err != nil {
		return err
	}
	return m.systemctl([]string{"daemon-reload"}, []string{"enable", string(o)}, []string{"restart", string(o)})
}

// Remove stops the unit, and deletes these paths and then its file.
func (o OtherUnit) Remove(m *Manager, paths ...string) error {
	if _, installed := o.Text(m.host); installed {
		if err := m.systemctl([]string{"disable", "--now", string(o)}); err != nil {
			return err
		}
	}
	for _, path := range append(paths, unitDir+string(o)) {
		if _, err := m.host.Remove(path); err != nil {
			return err
		}
	}
	return m.systemctl([]string{"daemon-reload"})
}

// Disown forgets what Muster has installed and started, for a unit that
// another charm has run since.
func (m *Manager) Disown() error {
	gone := []File{{Path: installedRelease.Path}}
	for _, name := range Daemons() {
		gone = append(gone, File{Path: stampPath(string(name))})
	}
	return WriteFiles(m.host, gone...)
}

// RunsInherited reports whether a service still runs as another charm started it.
func (m *Manager) RunsInherited() bool {
	return slices.ContainsFunc(Daemons(), func(name Name) bool { return m.Running(name) && !m.Configured(name) })
}

// OutsideSnaps returns the first service that has a unit of Muster's own, which
// another charm would not know to stop.
func (m *Manager) OutsideSnaps() (Name, bool) {
	daemons := Daemons()
	if i := slices.IndexFunc(daemons, func(name Name) bool { return m.units[tarball{}.unit(name)].loaded }); i >= 0 {
		return daemons[i], true
	}
	return "", false
}
