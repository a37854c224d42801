package service

import (
	"regexp"
	"strconv"
	"strings"
)

// maxComplaint leaves room in a status for the cure. Some errors list every valid value.
const maxComplaint = 300

// complaints match the ways in which a Kubernetes program says why it exits.
var complaints = regexp.MustCompile(`(?m)^(?:` +
	`E\d{4} [^\]\n]*\] "command failed" err=(".*")` +
	`|\{.*"msg":"command failed".*"err":(".*")\}` +
	`|(?:[Ee]rror:|panic:|F\d{4} [^\]\n]*\]) (.*)` +
	`)$`)

// errorLines match what it logs before it exits by some other way.
var errorLines = regexp.MustCompile(`(?m)^E\d{4} [^\]\n]*\] (.*)$`)

// Complaint returns what a service said when it last exited, or "" if the
// journal does not tell.
func (m *Manager) Complaint(r Release, name Name) string {
	// A panic or a page of usage can follow it.
	log, _ := m.host.Run("journalctl", "--unit="+r.Unit(name), "--output=cat", "--lines=1000", "--no-pager")
	return lastComplaint(string(log))
}

// stopped matches systemd's line for a stop that it was asked for. What comes
// before it was said under another configuration.
var stopped = regexp.MustCompile(`(?m)^Stopping .*\.\.\.$`)

func lastComplaint(log string) string {
	runs := stopped.Split(log, -1)
	for _, pattern := range []*regexp.Regexp{complaints, errorLines} {
		matches := pattern.FindAllStringSubmatch(runs[len(runs)-1], -1)
		if len(matches) == 0 {
			continue
		}
		text := strings.Join(matches[len(matches)-1][1:], "")
		if unquoted, err := strconv.Unquote(text); err == nil {
			text = unquoted
		}
		line := []rune(strings.Join(strings.Fields(text), " "))
		if len(line) > maxComplaint {
			return string(line[:maxComplaint]) + "..."
		}
		return string(line)
	}
	return ""
}
