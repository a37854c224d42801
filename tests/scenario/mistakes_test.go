package scenario_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/relation/kubecontrol"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

// forbidTokensInDatabags stops the test if any hook from now on puts one there.
func (r rig) forbidTokensInDatabags() {
	r.AfterHook(func(record *juju.Record) {
		if record.Unit.Application == r.App {
			require.NotContains(r.t, r.vm.Relation.UnitBag(record.Unit)[kubecontrol.CredsKey], "muster_")
		}
	})
}

func TestATypoAtDeploymentPublishesNoToken(t *testing.T) {
	t.Parallel()
	for option, values := range map[string][2]string{"token-delivery": {"secerts", "secrets"}, "token-expiry": {"hrad", "hard"}, "pools": {"- match: [", ""}} {
		config := map[string]string{"token-delivery": "secrets"}
		config[option] = values[0]
		r := rig{Cluster: cluster.Start(t, cluster.Options{Config: config}), t: t}
		r.vm = r.AddPool("vm", 1)
		r.forbidTokensInDatabags()
		r.UpdateStatus()
		assert.Empty(t, r.vm.Worker(0).All(), option)
		assert.Contains(t, r.Leader().Status.Message, "cannot use option "+option)

		r.App.SetConfig(map[string]string{option: values[1]})
		r.Settle()
		r.requireServed(r.vm.Worker(0))
	}
}

func TestABadOptionAtDeploymentResetsNoNeighbour(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Config: map[string]string{"token-delivery": "secrets", "token-expiry": "hard", "token-ttl": "3Od"}}, 0)
	r.forbidTokensInDatabags()
	w := r.vm.Add()
	r.Settle()
	r.requireServed(w)
	assert.NotEmpty(t, r.list(r.Leader(), juju.Params{"unit": w.Name})[0].Expires)
}

func TestARefusedOptionKeepsItsValueOnANewLeader(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Config: map[string]string{
		"token-delivery": "secrets", "token-expiry": "hard", "token-ttl": "7d", "dns_domain": "corp.test",
		"pools": "- {match: vm, token-ttl: 2d}",
	}}, 1)
	r.forbidTokensInDatabags()
	typos := map[string]string{"token-delivery": "secerts", "token-expiry": "hrad", "token-ttl": "7", "dns_domain": "corp..test", "pools": "- match: ["}
	r.App.SetConfig(typos)
	fresh := r.AddControlPlane()
	r.Settle()
	fresh.Elect()
	r.CP(0).Remove()
	w := r.vm.Add()
	r.UpdateStatus()

	r.requireServed(w)
	for _, row := range fresh.Rows() {
		want := map[string]int{"cp": 7, "vm": 2}[row.Application()]
		assert.EqualValues(t, want, row.Expires.Sub(row.Issued)/day, row.UID)
	}
	assert.Equal(t, "corp.test", r.vm.Relation.UnitBag(fresh.Unit)["domain"])
	assert.Equal(t, hooktool.Blocked, fresh.Status.State)
	for option := range typos {
		assert.Contains(t, fresh.Status.Message, option+" keeps its last valid value")
	}
}
