package scenario_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/charms"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

func TestUnitsWithOneNumberInTwoApplicationsKeepSeparateTokens(t *testing.T) {
	t.Parallel()
	for seed := range uint64(8) {
		r := rig{Cluster: cluster.Start(t, cluster.Options{Seed: seed}), t: t}
		metal, vm := r.AddPool("metal", 1), r.AddPool("vm", 1)
		workers := []*charms.Worker{metal.Worker(0), vm.Worker(0), vm.AddNumbered(10)}
		r.Settle()
		r.requireServed(workers...)

		distinct := map[token.Value]bool{}
		for _, w := range workers {
			for tok, user := range map[token.Value]string{w.Kubelet: w.User(), w.Proxy: "system:kube-proxy", w.Client: "muster:" + w.Name} {
				who, _ := r.Leader().Review(tok)
				assert.Equal(t, []string{user, w.Name}, []string{who.User, who.UID})
				distinct[tok] = true
			}
		}
		assert.Len(t, distinct, 9)
		assert.Len(t, r.published(r.Leader(), metal), 1, "a relation carries only its own application's entries")
		assert.Len(t, r.published(r.Leader(), vm), 2)

		r.UpdateStatus() // Shares the day of those uses.
		assert.Empty(t, cluster.Changes(r.UpdateStatus()...))
	}
}

func TestEveryHookIsSilentWhenRunAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 2)
	replayed := 0
	for _, earlier := range r.History {
		if earlier.Unit.Application == r.App && earlier.Hook != "install" {
			assert.Empty(t, cluster.Changes(earlier.Unit.Replay(earlier)), "%s", earlier)
			replayed++
		}
	}
	assert.Greater(t, replayed, 20)
}

func TestStatusCountsWorkersOnceAllIsWell(t *testing.T) {
	t.Parallel()
	r := rig{Cluster: cluster.Start(t, cluster.Options{Mode: cluster.Full}), t: t}
	assert.Contains(t, r.Leader().Status.Message, "Serving no workers yet: juju integrate cp:kube-control")
	r.AddPool("metal", 1)
	r.AddPool("vm", 2)
	r.AddRequirer("e2e", charms.NewClient(), 1)
	r.Settle()
	assert.Equal(t, hooktool.Status{State: hooktool.Active, Message: "Serving 3 workers in 2 applications"}, r.Leader().Status)
}

func TestABadRequestIsRefusedForThatUnitAlone(t *testing.T) {
	t.Parallel()
	for why, request := range map[string]juju.Bag{
		"malformed user":                  {"kubelet_user": "system:node:a\",\nT1,admin,admin,system:masters"},
		"reserved user":                   {"kubelet_user": "system:kube-controller-manager"},
		"only ask for group system:nodes": {"auth_group": "system:masters"},
		"schema_vers":                     {"schema_vers": "{"},
	} {
		r := newRig(t, cluster.Options{Units: 2}, 1)
		bad := r.vm.Add()
		bad.Ask(request)
		good := r.vm.Add()
		r.Settle()
		r.requireServed(r.vm.Worker(0), good)
		assert.Empty(t, bad.All())
		for _, cp := range r.ControlPlanes() {
			assert.Regexp(t, "refused vm/1: .*"+why, cp.Status.Message)
		}

		bad.Ask(nil)
		r.Settle()
		r.requireServed(bad)
		assert.NotContains(t, r.Leader().Status.Message, "refused")
	}
}

func TestANodeNameHasOneHolderAndIsHandedOver(t *testing.T) {
	t.Parallel()
	for _, claimed := range []string{"rack-a", "Rack-A"} {
		r := newRig(t, cluster.Options{}, 0)
		holder := r.AddPool("metal", 1).Worker(0)
		holder.AskForNode("rack-a")
		r.Settle()
		held := holder.Tokens

		claimant := r.vm.AddNumbered(3)
		claimant.AskForNode(claimed)
		r.Settle()
		r.requireServed(holder)
		assert.Equal(t, held, holder.Tokens)
		assert.Empty(t, claimant.All())
		assert.Contains(t, r.Leader().Status.Message, "refused vm/3: node name "+claimed+" is held by metal/0")

		holder.Remove()
		r.Settle()
		r.requireServed(claimant)
		r.requireRefused(held.All()...)
	}
}

func TestAWorkerCannotTakeAControlPlaneUnitsNodeName(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{}, 0)
	before := r.tokenFile()
	claimant := r.vm.Add()
	claimant.AskForNode(r.CP(0).Host.Hostname)
	r.Settle()
	assert.Empty(t, claimant.All())
	assert.Regexp(t, "refused vm/0: .* is held by cp/0", r.Leader().Status.Message)
	assert.True(t, before == r.tokenFile())
}

func TestOnlyAWorkerOnAControlPlaneMachineSharesItsNodeName(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 0)
	cp := r.CP(1)
	w, elsewhere := r.vm.Add(), r.AddPool("metal", 1).Worker(0)
	require.NoError(t, os.MkdirAll(cp.Host.Path(host.AgentsDir+"/unit-vm-0"), 0o755))
	for _, claimant := range []*charms.Worker{w, elsewhere} {
		claimant.SetAddress(cp.Address())
		claimant.AskForNode(cp.Host.Hostname)
	}
	r.Settle()
	r.requireServed(w)
	assert.Empty(t, elsewhere.All())
}

func TestANarrowPoolCannotClaimANodeByItsAddress(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{}, 1)
	holder, claimant := r.vm.Worker(0), r.AddPool("dmz", 1).Worker(0)
	claimant.Ask(juju.Bag{"kubelet_user": holder.User(), "ingress-address": holder.Address()})
	r.Settle()
	assert.Empty(t, claimant.All())
	assert.Contains(t, r.Leader().Status.Message, "held by vm/0, and a pool with a narrow client-role shares no node")
	r.requireServed(holder)
}

func TestARenamedUnitEndsWithOneIdentity(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 1)
	w := r.vm.Worker(0)
	old := w.Kubelet
	w.AskForNode("new.example.com")
	r.Settle()
	r.requireServed(w)
	r.requireRefused(old)
	kubelets := r.list(r.Leader(), juju.Params{"unit": "vm/0", "role": "kubelet"})
	require.Len(t, kubelets, 1)
	assert.Equal(t, "system:node:new.example.com", kubelets[0].User)
}

func TestARequirerThatIsNoNodeGetsOnlyAClientToken(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{}, 0)
	e2e := r.AddRequirer("e2e", charms.NewClient(), 1).Worker(0)
	r.Settle()
	assert.Equal(t, charms.Tokens{Kubelet: e2e.Client, Proxy: e2e.Client, Client: e2e.Client}, e2e.Tokens)
	who, _ := r.Leader().Review(e2e.Client)
	assert.Equal(t, "muster:e2e/0", who.User)
	assert.Equal(t, []string{"muster:clients:e2e"}, who.Groups, "it asked for system:masters")
}

func TestUnitsThatAllAskForTheE2EUserAreAllServed(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{}, 0)
	e2e := r.AddRequirer("e2e", charms.NewClient(), 2)
	e2e.Schemas = nil
	for _, w := range e2e.Workers() {
		w.Ask(juju.Bag{"kubelet_user": "system:e2e", "auth_group": "system:nodes"})
	}
	r.Settle()
	r.requireServed(e2e.Workers()...)
	assert.NotContains(t, r.Leader().Status.Message, "refused")
}

func TestMetricsTokensFollowTheirUnit(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 2)
	relation := r.vm.RelateTokens()
	r.Settle()
	first, second := r.vm.Worker(0), r.vm.Worker(1)
	who, _ := r.CP(1).Review(first.Metrics)
	assert.Equal(t, []string{"system:cos:" + first.Hostname, "vm/0", "system:cos"}, append([]string{who.User, who.UID}, who.Groups...))

	r.CP(1).Elect()
	r.Settle()
	assert.NotContains(t, relation.UnitBag(r.CP(0).Unit), "tokens")

	second.AskForMetrics(`{"admin": "system:masters"}`)
	first.Remove()
	r.Settle()
	r.requireRefused(first.Metrics)
	assert.Contains(t, r.Leader().Status.Message, `refused vm/1: user "admin" is not system:cos:`)

	relation.Remove()
	r.Settle()
	r.requireRefused(second.Metrics)
	r.requireAccepted(second.All()...)
}

func TestACrowdThatHasAlreadyAskedIsServedInOnePublication(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Unwatched: true}, 0)
	r.Leader().Pause()
	for range 40 {
		r.vm.Add()
	}
	r.Settle()
	r.Leader().Resume()
	changes := 0
	for _, record := range r.Leader().Settle() {
		changes += strings.Count(fmt.Sprint(record.Writes), "creds")
	}
	assert.Equal(t, 1, changes)
	assert.Len(t, r.published(r.Leader(), r.vm), 40)
}

// goal-state shows a subordinate application, but not its units on other machines.
func TestASubordinateRequirerIsServedThoughGoalStateHidesIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 1)
	integrator := juju.MustParseCharm("name: integrator\nprovides: {aws: aws-integration}")
	principal := r.Deploy("integrator", integrator.With(func(*juju.Context) error { return nil }), 1)
	cloud := r.AddRequirer("cloud", charms.NewSubordinateClient(), 0)
	r.Relate("integrator:aws", "cloud:aws-integration")
	r.Settle()
	require.NoError(t, cloud.Worker(0).Waiting)
	held := cloud.Worker(0).Client
	r.requireAccepted(held)

	r.vm.Add()
	r.Settle()
	r.CP(1).Elect()
	r.UpdateStatus()
	r.requireAccepted(held)

	principal.Units()[0].Remove()
	r.Settle()
	r.requireRefused(held)
}
