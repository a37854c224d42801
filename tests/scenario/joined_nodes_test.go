package scenario_test

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/state"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

// No daemon runs in these scenarios. They give the hooks the copy that one would
// write, and show tokens to its store. tests/e2e has the two together.

func tokenWith(id string) token.Value {
	return token.Value("muster_" + id + "_" + strings.Repeat("s", 43))
}

// member returns a node that joins now.
func (r rig) member(pool, node string, with token.Value) claim.Member {
	id := func() string {
		id, err := token.NewID(rand.Reader)
		require.NoError(r.t, err)
		return id
	}
	generation := r.joinPolicy(r.Leader()).Generation
	pair := claim.Pair{Digests: claim.DigestsOf(tokenWith(id()), tokenWith(id())), Issued: r.Now(), Generation: generation}
	return claim.Member{
		ID: id(), Node: node, Pool: pool, JoinToken: with.ID(), Joined: r.Now(), Generation: generation,
		Addresses: []string{"192.0.2.50"}, Pairs: []claim.Pair{pair},
	}
}

func (r rig) daemonsSee(members ...claim.Member) {
	slices.SortFunc(members, func(a, b claim.Member) int { return strings.Compare(a.Node, b.Node) })
	for _, cp := range r.ControlPlanes() {
		file := state.Record[claim.Copy]{Path: host.JoinedDir + "/" + claim.CopyFile}
		require.NoError(r.t, file.Save(cp.Host, claim.Copy{Synced: r.Now(), Members: members}))
		cp.RestartWebhook()
	}
}

// ends reports whether a unit refuses both tokens of a member that its daemon has seen.
func (rig) ends(cp *cluster.ControlPlane, m claim.Member) bool {
	return !cp.Accepts(tokenWith(m.Newest().Kubelet.ID)) && !cp.Accepts(tokenWith(m.Newest().Proxy.ID))
}

func TestJoinedNodesAreShownBesideTheUnits(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Mode: cluster.Full}, 1)
	tok := r.invite(juju.Params{"pool": "web", "max-nodes": 9})
	assert.Contains(t, r.Leader().Run("prune-nodes", nil).Failure, "cannot tell which nodes have joined")
	early := r.Now().UTC().Format(time.RFC3339)
	r.Advance(time.Minute)
	a, b := r.member("web", "web-a", tok), r.member("web", "web-b", tok)
	r.daemonsSee(b, a)
	registerNode(r.Cluster, "web-a", `,"annotations":{"muster.juju.is/unit":"web/web-a"}`)

	setPools(r.Cluster, "[{match: web, labels: {tier: gold}, taints: ['web:NoSchedule'], token-ttl: 2d, free-after: 1h}]")
	node := readNode(r.Cluster, "web-a")
	assert.Equal(t, "gold", node.Labels["tier"])
	assert.Contains(t, taintsOf(node), "web:NoSchedule")
	r.UpdateStatus()
	assert.Equal(t, "Serving 1 worker in 1 application, and 2 joined nodes in 1 pool", r.Leader().Status.Message)
	assert.Equal(t, "0", r.act("prune-nodes", nil)["count"])

	assert.Len(t, r.list(r.Leader(), juju.Params{"application": "web"}), 5)
	entries := r.list(r.Leader(), juju.Params{"node": "web-a"})
	require.Len(t, entries, 2)
	assert.Equal(t, listed{
		Holder: "web/web-a", Application: "web", Role: "kubelet", User: "system:node:web-a", State: "active", Note: "joined with " + tok.ID(),
		Groups: []string{"system:nodes", "muster:nodes:web", "muster:joined"}, TokenID: a.Newest().Kubelet.ID, Issued: r.Now().UTC().Format(time.RFC3339),
	}, entries[0])
	assert.Contains(t, r.MustRun("list-pools", nil)["pools"],
		"web:\n  joined:\n    nodes: 2\n    free-after: 1h\n    join-tokens:\n      - token-id: "+tok.ID()+"\n        max-nodes: 9\n  rules: [1]\n")

	diagnose := func(node string) string { return r.MustRun("diagnose", juju.Params{"node": node})["report"] }
	assert.Contains(t, diagnose("web-a"), "FAILED  Node ready")
	assert.Contains(t, diagnose("web-b"), "FAILED  Node registered")
	assert.Contains(t, diagnose("web-c"), "no machine has claimed it")
	r.Advance(3 * day)
	assert.Contains(t, diagnose("web-a"), "FAILED  tokens in date: its tokens have been overdue")

	w := r.vm.Add()
	w.AskForNode("WEB-B")
	r.Settle()
	assert.Contains(t, r.Leader().Status.Message, "node name WEB-B is held by the joined node web/web-b")
	r.daemonsSee(a)
	r.UpdateStatus()
	r.requireServed(w)
	assert.Equal(t, w.Name, r.joinPolicy(r.Leader()).Units["web-b"])

	assert.Contains(t, r.Leader().Run("prepare-rollback", nil).Failure, "cannot go back with pools of joined nodes")
	assert.Equal(t, "2", r.act("rotate-tokens", juju.Params{"node": "web-a"})["count"])
	assert.True(t, r.joinPolicy(r.Leader()).Roll.Outdates(a))
	r.act("revoke-tokens", juju.Params{"node": "web-a", "reissue": false})
	assert.Contains(t, diagnose("web-a"), "rotate-tokens node=web-a")
	assert.Equal(t, "web-a", r.MustRun("list-identities", nil)["barred"])
	assert.Len(t, r.list(r.Leader(), juju.Params{"node": "web-a", "at": a.Joined.UTC().Format(time.RFC3339)}), 2)
	assert.Empty(t, r.list(r.Leader(), juju.Params{"node": "web-a", "at": early}))
	assert.Equal(t, "web-a", r.act("prune-nodes", nil)["nodes"])
}

func TestARevokedJoinedNodeStaysDead(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Mode: cluster.Full, Units: 2}, 0)
	r.CP(0).Elect()
	r.WaitActive()
	tok := r.invite(juju.Params{"pool": "web"})
	a, b, c, stays := r.member("web", "a", tok), r.member("web", "b", tok), r.member("web", "c", tok), r.member("web", "d", tok)
	r.daemonsSee(a, b, c, stays)
	r.UpdateStatus()
	leader, follower := r.CP(0), r.CP(1)
	require.False(t, r.ends(leader, a) || r.ends(follower, a))

	// On the worst day: no API server, and no free space.
	for _, cp := range r.ControlPlanes() {
		cp.APIDown = true
		cp.FillDisk()
	}
	assert.Equal(t, "web/a", r.MustRun("revoke-tokens", juju.Params{"node": "a"})["units"])
	assert.True(t, r.ends(leader, a), "before any hook")
	r.Settle()
	assert.True(t, r.ends(leader, a) && r.ends(follower, a))
	for _, cp := range r.ControlPlanes() {
		cp.APIDown = false
		cp.FreeDisk()
	}
	r.UpdateStatus()
	assert.Contains(t, string(follower.ReadFile(host.AuditFile)), a.Newest().Kubelet.ID)

	// Juju loses what the action wrote, and the daemon has yet to see the node.
	unseen := r.member("gpu", "e", r.invite(juju.Params{"pool": "gpu"}))
	leader.FailCommit()
	require.Error(t, leader.Run("revoke-tokens", juju.Params{"application": "gpu"}).Err)
	r.UpdateStatus()
	r.daemonsSee(b, c, stays, unseen)
	assert.True(t, r.ends(leader, unseen) && r.ends(follower, unseen))

	// Juju's data is restored, and the leader is a unit that missed the revocation.
	backup := r.Snapshot()
	follower.Pause()
	r.act("revoke-tokens", juju.Params{"node": "b", "reissue": false})
	r.AfterHook(func(*juju.Record) { require.True(t, r.ends(leader, b)) })
	r.Restore(backup)
	follower.Elect()
	follower.Resume()
	r.Settle()
	r.UpdateStatus()
	assert.True(t, r.ends(follower, b))
	assert.True(t, r.joinPolicy(follower).Bars(b))

	// The tombstones pass, and then etcd is restored. c's Node was only deleted.
	r.Advance(time.Hour)
	r.daemonsSee(stays)
	r.UpdateStatus()
	require.Empty(t, r.joinPolicy(leader).Roll.Tombstones)
	r.Advance(time.Hour)
	r.daemonsSee(a, b, c, stays)
	r.UpdateStatus()
	for _, cp := range r.ControlPlanes() {
		assert.Equal(t, []bool{true, true, true, false}, []bool{r.ends(cp, a), r.ends(cp, b), r.ends(cp, c), r.ends(cp, stays)}, cp.Name)
	}
	assert.Empty(t, cluster.Changes(r.UpdateStatus()...))
}

func TestHooksMakeNoMoreCallsForJoinedNodes(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Mode: cluster.Full}, 1)
	tok := r.invite(juju.Params{"pool": "web"})
	calls := func(members ...claim.Member) (counts []int) {
		r.daemonsSee(members...)
		r.UpdateStatus()
		r.UpdateStatus()
		counts = append(counts, len(r.Leader().UpdateStatus().Calls))
		for _, action := range []string{"list-pools", "diagnose"} {
			counts = append(counts, len(r.Leader().Run(action, nil).Calls))
		}
		return counts
	}
	none, one := calls(), r.member("web", "web-0", tok)
	members := make([]claim.Member, claim.MaxMembers)
	for i := range members {
		members[i] = one
		members[i].ID, members[i].Node = fmt.Sprintf("a%011x", i), fmt.Sprintf("web-%d", i)
	}
	assert.Equal(t, none, calls(members...))
	assert.Contains(t, r.Leader().Status.Message, "5000 joined nodes")
}
