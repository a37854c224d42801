package scenario_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/keys"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

const tokenSecrets = "/api/v1/namespaces/default/secrets"

func signingKeyOf(t *testing.T, cp *cluster.ControlPlane) keys.SigningKey {
	t.Helper()
	key, err := keys.ParseSigningKey(cp.ReadFile(host.ServiceAccountKey))
	require.NoError(t, err)
	return key
}

// legacyToken is what the controller manager would put in a Secret.
func legacyToken(t *testing.T, c *cluster.Cluster, secret string) token.Value {
	t.Helper()
	tok, err := signingKeyOf(t, c.Leader()).Sign(keys.LegacyClaims{
		Subject: "system:serviceaccount:default:ci", Namespace: "default", Secret: secret, Account: "ci", AccountUID: "uid",
	})
	require.NoError(t, err)
	return tok
}

func createTokenSecret(c *cluster.Cluster, name string, tok token.Value, labels string, immutable bool) {
	c.MustAdmin(http.MethodPost, tokenSecrets, fmt.Sprintf(`{
		"metadata": {"name": %q, "labels": {%s}, "annotations": {"kubernetes.io/service-account.name": "ci"}},
		"type": "kubernetes.io/service-account-token", "immutable": %t, "data": {"token": %q}}`,
		name, labels, immutable, base64.StdEncoding.EncodeToString([]byte(tok.Reveal()))), nil)
}

func tokenOfSecret(c *cluster.Cluster, name string) token.Value {
	var secret struct{ Data struct{ Token []byte } }
	c.MustAdmin(http.MethodGet, tokenSecrets+"/"+name, "", &secret)
	return token.Value(secret.Data.Token)
}

func TestOnlyASecretsOwnValidTokenIsReissuedAndKept(t *testing.T) {
	t.Parallel()
	c := startServices(t, cluster.Options{})
	good, disused, unsigned := legacyToken(t, c, "good"), legacyToken(t, c, "disused"), legacyToken(t, c, "unsigned")
	unsigned = unsigned[:len(unsigned)-8] + "AAAAAAAA"
	createTokenSecret(c, "good", good, "", false)
	createTokenSecret(c, "copy", good, "", false)
	createTokenSecret(c, "unsigned", unsigned, "", false)
	createTokenSecret(c, "disused", disused, `"kubernetes.io/legacy-token-invalid-since": "2020-01-01"`, false)
	createTokenSecret(c, "frozen", legacyToken(t, c, "frozen"), "", true)

	c.MustRun("rotate-keys", juju.Params{"key": "service-account"})
	c.Settle()
	c.Advance(3 * day)
	c.UpdateStatus()
	assert.Contains(t, c.Leader().Status.Message, "waits for you to delete Secret default/frozen and make it anew")
	assert.Equal(t, legacyToken(t, c, "good"), tokenOfSecret(c, "good"))
	assert.NotEqual(t, good, tokenOfSecret(c, "good"))
	assert.Equal(t, good, tokenOfSecret(c, "copy"))
	assert.Equal(t, unsigned, tokenOfSecret(c, "unsigned"))
	assert.True(t, c.Accepts(good))
	assert.True(t, c.Refuses(disused) && c.Refuses(unsigned))

	// An emergency waits for no Secret, and keeps no old token.
	second := tokenOfSecret(c, "good")
	c.MustRun("rotate-keys", juju.Params{"key": "service-account", "now": true})
	c.Settle()
	states, _ := keyStates(c.Leader(), "service-account")
	assert.Equal(t, []string{"active"}, states)
	assert.Equal(t, legacyToken(t, c, "good"), tokenOfSecret(c, "good"))
	assert.True(t, c.Refuses(good) && c.Refuses(second))
	assert.Contains(t, c.Leader().Status.Message, "cannot reissue the token in Secret default/frozen")

	// Nor does it wait for a list of Secrets, which fails if one cannot be decrypted.
	before := keyIDs(t, c.Leader())
	c.Leader().APIFails = "/api/v1/secrets"
	c.MustRun("rotate-keys", juju.Params{"key": "service-account", "now": true})
	c.Settle()
	assert.NotEqual(t, before["service-account"], keyIDs(t, c.Leader())["service-account"])
	assert.Contains(t, c.Leader().Status.Message, "no token Secret is reissued until")
}

func TestARetiredCAThatARestoreOfEtcdBringsBackIsTakenOutAgain(t *testing.T) {
	t.Parallel()
	const path, bundle = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication", "client-ca-file"
	c := startServices(t, cluster.Options{})
	read := func() string {
		var trust struct{ Data map[string]string }
		c.MustAdmin(http.MethodGet, path, "", &trust)
		return trust.Data[bundle]
	}
	write := func(text string) {
		patch, err := json.Marshal(map[string]map[string]string{"data": {bundle: text}})
		require.NoError(t, err)
		c.MustAdmin(http.MethodPatch, path, string(patch), nil)
	}
	before, retired := read(), string(c.Leader().ReadFile(host.StateDir+"/client-ca.crt"))
	defer write(before)
	c.MustRun("rotate-keys", juju.Params{"key": "front-proxy", "now": true})
	c.Settle()

	current, others := string(c.Leader().ReadFile(host.StateDir+"/client-ca.crt")), string(c.CA.Cert)
	write(before + retired + others + current)
	c.UpdateStatus()
	assert.NotContains(t, read(), retired)
	assert.Contains(t, read(), current)
	assert.Contains(t, read(), others)
}
