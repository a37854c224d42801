package stock

import (
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?) *```")

// Follow runs the juju commands under one heading of a how-to page, and settles
// after each. fill has pairs of a placeholder and its text. It returns what the
// last action gave.
func (s *Site) Follow(page, heading string, fill ...string) (results map[string]string) {
	s.t.Helper()
	text, err := os.ReadFile(page)
	s.check(err)
	_, section, _ := strings.Cut(string(text), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	blocks := shellBlock.FindAllStringSubmatch(section, -1)
	if len(blocks) == 0 {
		s.t.Fatalf("%s has no commands under %q", page, heading)
	}
	for _, block := range blocks {
		for line := range strings.Lines(strings.NewReplacer(fill...).Replace(block[1])) {
			if out := s.command(strings.TrimSpace(line)); out != nil {
				results = out
			}
			s.Settle()
		}
	}
	return results
}

func (s *Site) command(line string) (results map[string]string) {
	s.t.Helper()
	var rest []string
	is := func(pattern string) bool {
		pattern = strings.ReplaceAll(pattern, "APP", s.App.Name)
		match := regexp.MustCompile("^juju " + pattern + "$").FindStringSubmatch(line)
		if match != nil {
			rest = strings.Fields(strings.Join(match[1:], " "))
		}
		return match != nil
	}
	switch {
	case is(`status APP`):
	case is(`config APP (\S+)=(\S+)`):
		s.App.SetConfig(map[string]string{rest[0]: rest[1]})
	case is(`refresh APP --path ./dist/APP_amd64.charm --resource kubernetes=dist/empty.tar.gz`):
		s.Refresh()
	case is(`refresh APP --switch ch:APP --channel \S+`):
		s.RefreshBack()
	case is(`run APP/leader (.+)`):
		params := juju.Params{}
		for _, pair := range rest[1:] {
			key, value, _ := strings.Cut(pair, "=")
			params[key] = value
		}
		return s.MustRun(rest[0], params)
	case is(`exec -u APP/(\d+) hooks/(\S+)`):
		number, _ := strconv.Atoi(rest[0]) // It is all digits.
		s.check(s.CP(number).Exec(rest[1]).Err)
	case is(`exec -a APP -- (systemctl .+|sed -i .+ /root/\S+)`):
		for _, cp := range s.ControlPlanes() {
			s.check(runOn(cp, rest))
		}
	default:
		s.t.Fatalf("cannot follow the command %q", line)
	}
	return nil
}

// runOn runs systemctl, or sed on one file of the unit's.
func runOn(cp *cluster.ControlPlane, words []string) error {
	if words[0] == "systemctl" {
		_, err := cp.Host.Run(words[0], words[1:]...)
		return err
	}
	last := len(words) - 1
	out, err := exec.Command(words[0], append(words[1:last:last], cp.Host.Path(words[last]))...).CombinedOutput()
	return errors.Annotate(err, string(out))
}
