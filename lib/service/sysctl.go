package service

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-charm/muster/lib/host"
)

const sysctlFile = "/etc/sysctl.d/50-kubernetes-charm.conf"

// SetSysctls applies kernel settings, now and at boot. A container gets only
// those of its own network namespace: the rest belong to the machine it is on.
func SetSysctls(h *host.Host, settings map[string]string) error {
	var text []byte
	inContainer := h.InContainer()
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if !inContainer || namespaced(key) {
			text = fmt.Appendf(text, "%s = %s\n", key, settings[key])
		}
	}
	s := setup{name: "sysctl", files: []File{Public(sysctlFile, text)}}
	if s.current(h) {
		return nil
	}
	return s.apply(h, func() error {
		if len(text) == 0 {
			return nil
		}
		_, err := h.Run("sysctl", "--load="+h.Path(sysctlFile))
		return err
	})
}

func namespaced(key string) bool {
	return strings.HasPrefix(key, "net.") && !strings.Contains(key, ".neigh.default.")
}
