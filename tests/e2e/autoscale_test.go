package e2e_test

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/juju/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/join"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/label"
	"github.com/muster-charm/muster/lib/service"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/cluster"
)

func (m manual) works(tok token.Value) bool {
	_, ok := m.Leader().Review(tok)
	return ok
}

func (m manual) awaitRefused(tokens ...token.Value) {
	m.Eventually("the tokens are refused", func() bool { return !slices.ContainsFunc(tokens, m.works) })
}

func (m manual) autoscaleAPool(t *testing.T) {
	text, err := os.ReadFile("../../docs/how-to/autoscale-a-pool.md")
	require.NoError(t, err)
	rule := regexp.MustCompile("(?s)```yaml(.*?)```").FindStringSubmatch(strings.ReplaceAll(string(text), "\n   ", "\n"))[1]
	others, _ := howToAddAPool(t)
	m.App.SetConfig(map[string]string{"pools": others + rule})
	m.Settle()

	p := m.open(t, "autoscale-a-pool.md", "juju", "kubectl")
	p.next("create-join-token")
	m.WaitActive()
	var invitation map[string]struct{ Results map[string]string }
	require.NoError(t, json.Unmarshal([]byte(m.read(t, "invitation.json")), &invitation))
	results := invitation[m.Leader().Name].Results
	boot := func(name, userData string) *cluster.Instance {
		i := m.AddInstance(name)
		out, err := i.Boot(userData)
		require.NoError(t, err)
		require.Contains(t, out, name+" has joined pool spot")
		assertNoToken(t, "the output of muster join", out)
		return i
	}

	t.Log("A machine boots with the user data.")
	a := boot("spot-a", results["cloud-init"])
	var node kube.Node
	require.NoError(t, json.Unmarshal(a.Register(), &node))
	assert.Contains(t, node.Labels, "node-role.kubernetes.io/spot")
	assert.Contains(t, node.Spec.Taints, kube.Taint{Taint: label.Taint{Key: "spot", Value: "true", Effect: "NoSchedule"}})
	proxyConfig, err := a.Host.ReadFile(join.DefaultDir + "/proxy.yaml")
	require.NoError(t, err)
	assert.Contains(t, string(proxyConfig), "hostnameOverride: spot-a\n")
	assert.Contains(t, string(proxyConfig), "clusterCIDR: 192.168.0.0/16\n")
	assert.Contains(t, p.next("get nodes"), "spot-a")
	first := a.Tokens()
	m.Eventually("the daemon has told the hooks", func() bool {
		return strings.Contains(m.MustRun("list-identities", nil)["identities"], first[0].ID())
	})
	assert.Regexp(t, `spot/spot-a +kubelet +`+first[0].ID(), p.next("list-identities"))

	named, err := runOnUnit(m.Leader(), "muster identify", first[0].Reveal())
	require.NoError(t, err, named)
	assert.Regexp(t, `spot/spot-a +kubelet +`+first[0].ID()+` +active .* joined with `+results["token-id"], named)

	t.Log("Neither a reboot, a second join nor the timer changes anything.")
	require.NoError(t, a.Reboot())
	starts := a.AllStarts()
	assert.Equal(t, map[string]int{"kubelet.service": 2, "kube-proxy.service": 2, service.RenewalTimer: 2}, starts)
	_, err = a.Boot(results["cloud-init"])
	require.NoError(t, err)
	timer := func(i *cluster.Instance) (string, error) { return i.Muster("renew") }
	out, err := timer(a)
	require.NoError(t, err)
	assert.Empty(t, out)
	assert.Equal(t, first, a.Tokens())

	for name, cause := range map[string]string{"spot-a": "(name_taken)", "web-a": "(name_pattern)"} {
		out, err := m.AddInstance(name).Boot(results["cloud-init"])
		assert.Error(t, err)
		assert.Contains(t, out, cause)
	}
	t.Run("cut short", func(t *testing.T) { m.joinsThatAreCutShort(t, results["token"]) })

	t.Log("Another boots from the Secret.")
	p.next("secret=")
	p.next("get secret")
	b := boot("spot-b", m.read(t, "user-data"))
	b.Register()

	t.Log("Its tokens are revoked, and it comes back.")
	revoked := b.Tokens()
	m.do(t, "juju run kubernetes-control-plane/leader revoke-tokens node=spot-b")
	m.awaitRefused(revoked...)
	named, err = runOnUnit(m.Leader(), "muster identify", revoked[0].Reveal())
	assert.Error(t, err)
	assert.Contains(t, named, "spot/spot-b: the token is revoked")
	_, err = timer(b)
	require.NoError(t, err)
	assert.True(t, m.works(b.Tokens()[0]))
	assert.False(t, slices.ContainsFunc(revoked, m.works))
	assert.Equal(t, 2, b.Starts("kubelet"), "a kubelet registers only when it starts")

	p.next("rotate-tokens")
	m.Eventually("the timer rotates", func() bool {
		_, err := timer(a)
		require.NoError(t, err)
		return a.Tokens()[0] != first[0]
	})
	for _, tok := range append(a.Tokens(), first...) {
		assert.True(t, m.works(tok))
	}
	assert.Equal(t, starts, a.AllStarts())

	p.next("reissue=false")
	m.awaitRefused(append(a.Tokens(), first...)...)
	out, err = timer(a)
	assert.Error(t, err)
	assert.Contains(t, out, "(barred)")

	p.substitute("c41d07e9a3b2", results["token-id"])
	p.next("joined-with")
	m.awaitRefused(token.Value(results["token"]))
	assert.True(t, m.works(b.Tokens()[0]), "it joined with another token")
	p.next("delete nodes")
	p.next("revoke-tokens")
	m.awaitRefused(b.Tokens()...)
	assert.NotContains(t, m.MustRun("list-identities", nil)["identities"], "spot")
}

// joinsThatAreCutShort ends a join and a renewal at each write and at each
// answer in turn, and then runs it again.
func (m manual) joinsThatAreCutShort(t *testing.T, invitation string) {
	// left counts down to the write or answer that is lost.
	var left atomic.Int32
	var powerOff atomic.Pointer[context.CancelFunc]
	lose := func() error {
		if left.Add(-1) != 0 {
			return nil
		}
		(*powerOff.Load())()
		return errors.New("the power is cut")
	}
	api, err := url.Parse(m.Leader().Host.LocalAPIServer())
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(api)
	proxy.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: m.CA.Pool(), MinVersion: tls.VersionTLS12}}
	var daemonDown atomic.Bool
	proxy.ModifyResponse = func(answer *http.Response) error {
		if daemonDown.Load() {
			answer.StatusCode = http.StatusUnauthorized
		}
		return lose()
	}
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	pair, err := m.CA.Server("balancer", host.Loopback)
	require.NoError(t, err)
	certificate, err := pair.TLS()
	require.NoError(t, err)
	balancer := httptest.NewUnstartedServer(proxy)
	balancer.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	balancer.StartTLS()
	defer balancer.Close()

	// twice reports whether the first run was cut short.
	twice := func(at int32, run func(context.Context) error) bool {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
		defer cancel()
		first, cut := context.WithCancel(ctx)
		defer cut()
		powerOff.Store(&cut)
		left.Store(at)
		err := run(first)
		if left.Swap(-1) > 0 {
			require.NoError(t, err)
			return false
		}
		require.NoError(t, run(ctx), "after a cut at %d", at)
		return true
	}
	for at, cut := int32(1), true; cut; at++ {
		name := fmt.Sprint("spot-cut-", at)
		h := &host.Host{Root: t.TempDir()}
		_, err := h.WriteFile("/token", []byte(invitation), 0o600)
		require.NoError(t, err)
		h.BeforeStep = func(step, _ string) error {
			if step != host.StepRename {
				return nil
			}
			return lose()
		}
		// One unit needs no time for a change to spread.
		machine := join.Machine{Host: h, Dir: "/node", Say: t.Logf, Now: time.Now, Sleep: func(ctx context.Context, d time.Duration) {
			join.Sleep(ctx, min(d, 100*time.Millisecond))
		}}
		held := func() token.Value {
			for file, user := range map[string]string{"/node/kubelet.token": "system:node:" + name, "/node/proxy.token": "system:kube-proxy"} {
				text, err := h.ReadFile(file)
				require.NoError(t, err)
				who, _ := m.Leader().Review(token.Value(text))
				require.Equal(t, user, who.User, "after a cut at %d", at)
			}
			text, _ := h.ReadFile("/node/kubelet.token")
			return token.Value(text)
		}
		request := join.Request{
			Server: balancer.URL, CA: m.CA.Cert, TokenFile: "/token", Name: name, Addresses: []string{fmt.Sprint("192.0.2.", 100+at)}, NoServices: true,
		}
		cut = twice(at, func(ctx context.Context) error { return machine.Join(ctx, request) })
		old := held()
		cut = twice(at, func(ctx context.Context) error { return machine.Renew(ctx, true) }) || cut
		assert.NotEqual(t, old, held())
		if !cut {
			t.Log("A join with a wrong flag leaves the timer as it was.")
			wrong := request
			wrong.Addresses = []string{"192.0.2.99", "spot-a"}
			assert.ErrorContains(t, machine.Join(t.Context(), wrong), "(address_taken)")
			require.NoError(t, machine.Renew(t.Context(), false))

			t.Log("A renewal outlasts an API server that refuses everyone once the new tokens are offered.")
			old, troubled := held(), machine
			ctx, giveUp := context.WithCancel(t.Context())
			troubled.Say = func(format string, args ...any) {
				if text := fmt.Sprintf(format, args...); strings.Contains(text, "the new tokens to work") {
					daemonDown.Store(true)
				} else if daemonDown.Load() && strings.Contains(text, "trying again") {
					giveUp()
				}
			}
			assert.Error(t, troubled.Renew(ctx, true))
			giveUp()
			daemonDown.Store(false)
			require.NoError(t, machine.Renew(t.Context(), false))
			assert.NotEqual(t, old, held())
		}
		m.MustAdmin(http.MethodDelete, "/apis/muster.juju.is/v1/joinednodes/"+name, "", nil) // Or max-nodes would count it.
	}
}
