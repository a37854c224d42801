package machine

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// ExitOn makes a service that is not live exit at once whenever one of its words
// holds the given text, and log an error as Kubernetes would. An empty message undoes that.
func (m *Machine) ExitOn(text, message string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.fatal[text] = message
}

// exitsAtOnce logs and returns the error that ExitOn has set for a service.
func (m *Machine) exitsAtOnce(u *unit) error {
	for text, message := range m.fatal {
		if message != "" && slices.ContainsFunc(u.argv, func(word string) bool { return strings.Contains(word, text) }) {
			u.starts++
			m.log(u, fmt.Sprintf(`E0102 03:04:05.000000       1 run.go:72] "command failed" err=%q`, message))
			return exit(1, "%s", message)
		}
	}
	return nil
}

// log adds a line to a service's journal.
func (m *Machine) log(u *unit, line string) {
	_ = os.MkdirAll(filepath.Dir(m.LogFile(u.name)), 0o755) // A journal that cannot be written stops no service.
	if file, err := os.OpenFile(m.LogFile(u.name), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644); err == nil {
		fmt.Fprintln(file, line)
		file.Close()
	}
}

func (m *Machine) journalctl(args []string) (string, error) {
	operands, flags, err := splitFlags(args, "--unit", "--output", "--lines", "--no-pager")
	if err != nil {
		return "", err
	}
	most, err := strconv.Atoi(flags["--lines"])
	if err != nil || len(operands) > 0 || flags["--output"] != "cat" || !unitNamePattern.MatchString(flags["--unit"]) {
		return "", exit(1, "this journalctl needs --unit, --lines and --output=cat")
	}
	log, _ := os.ReadFile(m.LogFile(flags["--unit"])) // A unit that never ran has no entries.
	lines := slices.Collect(strings.Lines(string(log)))
	return strings.Join(lines[max(0, len(lines)-most):], ""), nil
}
