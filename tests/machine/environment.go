package machine

import (
	"fmt"
	"os"
	"regexp"
	"strings"
)

var (
	quotedAssignment = regexp.MustCompile(`^(\w+)="((?:[^"\\]|\\.)*)"$`)
	escapedInQuotes  = regexp.MustCompile("\\\\([\"\\\\`$])")
)

// readEnvironmentFiles follows systemd.exec(5), for values in double quotes.
func readEnvironmentFiles(settings []string) (env []string, err error) {
	for _, setting := range settings {
		path, optional := strings.CutPrefix(strings.ReplaceAll(setting, "%%", "%"), "-")
		text, err := os.ReadFile(path)
		if err != nil && !optional {
			return nil, err
		}
		for line := range strings.Lines(string(text)) {
			match := quotedAssignment.FindStringSubmatch(strings.TrimSpace(line))
			if match == nil {
				return nil, fmt.Errorf(`%s has a line that is not NAME="value"`, path)
			}
			env = append(env, match[1]+"="+escapedInQuotes.ReplaceAllString(match[2], "$1"))
		}
	}
	return env, nil
}
