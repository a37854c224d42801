//go:build realjuju

package realjuju

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/token"
)

// TestCluster's cases share one cluster. Each can run alone, and leaves the
// cluster fit for the others. No other test runs beside them, to disturb WallTimes.
func TestCluster(t *testing.T) {
	m, fresh := newModel(t, stage(t), "cluster")
	m.watchLog()
	if fresh {
		writeLightTarball(t, m.dir)
		deploy(m)
	}
	c := connect(m)
	for _, test := range []struct {
		name string
		run  func(*testing.T, cluster)
	}{
		{"Deployed", deployed},
		{"SameUnitNumbers", sameUnitNumbers},
		{"Kubelet", kubelet},
		{"JoinedNode", joinedNode},
		{"Rotate", rotate},
		{"Revoke", revoke},
		{"UserCreate", userCreate},
		{"SecretDelivery", secretDelivery},
		{"RemoveUnitAndRelation", removeUnitAndRelation},
		{"WallTimes", wallTimes},
		{"CrossModel", crossModel},
		{"Reboot", reboot},
		{"ThreeUnitsAndLeaderRemoval", threeUnits},
		{"Keys", everyKey},
	} {
		if !t.Run(test.name, func(t *testing.T) { test.run(t, c.in(t)) }) {
			t.Fatal("the later cases cannot run on a cluster that a case has left unfinished")
		}
	}
}

func deployed(t *testing.T, c cluster) {
	leader := c.leader()
	assert.Equal(t, []string{"6443/tcp"}, c.units(controlPlane)[leader].Ports)
	assert.Equal(t, "running", c.exec(leader, "systemctl is-system-running || systemctl --failed"))
	assert.Equal(t, "600", c.exec(leader, "muster check >&2 && stat -c %a /root/cdk/known_tokens.csv"))
	c.follow("docs/how-to/deploy.md", "juju run kubernetes-control-plane/leader list-identities")
	admin, err := c.whoIs(c.servers()[0], c.admin)
	require.NoError(t, err)
	assert.Contains(t, admin.Groups, "system:masters")
}

func sameUnitNumbers(t *testing.T, c cluster) {
	server := c.servers()[0]
	for _, application := range []string{workers, vmWorkers} {
		unit := application + "/0"
		h := c.heldBy(unit)
		assert.Equal(t, []string{"https://" + server + ":6443"}, h.Endpoints)
		listed := map[string]string{}
		for _, i := range c.identities("unit=" + unit) {
			listed[i.User] = i.State
		}
		assert.Len(t, listed, 3)
		for name, bearer := range map[string]token.Value{
			"system:node:" + application + "-0": h.Kubelet, "system:kube-proxy": h.Proxy, "muster:" + unit: h.Client,
		} {
			who, err := c.whoIs(server, bearer)
			require.NoError(t, err)
			assert.Equal(t, name, who.Username)
			assert.Equal(t, unit, who.UID)
			assert.NotContains(t, who.Groups, "system:masters")
			assert.Equal(t, "active", listed[name])
		}
	}
}

func rotate(t *testing.T, c cluster) {
	starts, bystander := c.starts(), c.heldBy(workers+"/0")
	c.rotate(c.model, vmWorkers+"/0", vmWorkers+"/0")
	assert.Equal(t, bystander.tokens(), c.heldBy(workers+"/0").tokens())
	assert.Equal(t, starts, c.starts())
}

func revoke(t *testing.T, c cluster) {
	const unit = workers + "/0"
	starts, old, bystander := c.starts(), c.heldBy(unit), c.heldBy(vmWorkers+"/0")
	c.requireAccepted(old.tokens()...)
	assert.Equal(t, "3", c.act("revoke-tokens", "unit="+unit, "reason=lost disk").result("count"))
	c.awaitRefused(old.tokens()...)
	c.requireAccepted(append(c.awaitTokens(unit, old).tokens(), bystander.tokens()...)...)
	assert.Equal(t, starts, c.starts())
}

func userCreate(t *testing.T, c cluster) {
	fetch := c.act("user-create", "name=ann", "groups=support", "ttl=1d").result("kubeconfig")
	c.settle()
	c.shell(fetch)
	bearer := token.Value(anyToken.FindString(contents(t, filepath.Join(c.dir, "ann-kubeconfig"))))
	who, err := c.whoIs(c.servers()[0], bearer)
	require.NoError(t, err)
	assert.Equal(t, "ann", who.Username)
	assert.Contains(t, who.Groups, "support")

	c.act("user-delete", "name=ann")
	c.awaitRefused(bearer)
}

func secretDelivery(t *testing.T, c cluster) {
	const unit = workers + "/0"
	sibling := c.addUnit(workers, peerMachine)
	siblings := c.awaitTokens(sibling, held{}).Secret
	require.Contains(t, c.juju("secrets"), path.Base(siblings))
	c.settle()
	h := c.heldBy(unit)
	require.NotEmpty(t, h.Secret)
	assert.Empty(t, c.heldBy(vmWorkers+"/0").Secret)
	assert.False(t, anyToken.MatchString(c.juju("show-unit", unit)), "a reader of the model sees a token")
	assert.Contains(t, c.exec(sibling, "! secret-get "+h.Secret+" 2>&1"), "permission denied")

	c.rotate(c.model, unit, unit)
	c.juju("remove-unit", "--no-prompt", sibling)
	c.await("the departed unit's secret to go", func() error {
		return unless(!strings.Contains(c.juju("secrets"), path.Base(siblings)), "%s remains", siblings)
	})

	c.juju("config", controlPlane, "token-delivery=databag")
	c.await("tokens in the databag", func() error { return unless(c.heldBy(unit).Secret == "", "%s still reads a secret", unit) })
	c.requireAccepted(c.heldBy(unit).tokens()...)
	c.juju("config", controlPlane, "--reset", "token-delivery")
	c.settle()
}

func removeUnitAndRelation(t *testing.T, c cluster) {
	starts, bystander, related := c.starts(), c.heldBy(workers+"/0"), c.heldBy(vmWorkers+"/0")
	unit := c.addUnit(vmWorkers, peerMachine)
	leaver := c.awaitTokens(unit, held{})
	c.requireAccepted(leaver.tokens()...)
	c.juju("remove-unit", "--no-prompt", unit)
	c.awaitRefused(leaver.tokens()...)
	c.requireAccepted(related.tokens()...)

	c.juju("remove-relation", controlPlane, vmWorkers)
	c.awaitRefused(related.tokens()...)
	for _, i := range c.identities() {
		assert.NotContains(t, i.Holder, vmWorkers)
	}

	c.await("the relation to go", func() error { _, err := c.try("integrate", controlPlane, vmWorkers); return err })
	c.requireAccepted(append(c.awaitTokens(vmWorkers+"/0", related).tokens(), bystander.tokens()...)...)
	require.NoError(t, c.refused(related.tokens()...))
	assert.Equal(t, starts, c.starts())
}

func reboot(t *testing.T, c cluster) {
	c.settle()
	leader, server, h := c.leader(), c.servers()[0], c.heldBy(workers+"/0")
	starts := c.starts()
	c.exec(leader, "systemd-run --on-active=5 systemctl reboot")
	c.await("the machine to go down", func() error {
		_, err := c.whoIs(server, h.Kubelet)
		return unless(err != nil, "the API server answers")
	})
	c.await("the API server to come back", func() error { _, err := c.whoIs(server, h.Kubelet); return err })
	require.NotEqual(t, starts, c.starts())
	c.settle()
	assert.Equal(t, h.tokens(), c.heldBy(workers+"/0").tokens())
	c.rotate(c.model, workers+"/0", workers+"/0")
}

func threeUnits(t *testing.T, c cluster) {
	first, a, b := c.leader(), c.heldBy(workers+"/0"), c.heldBy(vmWorkers+"/0")
	for len(c.units(controlPlane)) < 3 {
		c.addUnit(controlPlane, c.addMachine())
	}
	c.settle()
	c.requireAccepted(slices.Concat(a.tokens(), b.tokens())...)
	assert.Len(t, c.heldBy(workers+"/0").Endpoints, 3)
	var sums []string
	for _, sum := range c.tasks("exec", "--application", controlPlane, "--", "sha256sum /root/cdk/known_tokens.csv") {
		sums = append(sums, sum.result("stdout"))
	}
	assert.Equal(t, slices.Repeat(sums[:1], 3), sums)

	admin := token.Value(anyToken.FindString(c.exec(first, "cat /root/.kube/config")))
	c.requireAccepted(admin)
	c.juju("remove-unit", "--no-prompt", first)
	c.await("the leader to go", func() error { return unless(len(c.units(controlPlane)) == 2, "%s remains", first) })
	require.NotEqual(t, first, c.leader())
	c.settle()
	c.awaitRefused(admin)
	c.requireAccepted(slices.Concat(a.tokens(), b.tokens())...)
	assert.Len(t, c.rotate(c.model, workers+"/0", workers+"/0").Endpoints, 2)
}

func TestRefreshFromTheRelease(t *testing.T) {
	t.Parallel()
	m, _ := newModel(t, stage(t), "refresh")
	m.watchLog()
	charm := filepath.Join(m.dir, charmPath)
	current := contents(t, charm)
	require.NoError(t, os.WriteFile(charm, []byte(contents(t, releasedCharm)), 0o644))
	writeTarball(t, m.dir)
	deploy(m, "--overlay=released.yaml")
	c := connect(m)
	a, revoked := c.heldBy(workers+"/0"), c.heldBy(vmWorkers+"/0")
	c.act("revoke-tokens", "unit="+vmWorkers+"/0")
	b := c.awaitTokens(vmWorkers+"/0", revoked)
	c.settle()
	c.requireAccepted(a.tokens()...)
	release := c.exec(c.leader(), "sha256sum <$(command -v muster)")

	const kubeletRun = "systemctl show --property=InvocationID --value kubelet.service"
	kubelet := c.exec(controlPlane+"/0", kubeletRun)
	refusal := c.keepCalling(slices.Concat(a.tokens(), b.tokens()))

	require.NoError(t, os.WriteFile(charm, []byte(current), 0o644))
	c.follow("docs/how-to/upgrade.md", "juju refresh")
	c.await("the new program", func() error {
		return unless(c.exec(controlPlane+"/0", "sha256sum <$(command -v muster)") != release, "the released one is installed")
	})
	c.settle()
	assert.Equal(t, b.tokens(), c.heldBy(vmWorkers+"/0").tokens())
	c.requireAccepted(append(b.tokens(), c.admin)...)
	// A worker that can read a secret moves to one, and leaves behind what was in the databag.
	moved := c.awaitTokens(workers+"/0", a)
	assert.NotEmpty(t, moved.Secret)
	assert.NoError(t, refusal())
	assert.Equal(t, kubelet, c.exec(controlPlane+"/0", kubeletRun), "the kubelet restarted")
	c.requireAccepted(moved.tokens()...)
	c.endOverlap(a)
	require.NoError(t, c.refused(revoked.tokens()...))
	c.rotate(c.model, vmWorkers+"/0", vmWorkers+"/0")
}
