package e2e_test

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/tests/apiserver"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

const (
	secretsOfDefault = "/api/v1/namespaces/default/secrets"
	secretsInEtcd    = "/registry/secrets/default/"
	// A Secret's data is "password" in etcd, and passwordInAPI in the API.
	passwordInAPI = "cGFzc3dvcmQ="
)

func createPassword(c *cluster.Cluster, name string) {
	c.MustAdmin(http.MethodPost, secretsOfDefault, `{"metadata": {"name": "`+name+`"}, "immutable": true, "data": {"a": "`+passwordInAPI+`"}}`, nil)
}

func storedSecret(t *testing.T, c *cluster.Cluster, name string) []byte {
	t.Helper()
	value, err := c.RealEtcd().Get(t.Context(), secretsInEtcd+name)
	require.NoError(t, err)
	return value
}

func requireReadsPassword(t *testing.T, cp *cluster.ControlPlane, name string) {
	t.Helper()
	status, body := cp.Do(cp.AdminToken(), http.MethodGet, secretsOfDefault+"/"+name, "")
	require.Equal(t, http.StatusOK, status, "%s on %s: %s", name, cp, body)
	require.Contains(t, string(body), passwordInAPI)
}

func TestSecretsAreEncryptedRotatedAndDecryptedInEtcd(t *testing.T) {
	runFirst(t)
	c := cluster.Start(t, quick(cluster.Options{
		Name: "kubernetes-control-plane", Units: 2, Unwatched: true, Config: map[string]string{"encrypt-secrets": "false"},
	}))
	createPassword(c, "old")
	require.Contains(t, string(storedSecret(t, c, "old")), "password")
	// After each hook, what any server writes is read by every other.
	written := 0
	c.AfterHook(func(r *juju.Record) {
		if starts := c.CP(0).Machine.Starts("kube-apiserver") + c.CP(1).Machine.Starts("kube-apiserver"); starts != written {
			written = starts
			for _, writer := range c.ControlPlanes() {
				name := "of-" + strings.ReplaceAll(writer.Name, "/", "-")
				writer.Do(writer.AdminToken(), http.MethodDelete, secretsOfDefault+"/"+name, "")
				writer.Do(writer.AdminToken(), http.MethodPost, secretsOfDefault, `{"metadata": {"name": "`+name+`"}, "data": {"a": "`+passwordInAPI+`"}}`)
				requireReadsPassword(t, c.CP(1-writer.Number), name)
				requireReadsPassword(t, writer, "old")
			}
		}
	})
	finish := func() {
		c.Eventually("the Secrets have moved", func() bool {
			return !strings.Contains(c.Leader().Status.Message, "crypting") &&
				!strings.Contains(c.MustRun("list-keys", juju.Params{"format": "json"})["keys"], "waiting-for")
		})
		c.WaitActive()
	}
	keyOf := func(value []byte) string {
		require.NotContains(t, string(value), "password")
		rest, encrypted := strings.CutPrefix(string(value), "k8s:enc:secretbox:v1:muster-")
		require.True(t, encrypted)
		id, _, _ := strings.Cut(rest, ":")
		return id
	}

	p := newOperator(t, c).open(t, "encrypt-secrets.md", "juju")
	p.next("encrypt-secrets=true")
	finish()
	snapshot := storedSecret(t, c, "old")
	assert.Contains(t, c.MustRun("list-keys", nil)["keys"], keyOf(snapshot))

	assert.Contains(t, p.next("rotate-keys"), "ledger.json")
	finish()
	assert.Regexp(t, `encryption +`+keyOf(snapshot)+` +retired`, p.next("list-keys"))
	createPassword(c, "new")
	assert.NotEqual(t, keyOf(snapshot), keyOf(storedSecret(t, c, "old")))
	assert.Equal(t, keyOf(storedSecret(t, c, "new")), keyOf(storedSecret(t, c, "old")))
	later := storedSecret(t, c, "new")

	t.Run("ledger.json reads backups from before and after the rotation", func(t *testing.T) {
		config, err := runOnUnit(c.CP(1), "muster etcd-keys", string(c.CP(1).ReadFile(host.StateDir+"/ledger.json")))
		require.NoError(t, err)
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(dir+"/keys.yaml", []byte(config), 0o600))
		reader, err := apiserver.Start(t.Context(), apiserver.Config{Dir: dir, Flags: []string{"--encryption-provider-config=" + dir + "/keys.yaml"}})
		require.NoError(t, err)
		defer reader.Stop()
		for name, value := range map[string][]byte{"old": snapshot, "new": later} {
			require.NoError(t, reader.Etcd().Put(t.Context(), secretsInEtcd+name, value))
			_, body, err := reader.Do(t.Context(), reader.AdminToken, http.MethodGet, secretsOfDefault+"/"+name, "")
			require.NoError(t, err)
			assert.Contains(t, string(body), passwordInAPI)
		}
	})

	p.next("encrypt-secrets=false")
	finish()
	for _, cp := range c.ControlPlanes() {
		assert.NotContains(t, strings.Join(cp.Machine.Command("kube-apiserver"), " "), "encryption-provider-config")
	}
	for _, name := range []string{"old", "new"} {
		assert.Contains(t, string(storedSecret(t, c, name)), "password")
	}
}
