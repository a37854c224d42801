package scenario_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

// assertDiagnosis checks that the report ends with one failure, which matches a pattern.
func assertDiagnosis(t *testing.T, c *cluster.Cluster, params juju.Params, failure string) {
	t.Helper()
	action := c.Leader().Run("diagnose", params)
	require.Empty(t, action.Failure)
	assert.Empty(t, cluster.Changes(action))
	assert.Equal(t, "false", action.Results["healthy"])
	assert.Regexp(t, `(?s)FAILED  `+failure, action.Results["report"])
	assert.Equal(t, 1, strings.Count(action.Results["report"], "FAILED"), action.Results["report"])
}

func TestDiagnoseStopsAtTheFirstStepThatFailed(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 1)
	unit := func(name string) juju.Params { return juju.Params{"unit": name} }
	assertDiagnosis(t, r.Cluster, unit("metal/0"), "related: .*juju integrate cp:kube-control metal")
	assertDiagnosis(t, r.Cluster, unit("vm/0"), "seen in use: no API server has been shown")

	second := r.vm.Add()
	second.Pause()
	assertDiagnosis(t, r.Cluster, unit("vm/1"), "related: its agent has not joined")

	second.Resume()
	second.Ask(hooktool.Bag{"kubelet_user": ""})
	r.Settle()
	assertDiagnosis(t, r.Cluster, unit("vm/1"), "asked: the leader has no request")
	r.pass(0)
	assert.NotContains(t, r.Leader().Status.Message, "vm/1")
	r.pass(30 * time.Minute)
	assert.Contains(t, r.Leader().Status.Message, "no request for tokens from vm/1 (diagnose unit=vm/1)")

	second.Ask(hooktool.Bag{"kubelet_user": r.vm.Worker(0).User()})
	r.Settle()
	assert.NotContains(t, r.Leader().Status.Message, "no request")
	assertDiagnosis(t, r.Cluster, unit("vm/1"), "name free: .*vm/0")

	r.CP(1).Pause()
	second.Ask(nil)
	r.Settle()
	assertDiagnosis(t, r.Cluster, unit("vm/1"), "served by every unit: its newest tokens have not reached cp/1")
	r.CP(1).Resume()
	r.Settle()

	r.act("revoke-tokens", juju.Params{"unit": "vm/1", "reissue": false})
	assertDiagnosis(t, r.Cluster, juju.Params{"node": strings.ToUpper(second.Hostname)}, "issued: it is quarantined.*rotate-tokens unit=vm/1")

	r.fails(r.Leader(), "diagnose", juju.Params{"unit": "vm/0", "node": "a"}, "give one")
	r.fails(r.Leader(), "diagnose", juju.Params{"node": "nobody"}, "no unit asks for that name")
	r.fails(r.Leader(), "diagnose", unit("vm"), "<application>/<number>")
}

func TestDiagnoseFollowsAWorkerToItsNodeAndChecksTheControlPlane(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{Units: 2})
	worker := c.AddPool("diagnosed", 1).Worker(0)
	c.Settle()
	c.Use(worker.Kubelet)
	name, unit := strings.ToLower(worker.Hostname), juju.Params{"unit": worker.Name}
	assertDiagnosis(t, c, unit, "Node registered: there is no Node ")
	c.MustAdmin(http.MethodPost, "/api/v1/nodes", fmt.Sprintf(`{"metadata": {"name": %q}}`, name), nil)
	assertDiagnosis(t, c, unit, "Node ready: .*kubectl describe node "+name)
	c.MustAdmin(http.MethodPatch, "/api/v1/nodes/"+name+"/status", `{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}`, nil)
	c.UpdateStatus() // The leader shares the use that it saw.
	for _, params := range []juju.Params{unit, nil} {
		got := c.CP(1).MustRun("diagnose", params)
		assert.Equal(t, "true", got["healthy"], got["report"])
	}

	c.MustRun("rotate-tokens", unit)
	c.Settle()
	assertDiagnosis(t, c, nil, "no rotation waiting: .*diagnose unit="+worker.Name)
	assertDiagnosis(t, c, unit, "seen in use: it has used only its old tokens")

	c.CP(1).Pause()
	c.MustRun("user-create", juju.Params{"name": "ann"})
	c.Settle()
	c.Advance(identity.LagLimit)
	_, err := c.Leader().Host.Run("systemctl", "stop", "kube-scheduler.service")
	require.NoError(t, err)
	report := c.MustRun("diagnose", nil)["report"]
	assert.Contains(t, report, "FAILED  services running: not running: kube-scheduler")
	assert.Contains(t, report, "FAILED  no unit lagging: an old token file is served by cp/1")
}
