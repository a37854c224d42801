package cluster

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-charm/muster/tests/juju"
)

// Describe returns each control-plane unit's status, the last hooks and the
// services' logs. A failed test prints it.
func (c *Cluster) Describe() string {
	var text strings.Builder
	for _, record := range c.History[max(0, len(c.History)-15):] {
		fmt.Fprintf(&text, "ran %s: error %v, wrote %v\n", record, record.Err, record.Writes)
	}
	for _, cp := range c.units {
		fmt.Fprintf(&text, "%s is %s: %s\n%s", cp, cp.Status.State, cp.Status.Message, cp.Machine.Logs())
	}
	return text.String()
}

// Changes lists all that the records show to have been changed: files,
// databags, secrets, ports, Kubernetes objects and services.
func Changes(records ...*juju.Record) []string {
	var changes []string
	for _, r := range records {
		note := func(change any) { changes = append(changes, fmt.Sprintf("%s: %v", r, change)) }
		for _, write := range r.Writes {
			// The unit's state holds the parts of the status, and changes with it.
			if write.Tool != "state-set" || len(r.Statuses) == 0 {
				note(write)
			}
		}
		for _, file := range r.Files {
			note(file)
		}
		for _, request := range r.Requests {
			if !strings.HasPrefix(request, "GET ") {
				note(request)
			}
		}
		for _, command := range r.Commands {
			if !onlyReads(command) {
				note(command)
			}
		}
	}
	return changes
}

func onlyReads(command string) bool {
	return strings.HasSuffix(command, " --version") ||
		slices.ContainsFunc([]string{"systemctl show ", "snap list", "snap get "}, func(read string) bool { return strings.HasPrefix(command, read) })
}
