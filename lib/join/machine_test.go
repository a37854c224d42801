package join

import (
	"context"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/component"
	"github.com/muster-charm/muster/lib/service"
	"github.com/muster-charm/muster/tests/machine"
	"github.com/muster-charm/muster/tests/pki"
)

// These tests have no cluster. Those in tests/e2e go on from there, with a real one.

// bench is an image that is fit to join, on a clock that only Sleep moves.
type bench struct {
	Machine
	systemd *machine.Machine
	request Request
	said    []string
	slept   time.Duration
}

// newBench returns a machine whose API gives every request this status.
func newBench(t *testing.T, status int) *bench {
	return newBenchOn(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
}

func newBenchOn(t *testing.T, answer http.HandlerFunc) *bench {
	t.Parallel()
	api := httptest.NewTLSServer(answer)
	t.Cleanup(api.Close)
	systemd, err := machine.New(machine.Config{Root: t.TempDir(), Hostname: "spot-a"})
	require.NoError(t, err)
	b := &bench{systemd: systemd, request: Request{
		Server: api.URL, TokenFile: bootTokenFile, CA: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: api.Certificate().Raw}),
	}}
	b.Machine = Machine{
		Host: systemd.Host, Dir: DefaultDir,
		Say:   func(format string, args ...any) { b.said = append(b.said, fmt.Sprintf(format, args...)) },
		Now:   func() time.Time { return time.Unix(1e9, 0).Add(b.slept) },
		Sleep: func(_ context.Context, d time.Duration) { b.slept += d },
	}
	for _, file := range []string{"/usr/bin/kubelet", "/usr/local/bin/kube-proxy", component.ContainerdSocket} {
		b.write(t, file, "#!/bin/sh\n")
	}
	b.write(t, bootTokenFile, "muster_a1b2c3d4e5f6_secret\n")
	return b
}

func (b *bench) write(t *testing.T, path, content string) {
	_, err := b.Host.WriteFile(path, []byte(content), 0o755)
	require.NoError(t, err)
}

// joinFor joins, and gives up after a time on the bench's clock.
func (b *bench) joinFor(t *testing.T, limit time.Duration) error {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	b.Sleep = func(_ context.Context, d time.Duration) {
		if b.slept += d; b.slept > limit {
			cancel()
		}
	}
	return b.Join(ctx, b.request)
}

func TestAJoinSaysWhatItWaitsFor(t *testing.T) {
	for status, want := range map[int]string{
		http.StatusServiceUnavailable: "waiting for the API server at https://",
		http.StatusTooManyRequests:    "too many requests",
		http.StatusNotFound:           "waiting for the control plane's leader",
	} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			b := newBench(t, status)
			err := b.joinFor(t, 90*time.Second)
			assert.ErrorContains(t, err, "ran out of time")
			assert.ErrorContains(t, err, want)
			require.Len(t, b.said, 2, "once, and again after a minute")
			assert.Contains(t, b.said[0], want)

			require.NoError(t, b.systemd.Reboot())
			assert.True(t, b.systemd.Active(service.RenewalTimer), "the timer takes the join up after a reboot")
			assert.False(t, b.systemd.Active("kubelet"))
		})
	}
}

func TestAJoinAsksAgainOnlyIfItsClaimIsLongInBeingGranted(t *testing.T) {
	for refusals, attempts := range map[int]int{0: 1, grantTries - 1: 1, grantTries + 1: 2} {
		t.Run(fmt.Sprint(refusals), func(t *testing.T) {
			var mu sync.Mutex
			connections, requests := map[string]bool{}, map[string]int{}
			b := newBenchOn(t, func(w http.ResponseWriter, r *http.Request) {
				mu.Lock()
				defer mu.Unlock()
				connections[r.RemoteAddr] = true
				requests[r.Method]++
				if !strings.HasSuffix(r.Header.Get("Authorization"), "_secret") && refusals > 0 {
					refusals--
					w.WriteHeader(http.StatusUnauthorized)
				}
				fmt.Fprint(w, `{"data": {"settings.json": "{}"}, "status": {"id": "a1", "pool": "spot", "addresses": ["192.0.2.7"]}}`)
			})
			b.request.Addresses, b.request.NoServices = []string{"192.0.2.7"}, true
			require.NoError(t, b.joinFor(t, time.Minute))
			assert.Equal(t, []string{"waiting for the control plane to grant the name spot-a", "spot-a has joined pool spot, at 192.0.2.7"}, b.said)
			mu.Lock()
			defer mu.Unlock()
			assert.Len(t, connections, attempts)
			assert.Equal(t, attempts, requests[http.MethodPost])
		})
	}
}

func TestAJoinThatRunsOutOfTimeNamesItsLastWait(t *testing.T) {
	for want, withNewToken := range map[string]int{"grant the name spot-a": http.StatusUnauthorized, "reach every control-plane unit": http.StatusOK} {
		t.Run(want, func(t *testing.T) {
			var isBack atomic.Bool
			b := newBenchOn(t, func(w http.ResponseWriter, r *http.Request) {
				if !isBack.Swap(true) {
					w.WriteHeader(http.StatusServiceUnavailable)
				} else if !strings.HasSuffix(r.Header.Get("Authorization"), "_secret") {
					w.WriteHeader(withNewToken)
				}
				fmt.Fprint(w, `{"data": {"settings.json": "{}"}}`)
			})
			assert.ErrorContains(t, b.joinFor(t, time.Second), want)
			assert.Contains(t, b.said[0], "waiting for the API server")
		})
	}
}

func TestADeadJoinTokenIsNamedOnceItHasHadTimeToArrive(t *testing.T) {
	b := newBench(t, http.StatusUnauthorized)
	assert.ErrorContains(t, b.joinFor(t, time.Hour), "join token a1b2c3d4e5f6 has expired, was revoked")
	assert.GreaterOrEqual(t, b.slept, benefitOfDoubt)
	assert.Less(t, b.slept, benefitOfDoubt+longestPause)
}

func TestAnotherClustersCAIsNotWaitedFor(t *testing.T) {
	b := newBench(t, http.StatusOK)
	other, err := pki.NewCA("other")
	require.NoError(t, err)
	b.request.CA = other.Cert
	assert.ErrorContains(t, b.joinFor(t, time.Hour), "cannot trust "+b.request.Server)
	assert.Zero(t, b.slept)
}

func TestAMachineThatCannotRunANodeIsLeftAsItWas(t *testing.T) {
	for _, c := range []struct{ file, content, want string }{
		{"/usr/bin/kubelet", "", "cannot find the program kubelet"},
		{"/usr/local/bin/kube-proxy", "", "cannot find the program kube-proxy"},
		{component.ContainerdSocket, "", "without containerd"},
		{bootTokenFile, "", "cannot join without a join token"},
		{bootTokenFile, "token: muster_a1b2c3d4e5f6_secret", "must hold only the result token"},
		{bootTokenFile, strings.Repeat("a", 1<<20+1), "over 1 MiB"},
		{unitKubeconfig, "kind: Config", "a Juju unit runs this machine's kubelet"},
		{kubeletExtraFile, "- maxPods", "cannot use " + kubeletExtraFile},
	} {
		t.Run(c.want, func(t *testing.T) {
			b := newBench(t, http.StatusOK)
			require.NoError(t, service.WriteFiles(b.Host, service.Public(c.file, []byte(c.content))))
			assert.ErrorContains(t, b.joinFor(t, time.Hour), c.want)
			assert.Empty(t, b.systemd.AllStarts())
			assert.ErrorContains(t, b.Renew(t.Context(), false), "cannot find a joined node")
		})
	}
}

func TestTheKubeletIsToldOneAddressOfEachFamily(t *testing.T) {
	assert.Equal(t, []string{"fd00::1", "10.0.0.1"}, nodeIPs([]string{"a.example", "fd00::1", "10.0.0.1", "10.0.0.2", "fd00::2"}))
}

func TestTheCloudsAddressesAreClaimedToo(t *testing.T) {
	assert.Equal(t, []string{"10.0.0.1", "203.0.113.7", "a.example"},
		withReported([]string{"10.0.0.1"}, []string{"A.example.", "spot-a", "10.0.0.1", "203.0.113.7"}, "spot-a"))
}

// joined returns a session of a node that has its claim.
func (b *bench) joined() *session {
	return &session{Machine: b.Machine, record: record{
		Request: b.request, Node: "spot-a", Member: "a1", IPs: []string{"192.0.2.7"}, Tokens: &pair{Kubelet: "k", Proxy: "p"},
	}}
}

func TestAMistypedJoinLeavesAJoinedNodeItsOldRequest(t *testing.T) {
	b := newBench(t, http.StatusServiceUnavailable)
	s := b.joined()
	require.NoError(t, s.save())
	good := b.request
	b.request.Server += "/typo"
	assert.ErrorContains(t, b.joinFor(t, time.Second), "/typo")
	b.request = good
	b.request.TokenFile += "-typo"
	assert.ErrorContains(t, b.joinFor(t, time.Second), "cannot join without a join token")
	require.NoError(t, s.load())
	assert.Equal(t, good, s.Request)
}

func TestOnlyAServiceWhoseSettingsChangeRestarts(t *testing.T) {
	for _, suffix := range []string{".service", ".daemon.service"} {
		t.Run(suffix, func(t *testing.T) {
			b := newBench(t, http.StatusOK)
			kubelet, proxy := "kubelet"+suffix, "kube-proxy"+suffix
			if suffix != ".service" {
				kubelet, proxy = "snap."+kubelet, "snap."+proxy
				for _, snap := range []string{"kubelet", "kube-proxy"} {
					_, err := b.Host.Run("snap", "install", snap, "--channel=1.34/stable", "--classic")
					require.NoError(t, err)
				}
			}
			s, settings := b.joined(), claim.Settings{ClusterDNS: []string{"10.152.183.10"}, ExternalCloud: true}
			require.NoError(t, s.configure(settings))
			assert.Subset(t, b.systemd.Command(kubelet), []string{"--hostname-override=spot-a", "--node-ip=192.0.2.7", "--cloud-provider=external"})
			starts := b.systemd.AllStarts()

			b.write(t, proxyExtraFile, "mode: nftables")
			require.NoError(t, s.configure(settings))
			starts[proxy]++
			assert.Equal(t, starts, b.systemd.AllStarts())

			settings.ClusterDNS = nil
			require.NoError(t, s.configure(settings))
			starts[kubelet]++
			assert.Equal(t, starts, b.systemd.AllStarts())
		})
	}
}
