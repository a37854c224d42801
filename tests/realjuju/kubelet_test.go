//go:build realjuju

package realjuju

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/host"
)

type condition struct{ Type, Status string }

type taint struct{ Key, Value, Effect string }

type node struct {
	Metadata struct {
		Labels, Annotations map[string]string
		ManagedFields       []struct {
			Manager  string
			FieldsV1 json.RawMessage
		}
	}
	Spec   struct{ Taints []taint }
	Status struct{ Conditions []condition }
}

// pod takes the value of the label tier.
const pod = `{
	"metadata": {"generateName": "peer-"},
	"spec": {
		"hostNetwork": true,
		"nodeSelector": {"tier": %q},
		"tolerations": [{"operator": "Exists"}],
		"containers": [{"name": "peer", "image": "peer.invalid/peer:1", "imagePullPolicy": "Never"}]
	}
}`

func kubelet(t *testing.T, c cluster) {
	leader := c.leader()
	n := c.awaitReady(c.exec(leader, "hostname"))
	assert.Subset(t, n.Metadata.Labels, map[string]string{
		"tier": "gold", "node-role.kubernetes.io/heart": "", "node-restriction.kubernetes.io/juju-application": controlPlane,
	})
	assert.Equal(t, leader, n.Metadata.Annotations["muster.juju.is/unit"])
	c.runPod("gold")
}

// awaitReady returns a Node once it is Ready. Admission must have given it the label tier.
func (c cluster) awaitReady(name string) (n node) {
	t, server := c.t, c.servers()[0]
	c.await("the Node to be Ready", func() error {
		answer, err := c.call(server, c.admin, http.MethodGet, "/api/v1/nodes/"+name, "")
		if err != nil {
			return err
		}
		require.NoError(t, json.Unmarshal(answer, &n))
		return unless(slices.Contains(n.Status.Conditions, condition{"Ready", "True"}), "it has %v", n.Status.Conditions)
	})
	for _, fields := range n.Metadata.ManagedFields {
		// What admission adds belongs to no manager, unlike what a hook patches in.
		assert.NotContains(t, string(fields.FieldsV1), `"f:tier"`, "%s set the label, and not admission", fields.Manager)
	}
	return n
}

// runPod reads a new pod's log and runs a command in it. For both, the API server
// has to trust the kubelet's certificate.
func (c cluster) runPod(tier string) {
	t, server := c.t, c.servers()[0]
	const pods = "/api/v1/namespaces/default/pods"
	var created struct{ Metadata struct{ Name string } }
	c.await("the pod to be admitted", func() error {
		answer, err := c.call(server, c.admin, http.MethodPost, pods, fmt.Sprintf(pod, tier))
		if err != nil {
			return err
		}
		return json.Unmarshal(answer, &created)
	})
	path := pods + "/" + created.Metadata.Name
	c.await("the pod's output", func() error {
		log, err := c.call(server, c.admin, http.MethodGet, path+"/log", "")
		return unless(strings.Contains(string(log), "a pod is running"), "it is %q (%v)", log, err)
	})
	const words = "there and back"
	kubectl := "/usr/local/bin/kubectl --kubeconfig=" + host.AdminKubeconfig + " --namespace=default"
	assert.Equal(t, words, c.exec(c.leader(), "echo "+words+" | "+kubectl+" exec --stdin "+created.Metadata.Name+" -- /peer cat"))
	_, err := c.call(server, c.admin, http.MethodDelete, path, "")
	require.NoError(t, err)
}
