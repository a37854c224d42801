package admission

import (
	"fmt"
	"maps"
	"slices"

	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/nodes"
)

// callsAnnotation counts the calls that a registering Node has been through. It
// is gone again before the Node is stored.
const callsAnnotation = "muster.juju.is/admission-calls"

// register adds the pool's labels and taints to what the kubelet brings.
//
// That takes three calls. Once a webhook has changed an object, the API server
// runs its own plugins a second time, and NodeRestriction would then refuse a
// role label as if the kubelet had asked for it. So the daemon is registered
// twice: the second call's change has the first webhook called again, after
// NodeRestriction has had its last look, and that third call adds the labels.
// A kubelet that forges the count gets its labels too early, and is refused.
func (c caller) register(node kube.Node) response {
	var warnings []string
	switch node.Annotations[callsAnnotation] {
	default:
		delete(node.Annotations, nodes.RecordAnnotation)
		node = nodes.Assignment{Unit: c.own.Unit, Taints: c.own.Taints}.Apply(node)
		node.Annotations[callsAnnotation] = "1"
	case "1":
		node.Annotations[callsAnnotation] = "2"
	case "2":
		delete(node.Annotations, callsAnnotation)
		warnings = c.dropOtherPoolsLabels(node.Labels)
		node = c.own.Apply(node)
	}
	answer := patched(
		operation{"add", "/metadata/labels", node.Labels},
		operation{"add", "/metadata/annotations", node.Annotations},
		operation{"add", "/spec/taints", node.Spec.Taints})
	answer.Warnings = warnings
	return answer
}

// dropOtherPoolsLabels is kinder than a refusal, which would keep the machine
// out of the cluster. The warnings reach the kubelet's log.
func (c caller) dropOtherPoolsLabels(labels map[string]string) (warnings []string) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if value := labels[key]; c.isAnotherPools(key, value) {
			delete(labels, key)
			warnings = append(warnings, fmt.Sprintf("label %s=%s is dropped: it belongs to another pool", key, value))
		}
	}
	return warnings
}
