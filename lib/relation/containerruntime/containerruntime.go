// Package containerruntime reads and writes the container-runtime interface,
// on which a subordinate such as containerd tells the kubelet where it listens.
package containerruntime

import (
	"encoding/json"
	"regexp"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
)

// Endpoint is the control plane's name for its side of the relation.
const Endpoint = "container-runtime"

// Runtime is the container runtime. The zero value means that there is none yet.
type Runtime struct {
	// Socket is a value for the kubelet's --container-runtime-endpoint.
	Socket string
	// Nvidia is true when the runtime drives GPUs, which takes privileged pods.
	Nvidia bool
}

var socketPath = regexp.MustCompile(`^(unix://)?/[[:graph:]]+$`)

// Parse reads a runtime unit's databag. The error is errors.NotYetAvailable
// until the unit has named its socket.
func Parse(bag hooktool.Bag) (Runtime, error) {
	var socket string
	if json.Unmarshal([]byte(bag["socket"]), &socket) != nil {
		socket = bag["socket"]
	}
	if socket == "" {
		return Runtime{}, errors.NotYetAvailable
	}
	if !socketPath.MatchString(socket) {
		return Runtime{}, errors.Errorf("cannot read socket: %.80q is not a path such as unix:///run/containerd/containerd.sock", socket)
	}
	return Runtime{Socket: socket, Nvidia: bag["nvidia_enabled"] == "true"}, nil
}

// Offer returns the control plane's keys.
func Offer(registry string) hooktool.Bag {
	return hooktool.Bag{"sandbox_image": registry + "/pause:3.9"}
}
