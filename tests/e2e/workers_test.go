package e2e_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/charms"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/kubebin"
	"github.com/muster-charm/muster/tests/machine"
)

// twoPools is one control-plane unit that serves metal/0, vm/0 and vm/10.
type twoPools struct {
	*cluster.Cluster
	cp        *cluster.ControlPlane
	metal, vm *cluster.Pool
}

func TestWorkersOnARealAPIServer(t *testing.T) {
	runInTurn(t)
	c := cluster.Start(t, packed(cluster.Options{}))
	s := twoPools{Cluster: c, cp: c.Leader(), metal: c.AddPool("metal", 1), vm: c.AddPool("vm", 1)}
	s.vm.AddNumbered(10)
	c.Settle()

	t.Run("each unit authenticates as itself", s.eachUnitIsItself)
	t.Run("a kubelet updates its own Node and no other", s.kubeletsKeepToTheirNodes)
	t.Run("a proxy token has kube-proxy's rights", s.proxyHasItsRights)
	t.Run("a repeated hook writes nothing", s.repeatedHooksWriteNothing)
	t.Run("a join and a departure disturb nobody", s.joinAndDeparture)
	t.Run("a corrupt resource leaves the API server alone", s.corruptResourceBlocks)
}

func (s twoPools) workers() []*charms.Worker { return append(s.metal.Workers(), s.vm.Workers()...) }

func (s twoPools) eachUnitIsItself(t *testing.T) {
	ids := map[string]bool{}
	for _, w := range s.workers() {
		for _, want := range []struct {
			token  token.Value
			user   string
			groups []string
		}{
			{w.Kubelet, "system:node:" + w.Hostname, []string{"system:nodes", "muster:nodes:" + w.Application.Name}},
			{w.Proxy, "system:kube-proxy", []string{"muster:proxies"}},
			{w.Client, "muster:" + w.Name, []string{"muster:clients:" + w.Application.Name}},
		} {
			who, ok := s.cp.Review(want.token)
			require.True(t, ok, "%s as %s", w, want.user)
			assert.Equal(t, want.user, who.User)
			assert.Equal(t, w.Name, who.UID)
			assert.ElementsMatch(t, append(want.groups, "system:authenticated"), who.Groups)
			ids[want.token.ID()] = true
		}
		assert.Len(t, w.Control.Creds, len(w.Application.Units()), "%s reads only its own application's entries", w)
	}
	assert.Len(t, ids, 9)
	assert.Equal(t, hooktool.Active, s.cp.Status.State)
	assert.Contains(t, s.cp.Status.Message, "3 workers in 2 applications")
}

// request is a call to the API server, with the status that it must get.
type request struct {
	method, path, body string
	want               int
}

func (s twoPools) expect(t *testing.T, tok token.Value, requests ...request) {
	t.Helper()
	for _, r := range requests {
		status, answer := s.cp.Do(tok, r.method, r.path, r.body)
		assert.Equal(t, r.want, status, "%s %s: %.300s", r.method, r.path, answer)
	}
}

func (s twoPools) kubeletsKeepToTheirNodes(t *testing.T) {
	own, other := s.metal.Worker(0), s.vm.Worker(0)
	registerWorker(t, s.Cluster, s.cp, own)
	registerWorker(t, s.Cluster, s.cp, other)
	const nodes, label, status = "/api/v1/nodes/", `{"metadata":{"labels":{"rack":"8"}}}`, `{"status":{"nodeInfo":{"osImage":"Ubuntu"}}}`
	s.expect(t, own.Kubelet,
		request{http.MethodPatch, nodes + own.Hostname, label, http.StatusOK},
		request{http.MethodPatch, nodes + own.Hostname + "/status", status, http.StatusOK},
		request{http.MethodPatch, nodes + other.Hostname, label, http.StatusForbidden},
		request{http.MethodPatch, nodes + other.Hostname + "/status", status, http.StatusForbidden},
		request{http.MethodPost, nodes, fmt.Sprintf(`{"metadata":{"name":%q}}`, s.vm.Worker(10).Hostname), http.StatusForbidden},
		request{http.MethodGet, "/api/v1/secrets", "", http.StatusForbidden},
	)
}

func (s twoPools) proxyHasItsRights(t *testing.T) {
	w := s.vm.Worker(10)
	registerWorker(t, s.Cluster, s.cp, w)
	node := "/api/v1/nodes/" + w.Hostname
	s.expect(t, w.Proxy,
		request{http.MethodGet, node, "", http.StatusOK},
		request{http.MethodGet, "/api/v1/services", "", http.StatusOK},
		request{http.MethodGet, "/apis/discovery.k8s.io/v1/endpointslices", "", http.StatusOK},
		request{http.MethodGet, "/api/v1/secrets", "", http.StatusForbidden},
		request{http.MethodPatch, node, `{"metadata":{"labels":{"rack":"8"}}}`, http.StatusForbidden},
	)
}

func (s twoPools) repeatedHooksWriteNothing(t *testing.T) {
	apiWrites := func() (writes []string) {
		for _, event := range auditEvents(t, s.cp) {
			if event.User.UID == s.cp.Name && !slices.Contains([]string{"get", "list", "watch"}, event.Verb) {
				writes = append(writes, event.Verb+" "+event.RequestURI)
			}
		}
		return writes
	}
	s.UpdateStatus() // The leader looks over the new Nodes.
	before, tokenFile := apiWrites(), s.cp.ReadFile(host.TokenFile)
	require.NotEmpty(t, before, "the audit log shows the unit's earlier writes")

	// Each kind of hook is run again, but for update-status, which reports use.
	repeated := map[string]bool{"update-status": true}
	for _, earlier := range slices.Clone(s.History) {
		if kind := earlier.Hook + earlier.RemoteUnit; earlier.Unit == s.cp.Unit && !repeated[kind] {
			repeated[kind] = true
			again := s.cp.Replay(earlier)
			require.NoError(t, again.Err, again.LogText())
			assert.Empty(t, cluster.Changes(again))
		}
	}
	assert.Contains(t, repeated, "kube-control-relation-changedvm/10")
	assert.Empty(t, s.Settle(), "no unit was woken")
	assert.Equal(t, before, apiWrites())
	assert.True(t, slices.Equal(tokenFile, s.cp.ReadFile(host.TokenFile)), "the token file changed")
}

func (s twoPools) joinAndDeparture(t *testing.T) {
	metal, staying, leaving := s.metal.Worker(0), s.vm.Worker(10), s.vm.Worker(0)
	starts, metalRestarts := s.cp.Machine.AllStarts(), metal.Restarts
	held := []charms.Tokens{metal.Tokens, staying.Tokens}
	traffic := startTraffic(t, s.Cluster, metal, staying)

	traffic.follow(s.vm.Add())
	s.Settle()
	traffic.awaitRound()
	assertRefusedInTime(t, s.Cluster, leaving.All(), leaving.Remove)
	traffic.awaitRound()

	assert.Equal(t, held, []charms.Tokens{metal.Tokens, staying.Tokens})
	assert.Equal(t, starts, s.cp.Machine.AllStarts())
	assert.Equal(t, metalRestarts, metal.Restarts, "the other application's kubelet restarted")
}

func (s twoPools) corruptResourceBlocks(t *testing.T) {
	binaries, err := kubebin.Find()
	require.NoError(t, err)
	whole, err := binaries.ServerTarball()
	require.NoError(t, err)
	incomplete, err := kubebin.Tarball(map[string]string{"kubernetes/server/bin/kubectl": kubebin.Wrapper(binaries["kubectl"])})
	require.NoError(t, err)

	starts := s.cp.Machine.AllStarts()
	traffic := startTraffic(t, s.Cluster, s.metal.Worker(0))
	for _, corrupt := range []struct {
		content []byte
		cause   string
	}{
		{[]byte("<html>" + strings.Repeat("404 Not Found ", 9)), "gzip"},
		{whole[:len(whole)/2], "cut short"},
		{incomplete, machine.APIServer},
	} {
		s.Attach("kubernetes", corrupt.content)
		s.Settle()
		assert.Equal(t, hooktool.Blocked, s.cp.Status.State)
		assert.Contains(t, s.cp.Status.Message, "cannot use the kubernetes resource")
		assert.Contains(t, s.cp.Status.Message, corrupt.cause)
	}

	t.Log("A worker can join meanwhile.")
	traffic.follow(s.metal.Add())
	s.Settle()
	traffic.awaitRound()

	s.Attach("kubernetes", whole)
	s.Settle()
	assert.Equal(t, hooktool.Active, s.cp.Status.State, s.cp.Status.Message)
	assert.Equal(t, starts, s.cp.Machine.AllStarts())
}
