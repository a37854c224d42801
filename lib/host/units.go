package host

import (
	"path"
	"regexp"
)

// AgentsDir has a folder for each Juju agent on the machine.
const AgentsDir = "/var/lib/juju/agents"

var unitTag = regexp.MustCompile(`^unit-(.+)-(\d+)$`)

// Units returns the names of the units that Juju has deployed on this machine, in order.
func (h *Host) Units() []string {
	var units []string
	for _, dir := range h.Glob(AgentsDir + "/unit-*") {
		if parts := unitTag.FindStringSubmatch(path.Base(dir)); parts != nil {
			units = append(units, parts[1]+"/"+parts[2])
		}
	}
	return units
}
