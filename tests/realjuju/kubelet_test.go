//go:build realjuju

package realjuju

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type condition struct{ Type, Status string }

type node struct {
	Metadata struct {
		Labels, Annotations map[string]string
		ManagedFields       []struct {
			Manager  string
			FieldsV1 json.RawMessage
		}
	}
	Status struct{ Conditions []condition }
}

const pod = `{
	"metadata": {"generateName": "peer-"},
	"spec": {
		"hostNetwork": true,
		"nodeSelector": {"tier": "gold"},
		"tolerations": [{"operator": "Exists"}],
		"containers": [{"name": "peer", "image": "peer.invalid/peer:1", "imagePullPolicy": "Never"}]
	}
}`

func kubelet(t *testing.T, c cluster) {
	leader, server := c.leader(), c.servers()[0]
	name := c.exec(leader, "hostname")
	var n node
	c.await("the Node to be Ready", func() error {
		answer, err := c.call(server, c.admin, http.MethodGet, "/api/v1/nodes/"+name, "")
		if err != nil {
			return err
		}
		require.NoError(t, json.Unmarshal(answer, &n))
		return unless(slices.Contains(n.Status.Conditions, condition{"Ready", "True"}), "it has %v", n.Status.Conditions)
	})
	assert.Subset(t, n.Metadata.Labels, map[string]string{
		"tier": "gold", "node-role.kubernetes.io/heart": "", "node-restriction.kubernetes.io/juju-application": controlPlane,
	})
	assert.Equal(t, leader, n.Metadata.Annotations["muster.juju.is/unit"])
	for _, fields := range n.Metadata.ManagedFields {
		// What admission adds belongs to no manager, unlike what a hook patches in.
		assert.NotContains(t, string(fields.FieldsV1), `"f:tier"`, "%s set the label, and not admission", fields.Manager)
	}

	const pods = "/api/v1/namespaces/default/pods"
	var created struct{ Metadata struct{ Name string } }
	c.await("the pod to be admitted", func() error {
		answer, err := c.call(server, c.admin, http.MethodPost, pods, pod)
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
	_, err := c.call(server, c.admin, http.MethodDelete, path, "")
	require.NoError(t, err)
}
