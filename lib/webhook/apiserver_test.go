package webhook_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/tokenfile"
	"github.com/muster-charm/muster/tests/apiserver"
)

// cluster is a real kube-apiserver.
type cluster struct {
	t *testing.T
	*apiserver.Server
}

func startCluster(t *testing.T, flags ...string) cluster {
	server, err := apiserver.Start(t.Context(), apiserver.Config{Dir: t.TempDir(), Flags: flags})
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	return cluster{t, server}
}

// webhookFlags point an API server at the daemon, as the reference page does.
func (d *daemon) webhookFlags(version string) []string {
	path := filepath.Join(d.t.TempDir(), "webhook.yaml")
	d.write(path, fmt.Appendf(nil, `
apiVersion: v1
kind: Config
clusters:
  - name: muster
    cluster: {server: "%s/authenticate", certificate-authority: %q}
contexts:
  - name: muster
    context: {cluster: muster}
current-context: muster
`, d.url, d.config.CertFile))
	return []string{
		"--authentication-token-webhook-config-file=" + path,
		"--authentication-token-webhook-cache-ttl=0s",
		"--authentication-token-webhook-version=" + version,
	}
}

// whoAmI returns the user that the API server takes tok for, or none.
func (c cluster) whoAmI(tok token.Value) user {
	code, body, err := c.Do(c.t.Context(), tok.Reveal(), http.MethodPost, "/apis/authentication.k8s.io/v1/selfsubjectreviews",
		`{"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}`)
	require.NoError(c.t, err)
	if code == http.StatusUnauthorized {
		return user{}
	}
	require.Equal(c.t, http.StatusCreated, code, "%s", body)
	var answer struct{ Status struct{ UserInfo user } }
	require.NoError(c.t, json.Unmarshal(body, &answer))
	return answer.Status.UserInfo
}

// validFor reports whether a service with that audience would accept tok.
func (c cluster) validFor(tok token.Value, audience string) bool {
	code, body, err := c.Do(c.t.Context(), c.AdminToken, http.MethodPost, "/apis/authentication.k8s.io/v1/tokenreviews",
		strings.Replace(reviewOf("v1", tok), `"api"`, `"`+audience+`"`, 1))
	require.NoError(c.t, err)
	require.Equal(c.t, http.StatusCreated, code, "%s", body)
	var answer struct{ Status status }
	require.NoError(c.t, json.Unmarshal(body, &answer))
	return answer.Status.Authenticated
}

func TestOnTheRealAPIServer(t *testing.T) {
	u, node := newUnit(t), kubelet(t, "vm/0", "a")
	u.project(node)
	dir := t.TempDir()
	policy, auditLog := filepath.Join(dir, "policy.yaml"), filepath.Join(dir, "audit.log")
	u.write(policy, []byte("apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata, userGroups: ['system:nodes']}]"))
	d := u.serve()
	c := startCluster(t, append(d.webhookFlags("v1"), "--audit-policy-file="+policy, "--audit-log-path="+auditLog)...)

	t.Run("the token id reaches the audit log", func(t *testing.T) {
		require.Equal(t, node.User, c.whoAmI(node.Token).Username)
		assert.EventuallyWithT(t, func(t *assert.CollectT) {
			log, _ := os.ReadFile(auditLog)
			assert.Contains(t, string(log), `"extra":{"authentication.kubernetes.io/credential-id":["MusterTokenID=`+node.ID+`"]}`)
			assert.NotContains(t, string(log), node.Token.Reveal())
		}, patience, poll)
	})

	t.Run("a token is valid for the API server alone", func(t *testing.T) {
		assert.True(t, c.validFor(node.Token, "https://kubernetes.default.svc"))
		assert.False(t, c.validFor(node.Token, "vault"))
	})

	t.Run("a refusal is not cached, and an acceptance ends", func(t *testing.T) {
		joiner := kubelet(t, "vm/1", "b")
		require.Zero(t, c.whoAmI(joiner.Token))
		u.project(node, joiner)
		require.Equal(t, joiner.User, c.whoAmI(joiner.Token).Username)

		u.project(node)
		revokedAt := time.Now()
		// The API server's default for the webhook's cache is two minutes.
		require.Eventually(t, func() bool { return c.whoAmI(joiner.Token).Username == "" }, patience, 10*poll)
		t.Logf("refused after %s", time.Since(revokedAt))
	})

	t.Run("a hung endpoint holds up no token of the file", func(t *testing.T) {
		// The API server has cached neither.
		joiner, stranger := kubelet(t, "vm/2", "c"), kubelet(t, "vm/3", "d")
		u.project(node, joiner)
		hanging := make(chan context.Context, 1)
		requests := d.forwardTo(func(_ http.ResponseWriter, r *http.Request, _ string) {
			hanging <- r.Context()
			<-r.Context().Done()
		})
		var foreign sync.WaitGroup
		foreign.Go(func() {
			code, _, err := c.Do(t.Context(), "keystone", http.MethodGet, "/version", "")
			assert.NoError(t, err)
			assert.Equal(t, http.StatusUnauthorized, code)
		})
		require.Eventually(t, func() bool { return len(hanging) == 1 }, patience, poll)
		forwarded := <-hanging

		assert.Equal(t, joiner.User, c.whoAmI(joiner.Token).Username)
		assert.NoError(t, forwarded.Err(), "the answer came only once the forwarded review had ended")
		assert.Zero(t, c.whoAmI(stranger.Token))
		foreign.Wait()
		assert.EqualValues(t, 1, requests.Load(), "only the foreign token is forwarded")
	})
}

func TestTheFileGivesTheSameIdentitiesAsTheWebhook(t *testing.T) {
	u := newUnit(t)
	odd, groupless, expiring := adopted(byHand(`zoë "z", o'hara`), "0123456789ab"), byHand("bob"), kubelet(t, "metal/0", "b")
	odd.Groups, groupless.Groups, expiring.Expires = []string{"dev ops", `q"a`, "=1+1"}, nil, epoch.Add(time.Hour)
	rows := []tokenfile.Row{kubelet(t, "vm/0", "a"), expiring, odd, groupless}
	u.project(rows...)

	identities := func(flags ...string) []user {
		c := startCluster(t, flags...)
		defer c.Stop()
		var users []user
		for _, row := range rows {
			got := c.whoAmI(row.Token)
			// kube-apiserver reads an empty groups column as one group with no name.
			got.Groups, got.Extra = slices.DeleteFunc(got.Groups, func(group string) bool { return group == "" }), nil
			users = append(users, got)
		}
		return users
	}
	var want []user
	for _, row := range rows {
		want = append(want, user{Username: row.User, UID: row.UID, Groups: slices.Concat(row.Groups, []string{"system:authenticated"})})
	}
	assert.Equal(t, want, identities("--token-auth-file="+u.TokenFile))
	assert.Equal(t, want, identities(u.serve().webhookFlags("v1beta1")...))
}
