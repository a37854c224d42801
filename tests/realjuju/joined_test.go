//go:build realjuju

package realjuju

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/token"
)

const spotRule = `
- match: spot
  labels: {node-role.kubernetes.io/spot: "", tier: tin}
  taints: ["spot=true:NoSchedule"]
`

// stranger is a machine of the lab that Juju does not know.
type stranger struct {
	cluster
	address string
}

func (s stranger) try(script string) (string, error) {
	out, err := s.command("ssh", "ubuntu@"+s.address, "sudo sh -ec '"+script+"'")
	return strings.TrimSpace(out), err
}

// run returns the output of a script, which must succeed and hold no apostrophe.
func (s stranger) run(script string) string {
	s.t.Helper()
	out, err := s.try(script)
	require.NoError(s.t, err, out)
	return out
}

func (s stranger) put(path, content string) {
	s.t.Helper()
	local := filepath.Join(s.t.TempDir(), "file")
	require.NoError(s.t, os.WriteFile(local, []byte(content), 0o600))
	s.shell("ssh ubuntu@" + s.address + " sudo install -D /dev/stdin " + path + " <" + local)
}

// bake gives the machine what the image of an autoscaling group has.
func (s stranger) bake() {
	s.put("/usr/local/bin/muster", contents(s.t, source+"/dist/muster"))
	s.put("/root/peer", contents(s.t, built+"/peer"))
	s.run("/root/peer bake; ln -s " + programs(s.t)["kubelet"] + " " + programs(s.t)["kube-proxy"] + " /usr/bin")
	s.put("/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf", "[Service]\nExecStart=\nExecStart=/bin/false\n")
	for _, option := range []string{"kubelet-extra-config", "proxy-extra-config"} {
		s.put("/etc/muster/"+option+".yaml", s.juju("config", controlPlane, option))
	}
}

func (s stranger) reboot() {
	const boot = "systemctl show --property=InvocationID --value ssh.service"
	before := s.run(boot)
	s.run("systemd-run --on-active=1 systemctl reboot")
	s.await("the machine to come back", func() error {
		now, err := s.try(boot)
		return unless(err == nil && now != before, "it has not (%v)", err)
	})
}

func (s stranger) tokens() []token.Value {
	return []token.Value{token.Value(s.run("cat /var/lib/muster/kubelet.token")), token.Value(s.run("cat /var/lib/muster/proxy.token"))}
}

func (s stranger) runs() string {
	return s.run("systemctl is-active --quiet kubelet; systemctl is-active --quiet kube-proxy; systemctl show --property=InvocationID --value kubelet kube-proxy")
}

func joinedNode(t *testing.T, c cluster) {
	if lab == "" {
		t.Skip("only the suite's own controller comes with machines that Juju does not manage: set JUJU_BIN and MONGO_BIN")
	}
	rules, _, _ := strings.Cut(c.juju("config", controlPlane, "pools"), spotRule)
	c.juju("config", controlPlane, "pools="+rules+spotRule)
	invitation := c.act("create-join-token", "pool=spot", "ttl=1d")
	s := stranger{c, c.askLab(http.MethodPost, "/machines")}
	t.Cleanup(func() {
		if t.Failed() {
			log, _ := s.try("tail -n 20 /var/log/cloud-init-output.log; journalctl --no-pager -n 80 -u muster-renew -u kubelet -u kube-proxy")
			t.Log(log)
		}
		c.askLab(http.MethodDelete, "/machines/"+s.address)
	})
	s.bake()
	c.settle()
	starts, server, name := c.starts(), c.servers()[0], s.run("hostname")

	t.Log("The machine boots with the user data, and becomes a Node of the pool.")
	s.put("/var/lib/cloud/seed/nocloud/user-data", invitation.result("cloud-init"))
	s.put("/var/lib/cloud/seed/nocloud/meta-data", "instance-id: "+name)
	s.run("rm /etc/cloud/cloud-init.disabled")
	s.reboot()
	assert.Contains(t, s.run("cloud-init status --wait"), "done")
	n := c.awaitReady(name)
	assert.Subset(t, n.Metadata.Labels, map[string]string{
		"tier": "tin", "node-role.kubernetes.io/spot": "", "node-restriction.kubernetes.io/juju-application": "spot",
	})
	assert.Contains(t, n.Spec.Taints, taint{"spot", "true", "NoSchedule"})
	c.runPod("tin")
	c.await("kube-proxy to have synced", func() error { _, err := s.try("curl --fail --silent http://127.0.0.1:10256/healthz"); return err })

	t.Log("It keeps its tokens across a reboot.")
	first := s.tokens()
	s.reboot()
	c.runPod("tin")
	assert.Equal(t, first, s.tokens())

	t.Log("It renews, with no restart and no failed request.")
	runs, since := s.runs(), s.run("date +%s")
	s.run("muster renew --force")
	second := s.tokens()
	require.NotEqual(t, first, second)
	c.requireAccepted(second...)
	c.awaitRefused(first...)
	c.runPod("tin")
	assert.Equal(t, runs, s.runs())
	assert.NotRegexp(t, "Unauthorized|provide credentials", s.run("journalctl --no-pager --since=@"+since+" -u kubelet -u kube-proxy"))

	t.Log("Its timer joins afresh after a revocation.")
	c.act("revoke-tokens", "node="+name)
	c.awaitRefused(second...)
	c.await("new tokens", func() error { return unless(s.tokens()[0] != second[0], "it has the revoked ones") })
	c.runPod("tin")
	third := s.tokens()
	c.requireAccepted(third...)

	t.Log("Barred, it stays out and says why.")
	c.act("revoke-tokens", "node="+name, "reissue=false")
	c.awaitRefused(third...)
	_, err := s.try("muster renew")
	assert.ErrorContains(t, err, "reissue=false")
	assert.NoError(t, c.refused(s.tokens()...))
	assert.Equal(t, starts, c.starts())

	_, err = c.call(server, c.admin, http.MethodDelete, "/api/v1/nodes/"+name, "")
	require.NoError(t, err)
	c.act("revoke-tokens", "token-id="+invitation.result("token-id"))
	c.juju("config", controlPlane, "pools="+rules)
	c.settle()
}
