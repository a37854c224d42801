package service

import (
	"fmt"
	"maps"
	"slices"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/templates"
)

func environmentDropIn(unit string) string { return unitDir + unit + ".d/muster-environment.conf" }

// environmentFiles give a unit its variables, or are absent if it has none. The
// values are not in the drop-in, which systemctl shows to every user.
func environmentFiles(h *host.Host, unit string, spec Spec) []File {
	values, dropIn := Private(host.StateDir+"/environment/"+string(spec.Name), nil), Public(environmentDropIn(unit), nil)
	for _, name := range slices.Sorted(maps.Keys(spec.Env)) {
		// Inside double quotes, systemd reads this file as a shell would.
		values.Data = fmt.Appendf(values.Data, "%s=\"%s\"\n", name, bashEscapes.Replace(spec.Env[name]))
		dropIn.Data = templates.EnvironmentDropIn(h.Path(values.Path))
	}
	return []File{values, dropIn}
}
