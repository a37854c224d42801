package scenario_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

func logOf(records []*juju.Record, level string) string {
	var text strings.Builder
	for _, record := range records {
		for _, line := range record.Logs {
			if line.Level == level {
				fmt.Fprintln(&text, line.Message)
			}
		}
	}
	return text.String()
}

func TestTheLogTellsTheStoryAndAJoinKeepsTheStatus(t *testing.T) {
	c := cluster.Deploy(t, cluster.Options{Mode: cluster.Full, Without: []string{"calico"}})
	vm := c.AddPool("vm", 1)
	first := c.Settle()
	assert.Contains(t, logOf(first, "INFO"), "run-api-server: ran systemctl restart kube-apiserver.service")
	assert.Equal(t, 1, strings.Count(logOf(first, "WARNING"), "choose-cni is blocked: missing cni relation"))
	cp := c.Leader()
	status := cp.Status

	worker := vm.Add()
	join := c.Settle()
	assert.Equal(t, status, cp.Status, "the phases that are skipped keep their part")
	story := logOf(join, "INFO")
	assert.Regexp(t, `serve-tokens: issued tokens of vm/1 \(kubelet `+worker.Kubelet.ID(), story)
	assert.Contains(t, story, "serve-tokens: wrote /root/cdk/known_tokens.csv")
	assert.Contains(t, story, "publish-credentials: changed creds in the databag of cp/0")
	assert.NotContains(t, story, worker.Kubelet.Reveal())
	for _, record := range join {
		assert.Empty(t, record.Commands, "%s", record)
	}

	c.UpdateStatus()
	assert.Empty(t, cp.UpdateStatus().Logs)
}
