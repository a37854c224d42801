package relations

import (
	"strings"

	"github.com/muster-charm/muster/lib/reactive"
)

// Cilium says whether cilium is related, as the default network or not. Its charm
// answers a new kubeconfig-hash on any machine by deleting that machine's link and
// restarting its agent on every node.
func Cilium(u *reactive.Unit) (bool, error) {
	plugins, err := relatedPlugins(u)
	for _, network := range plugins.byApplication {
		if strings.Contains(network.ConfFile, "cilium") {
			return true, nil
		}
	}
	return false, err
}
