package e2e_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

// claimant speaks the protocol of lib/claim by hand, so that it can also break it.
type claimant struct {
	name, address  string
	kubelet, proxy token.Value
}

func newClaimant(name, address string) claimant {
	kubelet, _ := token.Mint(rand.Reader) // It never fails.
	proxy, _ := token.Mint(rand.Reader)
	return claimant{name, address, kubelet, proxy}
}

func (m claimant) spec() claim.Spec {
	return claim.Spec{Addresses: []string{m.address}, Tokens: claim.DigestsOf(m.kubelet, m.proxy)}
}

func encoded(value any) string {
	text, _ := json.Marshal(value) // It is a plain struct.
	return string(text)
}

func causeIn(answer []byte) claim.Cause {
	var status struct{ Message string }
	_ = json.Unmarshal(answer, &status) // Anything else has no cause.
	refusal, _ := claim.ParseRefusal(status.Message)
	return refusal.Cause
}

const joined claim.Cause = "joined"

// join returns joined, or why not. It may be called from any goroutine.
func (m claimant) join(cp *cluster.ControlPlane, joinToken token.Value) claim.Cause {
	last := ""
	for deadline := time.Now().Add(3 * time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if status, _, _ := cp.Try(m.kubelet, http.MethodPatch, claim.Path(m.name), encoded(claim.Patch{Spec: m.spec()})); status == http.StatusOK {
			return joined
		}
		status, answer, err := cp.Try(joinToken, http.MethodPost, claim.Collection, encoded(claim.New(m.name, m.spec())))
		if cause := causeIn(answer); cause != "" {
			return cause
		}
		last = fmt.Sprint(status, string(answer), err)
	}
	return claim.Cause(last)
}

func TestDaemonsAdmitAndEndJoinedNodesBetweenHooks(t *testing.T) {
	runInTurn(t)
	c := cluster.Start(t, quick(cluster.Options{Controllers: true, Unwatched: true, Config: map[string]string{
		"pools": "- {match: spot, labels: {node-role.kubernetes.io/spot: ''}, taints: ['spot=yes:NoSchedule']}",
	}}))
	invite := func(params juju.Params) token.Value {
		return token.Value(c.MustRun("create-join-token", params)["token"])
	}
	spot, few := invite(juju.Params{"pool": "spot"}), invite(juju.Params{"pool": "few", "max-nodes": 3, "name-pattern": "few-*"})
	leaked, batch := invite(juju.Params{"pool": "spot"}), invite(juju.Params{"pool": "batch"})
	c.Settle()
	c.AddControlPlane()
	c.WaitActive()
	units := c.ControlPlanes()
	first, second := units[0], units[1]
	restarts := func() []map[string]int {
		return []map[string]int{first.Machine.AllStarts(), second.Machine.AllStarts()}
	}
	started := restarts()

	// The API server remembers an acceptance for ten seconds.
	everywhere := func(want bool, what string, tokens ...token.Value) {
		for _, cp := range units {
			for _, tok := range tokens {
				c.Eventually(what+" on "+cp.Name, func() bool { _, ok := cp.Review(tok); return ok == want })
			}
		}
	}
	answer := func(tok token.Value, want int, method, path, body string) (answer []byte) {
		c.Eventually(method+" "+path+" is answered", func() bool {
			var status int
			status, answer = first.Do(tok, method, path, body)
			require.True(t, status == want || status >= http.StatusInternalServerError, "%s %s: %d: %s", method, path, status, answer)
			return status == want
		})
		return answer
	}
	stored := func(name string) (found claim.Claim) {
		c.MustAdmin(http.MethodGet, claim.Path(name), "", &found)
		return found
	}
	register := func(m claimant, port string) (node kube.Node) {
		require.NoError(t, json.Unmarshal(answer(m.kubelet, http.StatusCreated, http.MethodPost, "/api/v1/nodes", fmt.Sprintf(
			`{"metadata":{"name":%q},"status":{"addresses":[{"type":"InternalIP","address":%q}],"daemonEndpoints":{"kubeletEndpoint":{"Port":%s}}}}`,
			m.name, m.address, port)), &node))
		return node
	}

	kubelet := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "a line of log") }))
	defer kubelet.Close()
	address, port, err := net.SplitHostPort(kubelet.Listener.Addr().String())
	require.NoError(t, err)
	member, leaver := newClaimant("spot-a", address), newClaimant("spot-b", "192.0.2.200")
	require.Equal(t, joined, member.join(first, spot))
	require.Equal(t, joined, leaver.join(second, spot))
	everywhere(true, "the members are known", member.kubelet, member.proxy, leaver.kubelet)

	t.Log("A Node registers with its pool's labels and taints, and only its own address.")
	node := register(member, port)
	register(leaver, "10250")
	assert.Contains(t, node.Labels, "node-role.kubernetes.io/spot")
	assert.Contains(t, encoded(node.Spec.Taints), `"spot"`)
	assert.Equal(t, claim.NotOwnAddress, causeIn(answer(member.kubelet, http.StatusForbidden, http.MethodPatch, "/api/v1/nodes/spot-a/status",
		`{"status":{"addresses":[{"type":"InternalIP","address":"192.0.2.200"}]}}`)))

	t.Log("Machines that race through both API servers break no limit.")
	race := func(joinToken token.Value, nth func(i int) claimant) map[claim.Cause]int {
		outcomes, racing := make([]claim.Cause, 8), sync.WaitGroup{}
		for i := range outcomes {
			racing.Go(func() { outcomes[i] = nth(i).join(units[i%2], joinToken) })
		}
		racing.Wait()
		counts := map[claim.Cause]int{}
		for _, outcome := range outcomes {
			counts[outcome]++
		}
		return counts
	}
	assert.Equal(t, map[claim.Cause]int{joined: 3, claim.PoolFull: 5},
		race(few, func(i int) claimant { return newClaimant(fmt.Sprint("few-", i), fmt.Sprint("198.51.100.", i+1)) }))
	assert.Equal(t, map[claim.Cause]int{joined: 1, claim.NameTaken: 7},
		race(spot, func(i int) claimant { return newClaimant("spot-c", fmt.Sprint("198.51.100.", i+20)) }))
	assert.Equal(t, map[claim.Cause]int{joined: 1, claim.AddressTaken: 7},
		race(spot, func(i int) claimant { return newClaimant(fmt.Sprint("twin-", i), "198.51.100.40") }))

	t.Log("Each refusal has its cause, and is counted.")
	assert.Equal(t, claim.NameTaken, newClaimant(strings.ToLower(second.Hostname), "198.51.100.50").join(first, spot))
	assert.Equal(t, claim.NamePattern, newClaimant("other", "198.51.100.50").join(first, few))
	assert.Equal(t, claim.NotHolder, causeIn(answer(leaver.kubelet, http.StatusForbidden, http.MethodPatch, claim.Path(member.name), encoded(claim.Patch{Spec: leaver.spec()}))))
	assert.Equal(t, claim.Malformed, causeIn(answer(member.kubelet, http.StatusForbidden, http.MethodPatch, claim.Path(member.name), `{"metadata":{"finalizers":["a.b/c"]}}`)))
	for _, path := range []string{claim.Collection, claim.Path(member.name), "/api/v1/nodes"} {
		answer(spot, http.StatusForbidden, http.MethodGet, path, "")
	}
	scrape, err := http.Get("http://" + host.LocalAddress(first.Host.Ports.Metrics) + "/metrics")
	require.NoError(t, err)
	defer scrape.Body.Close()
	metrics, err := io.ReadAll(scrape.Body)
	require.NoError(t, err)
	for _, cause := range []claim.Cause{claim.PoolFull, claim.NameTaken, claim.AddressTaken, claim.NamePattern, claim.NotHolder, claim.NotOwnAddress} {
		assert.Regexp(t, regexp.QuoteMeta(`muster_join_refusals_total{cause="`+string(cause)+`"} `)+"[1-9]", string(metrics))
	}

	t.Log("A serving certificate has only the node's own addresses, and the API server trusts it.")
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	askToServe := func(name, address string) (status struct {
		Certificate []byte
		Conditions  []struct{ Type, Message string }
	}) {
		const requests = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
		der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{
			Subject:  pkix.Name{CommonName: "system:node:spot-a", Organization: []string{"system:nodes"}},
			DNSNames: []string{"spot-a"}, IPAddresses: []net.IP{net.ParseIP(address)},
		}, key)
		require.NoError(t, err)
		answer(member.kubelet, http.StatusCreated, http.MethodPost, requests, fmt.Sprintf(
			`{"metadata":{"name":%q},"spec":{"signerName":"kubernetes.io/kubelet-serving","usages":["digital signature","server auth"],"request":%s}}`,
			name, encoded(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}))))
		c.Eventually("the request is answered", func() bool {
			c.MustAdmin(http.MethodGet, requests+"/"+name, "", &struct{ Status any }{&status})
			return len(status.Certificate) > 0 || strings.Contains(encoded(status.Conditions), "Denied")
		})
		return status
	}
	denied := askToServe("others", leaver.address)
	assert.Empty(t, denied.Certificate)
	assert.Contains(t, encoded(denied.Conditions), "is not an address of node spot-a")
	issued, _ := pem.Decode(askToServe("own", address).Certificate)
	require.NotNil(t, issued)
	kubelet.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{issued.Bytes}, PrivateKey: key}}}
	kubelet.StartTLS()
	const pods = "/api/v1/namespaces/default/pods"
	c.Eventually("a pod can be made", func() bool {
		status, _ := c.Admin(http.MethodPost, pods, `{"metadata":{"name":"p"},"spec":{"nodeName":"spot-a","tolerations":[{"operator":"Exists"}],"containers":[{"name":"c","image":"i"}]}}`)
		return status == http.StatusCreated
	})
	for _, cp := range units {
		_, log := cp.Do(cp.AdminToken(), http.MethodGet, pods+"/p/log", "")
		assert.Equal(t, "a line of log", string(log), cp.Name)
	}

	t.Log("A check-in stores nothing. A renewal overlaps, and restored data does not undo it.")
	checkIn := func(bearer, next claimant) {
		answer(bearer.kubelet, http.StatusOK, http.MethodPatch, claim.Path(next.name), encoded(claim.Patch{Spec: next.spec()}))
	}
	backup, leaversBackup := stored(member.name), stored(leaver.name)
	checkIn(member, member)
	assert.Equal(t, backup, stored(member.name))
	renewed := newClaimant(member.name, member.address)
	checkIn(member, renewed)
	everywhere(true, "both pairs work", renewed.kubelet, renewed.proxy, member.kubelet)
	checkIn(renewed, renewed)
	current := stored(member.name)
	require.False(t, current.Status.Pairs[0].Ends.IsZero())
	backup.Meta = current.Meta
	c.MustAdmin(http.MethodPut, claim.Path(member.name), encoded(backup), nil)
	c.Eventually("the claim is put back", func() bool { return assert.ObjectsAreEqual(current.Status.Member, stored(member.name).Status.Member) })

	t.Log("A revocation by node, by pool or by join token takes hold in time on each unit.")
	worker, intruder := newClaimant("batch-a", "192.0.2.201"), newClaimant("spot-d", "192.0.2.202")
	require.Equal(t, joined, worker.join(first, batch))
	require.Equal(t, joined, intruder.join(second, leaked))
	awaitCopied := func(members ...claimant) {
		for _, cp := range units {
			c.Eventually("the copy is on disk on "+cp.Name, func() bool {
				cp.RestartWebhook()
				return !slices.ContainsFunc(members, func(m claimant) bool { return !cp.Accepts(m.kubelet) })
			})
		}
	}
	awaitCopied(renewed, worker, intruder)
	snapshot := filepath.Join(t.TempDir(), "snapshot.db")
	require.NoError(t, c.RealEtcd().Save(t.Context(), snapshot))
	var timers sync.WaitGroup
	defer timers.Wait()
	dead := []token.Value{leaver.kubelet, leaver.proxy, member.kubelet}
	revoke := func(params juju.Params, tokens ...token.Value) {
		everywhere(true, "the tokens work", tokens...)
		// A daemon may be ahead of its unit's hook, as it sees the claim deleted.
		timeRefusals(t, c, &timers, tokens, func() { c.MustRun("revoke-tokens", params) })
		dead = append(dead, tokens...)
	}
	revoke(juju.Params{"node": member.name}, renewed.kubelet, renewed.proxy)
	revoke(juju.Params{"application": "batch"}, worker.kubelet, worker.proxy, batch)
	revoke(juju.Params{"joined-with": leaked.ID()}, intruder.kubelet, intruder.proxy, leaked)

	t.Log("Neither a deleted Node nor a revoked one comes back with its claim.")
	require.True(t, first.Accepts(leaver.kubelet), "no revocation named it")
	c.MustAdmin(http.MethodDelete, "/api/v1/nodes/"+leaver.name, "", nil)
	awaitGone := func(name string) {
		c.Eventually("the claim of "+name+" is deleted", func() bool {
			status, _ := c.Admin(http.MethodGet, claim.Path(name), "")
			return status == http.StatusNotFound
		})
	}
	for _, old := range []claim.Claim{leaversBackup, current} {
		awaitGone(old.Meta.Name)
		old.Meta.ResourceVersion = ""
		c.MustAdmin(http.MethodPost, claim.Collection, encoded(old), nil)
		awaitGone(old.Meta.Name)
	}
	timers.Wait()
	everywhere(false, "the tokens are refused", dead...)
	successor := newClaimant(leaver.name, leaver.address)
	assert.Equal(t, joined, successor.join(first, spot))
	assert.Equal(t, started, restarts())

	t.Log("The files alone are enough to answer from.")
	awaitCopied(successor)
	assert.False(t, second.Accepts(renewed.kubelet))

	t.Log("A snapshot of etcd revives nobody, and ends nobody who has joined since.")
	// A daemon follows its own unit's API server, so each in turn has to mend the snapshot alone.
	restoreFor := func(cp *cluster.ControlPlane) {
		for _, unit := range units {
			_, err := unit.Host.Run("systemctl", "stop", "kube-controller-manager", "kube-scheduler", "kube-apiserver")
			require.NoError(t, err)
		}
		require.NoError(t, c.RealEtcd().Restore(t.Context(), snapshot))
		for _, m := range []claimant{leaver, renewed, worker, intruder} {
			restored, err := c.RealEtcd().Get(t.Context(), "/registry/muster.juju.is/joinednodes/"+m.name)
			require.NoError(t, err)
			require.Contains(t, string(restored), m.kubelet.ID())
		}
		if cp == second { // One daemon remembers, and the other has only its files.
			cp.Machine.Crash("muster-webhook")
		}
		_, err := cp.Host.Run("systemctl", "start", "kube-apiserver")
		require.NoError(t, err)
	}
	for _, cp := range units {
		await := func(what, path string, wantStatus int, wantText string) {
			c.Eventually(what+" on "+cp.Name, func() bool {
				status, answer, _ := cp.Try(cp.AdminToken(), http.MethodGet, path, "")
				return status == wantStatus && strings.Contains(string(answer), wantText)
			})
		}
		assertAllDead := func() {
			for _, tok := range dead {
				_, accepted := cp.Review(tok)
				assert.False(t, accepted, "%s accepts %s", cp, tok.ID())
			}
		}
		restoreFor(cp)
		await("the API server is ready", "/readyz", http.StatusOK, "")
		assertAllDead()
		for _, m := range []claimant{renewed, worker, intruder} {
			await("the claim of "+m.name+" is deleted", claim.Path(m.name), http.StatusNotFound, m.name)
		}
		await("the successor's claim is put back", claim.Path(successor.name), http.StatusOK, successor.kubelet.ID())
		for _, tok := range []token.Value{successor.kubelet, successor.proxy} {
			c.Eventually("the successor is known on "+cp.Name, func() bool { _, ok := cp.Review(tok); return ok })
		}
		assertAllDead()
	}
}
