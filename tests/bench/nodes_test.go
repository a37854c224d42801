package bench_test

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/stretchr/testify/require"
)

// registerNodes has each worker's kubelet register its Node.
func (f *fleet) registerNodes() {
	status := nodeStatus()
	for _, row := range f.Leader().Rows() {
		if name, isKubelet := strings.CutPrefix(row.User, "system:node:"); isKubelet {
			node := fmt.Sprintf(`{"metadata": {"name": %q, "labels": {"kubernetes.io/hostname": %[1]q, "kubernetes.io/os": "linux",
				"kubernetes.io/arch": "amd64"}}, "status": %s}`, name, status)
			code, answer := f.Leader().Do(row.Token, http.MethodPost, "/api/v1/nodes", node)
			require.Equal(f.t, http.StatusCreated, code, "%s", answer)
		}
	}
}

// nodeStatus is that of a machine long in use, which lists as many images as a kubelet will.
func nodeStatus() string {
	var images, conditions []string
	for i := range 50 {
		images = append(images, fmt.Sprintf(`{"names": ["registry.example/team/app-%d@sha256:%064[1]d", "registry.example/team/app-%[1]d:v1.2.3"], "sizeBytes": 123456789}`, i))
	}
	for _, kind := range []string{"NetworkUnavailable", "MemoryPressure", "DiskPressure", "PIDPressure", "Ready"} {
		conditions = append(conditions, fmt.Sprintf(`{"type": %q, "status": "True", "reason": "KubeletReady", "message": "kubelet is posting its status",
			"lastHeartbeatTime": "2026-03-01T09:00:00Z", "lastTransitionTime": "2026-03-01T09:00:00Z"}`, kind))
	}
	return fmt.Sprintf(`{"capacity": {"cpu": "16", "memory": "64Gi", "pods": "110"}, "conditions": [%s], "images": [%s]}`,
		strings.Join(conditions, ","), strings.Join(images, ","))
}
