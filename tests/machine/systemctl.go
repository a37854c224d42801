package machine

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var unitNamePattern = regexp.MustCompile(`^[-\w:.@]+$`)

func (m *Machine) systemctl(args []string) (string, error) {
	operands, flags, err := splitFlags(args, "--now", "--property")
	if err != nil {
		return "", err
	}
	if slices.Equal(operands, []string{"daemon-reload"}) {
		m.reload()
		return "", nil
	}
	if len(operands) < 2 {
		return "", exit(1, "Too few arguments.")
	}
	var units []*unit
	for _, name := range operands[1:] {
		if !unitNamePattern.MatchString(name) {
			return "", exit(1, "Invalid unit name %q.", name)
		}
		units = append(units, m.unit(name))
	}
	now := flags["--now"] != ""
	switch verb := operands[0]; verb {
	case "show":
		return m.show(units, flags["--property"])
	case "start":
		return "", each(units, m.start)
	case "restart":
		return "", each(units, m.restart)
	case "stop":
		return "", each(units, m.stop)
	case "enable":
		if err := m.setEnabled(verb, units); err != nil || !now {
			return "", err
		}
		return "", each(units, m.start)
	case "disable":
		if err := m.setEnabled(verb, units); err != nil || !now {
			return "", err
		}
		return "", each(units, m.stop)
	default:
		return "", exit(1, "Unknown command verb '%s'.", verb)
	}
}

// each goes on past a unit that fails, as systemctl does, and returns the first error.
func each(units []*unit, job func(*unit) error) error {
	var first error
	for _, u := range units {
		first = cmp.Or(first, job(u))
	}
	return first
}

// setEnabled changes all of the units or none. Like the real verbs, it then reloads.
func (m *Machine) setEnabled(verb string, units []*unit) error {
	for _, u := range units {
		if m.readUnit(u.name) == nil {
			return exit(1, "Failed to %s unit: Unit file %s does not exist.", verb, u.name)
		}
	}
	m.reload()
	for _, u := range units {
		// A unit without an [Install] section stays off at boot, and systemctl succeeds.
		u.enabled = verb == "enable" && u.file.last("Install.WantedBy") != ""
	}
	return nil
}

func (m *Machine) show(units []*unit, properties string) (string, error) {
	var blocks []string
	for _, u := range units {
		if u.texts == nil {
			m.load(u)
		}
		// systemctl prints properties in an order of its own, not the one asked for.
		known := [][2]string{
			{"NRestarts", strconv.Itoa(u.autoRestarts)},
			{"Id", u.name},
			{"LoadState", u.loadState()},
			{"ActiveState", u.state.active},
			{"SubState", u.state.sub},
			{"UnitFileState", u.fileState()},
			{"NeedDaemonReload", map[bool]string{true: "yes", false: "no"}[m.stale(u)]},
			{"InvocationID", u.invocation},
		}
		wanted := strings.Split(properties, ",")
		var block strings.Builder
		for _, property := range known {
			if property[0] == "NRestarts" && u.isSocket() {
				continue
			}
			if properties == "" || slices.Contains(wanted, property[0]) {
				fmt.Fprintf(&block, "%s=%s\n", property[0], property[1])
			}
		}
		blocks = append(blocks, block.String())
	}
	return strings.Join(blocks, "\n"), nil
}

func (u *unit) loadState() string {
	switch {
	case u.texts == nil:
		return "not-found"
	case u.fault != nil:
		return "bad-setting"
	}
	return "loaded"
}

func (u *unit) fileState() string {
	switch {
	case u.texts == nil:
		return ""
	case u.enabled:
		return "enabled"
	}
	return "disabled"
}
