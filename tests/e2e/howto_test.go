package e2e_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/kubeconfig"
	"github.com/muster-charm/muster/lib/nodes"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/tokenfile"
	"github.com/muster-charm/muster/tests/cluster"
)

// manual is the cluster that the how-to pages speak of.
type manual struct {
	*operator
	workers *cluster.Pool
}

func TestTheHowToPagesAsWritten(t *testing.T) {
	runFirst(t)
	rule, _ := howToAddAPool(t)
	c := cluster.Deploy(t, packed(cluster.Options{
		Name: "kubernetes-control-plane", Unwatched: true, Config: map[string]string{"pools": rule},
		Controllers: true, // The controller manager fills in the role "view".
	}))
	workers := c.AddPool("kubernetes-worker", 2)
	workers.Worker(0).Hostname, workers.Worker(1).Hostname = "rack-a", "rack-b"
	c.Settle()
	c.WaitActive()
	m := manual{newOperator(t, c), workers}
	m.do(t, "kubectl create namespace shop")

	t.Run("give access for a day", m.giveAccessForADay)
	t.Run("find out who had access", m.findOutWhoHadAccess)
	t.Run("a token has leaked", m.aTokenHasLeaked)
	t.Run("add a pool", m.addAPool)
	t.Run("troubleshoot", m.troubleshoot)
	t.Run("autoscale a pool", m.autoscaleAPool)
	t.Run("replace a machine", m.replaceAMachine)
}

func (m manual) giveAccessForADay(t *testing.T) {
	p := m.open(t, "give-access-for-a-day.md", "juju", "kubectl")
	p.next("create rolebinding")
	created := p.next("user-create")
	assert.Contains(t, created, p.commands[0], "the action prints the page's next command")
	p.next("juju scp")
	assert.Regexp(t, `(?s)Username +ann\n.*Groups +\[support system:authenticated\]`, p.next("auth whoami"))

	const file = host.UbuntuHome + "/ann-kubeconfig"
	ann, err := kubeconfig.Parse(m.Leader().ReadFile(file))
	require.NoError(t, err)
	m.Eventually("the role has its rules", func() bool {
		status, _ := m.Leader().Do(ann.Token, http.MethodGet, "/api/v1/namespaces/shop/pods", "")
		return status == http.StatusOK
	})
	assert.Contains(t, p.next("get pods"), "No resources found in shop")
	out, _ := m.try(t, "kubectl --kubeconfig ann-kubeconfig get pods --namespace kube-system")
	assert.Contains(t, out, "Forbidden")

	assert.Regexp(t, `(?s)ann +user +`+ann.Token.ID()+` +active .*ticket 4711`, p.next("list-identities"))
	rows := m.Leader().Rows()
	row := rows[slices.IndexFunc(rows, func(row tokenfile.Row) bool { return row.Token == ann.Token })]
	assert.Equal(t, 24*time.Hour, row.Expires.Sub(row.Issued))

	assert.Contains(t, p.next("rotate-tokens"), "juju scp")
	successor, err := kubeconfig.Parse(m.Leader().ReadFile(file))
	require.NoError(t, err)
	require.NotEqual(t, ann.Token, successor.Token)
	m.Use(ann.Token, successor.Token)

	assertRefusedInTime(t, m.Cluster, []token.Value{ann.Token, successor.Token}, func() { p.next("user-delete") })
	assert.False(t, m.Leader().Host.Exists(file))
	out, _ = m.try(t, "kubectl --kubeconfig ann-kubeconfig get pods --namespace shop")
	assert.Contains(t, out, "You must be logged in")
	p.next("delete rolebinding")
}

// findOutWhoHadAccess looks back on giveAccessForADay.
func (m manual) findOutWhoHadAccess(t *testing.T) {
	rows := m.Leader().Rows()
	own := rows[slices.IndexFunc(rows, func(row tokenfile.Row) bool { return row.Role == "user" })]
	p := m.open(t, "find-out-who-had-access.md", "juju", "muster")
	p.substitute("2026-03-03", own.Issued.Format(time.DateOnly))
	p.substitute("2026-03-01", own.Issued.Format(time.DateOnly))
	assert.Regexp(t, `(?s)`+own.User+` +user +`+own.ID+` +active +\S+ +\d+.*integrity: intact`, p.next("list-identities"))
	assert.Regexp(t, `(?s)issued +ann .*ticket 4711.*revoked +ann `, p.next("list-events"))
	p.skip("show-task")
	p.skip("-m controller")
	p.next("audit-head.json")
	p.next("audit.jsonl")
	listed := p.next("muster audit")
	assert.Contains(t, listed, ",ann,user,created: ticket 4711,ann,support,")
	assert.NotContains(t, listed, "warning")
}

func (m manual) troubleshoot(t *testing.T) {
	p := m.open(t, "troubleshoot.md", "juju")
	assert.Contains(t, p.next("diagnose"), "ok      API server and etcd ready")
	assert.Contains(t, p.next("diagnose unit="), "ok      Node registered")
}

// watchSecrets opens a watch on the namespace shop. It yields each event, and
// closes when the watch ends.
func (m manual) watchSecrets(t *testing.T, tok token.Value) <-chan string {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	t.Cleanup(cancel)
	url := m.Leader().Host.LocalAPIServer() + "/api/v1/namespaces/shop/secrets?watch=true&resourceVersion=0&timeoutSeconds=86400"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+tok.Reveal())
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: m.CA.Pool(), MinVersion: tls.VersionTLS12}}
	response, err := transport.RoundTrip(request) //nolint:bodyclose // The goroutine closes it.
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode)

	events := make(chan string, 10)
	go func() {
		defer response.Body.Close()
		for lines := bufio.NewScanner(response.Body); lines.Scan(); {
			events <- lines.Text()
		}
		if ctx.Err() != nil {
			events <- "the server never ended the watch"
		}
		close(events)
	}()
	return events
}

func (m manual) aTokenHasLeaked(t *testing.T) {
	cp, holder := m.Leader(), m.workers.Worker(1)
	leaked, bystander := holder.Tokens, m.workers.Worker(0).Tokens
	m.write(t, "leaked-token", leaked.Client.Reveal()+"\n")
	works := func(tok token.Value) bool {
		_, ok := cp.Review(tok)
		return ok
	}

	t.Log("The bearer opens a watch, and asks for a service-account token, where the pool has been given that right.")
	m.do(t, "kubectl create rolebinding pool --clusterrole cluster-admin --group muster:clients:kubernetes-worker --namespace shop")
	m.do(t, "kubectl create serviceaccount deployer --namespace shop")
	const tokenPath = "/api/v1/namespaces/shop/serviceaccounts/deployer/token"
	answer, err := answerOf(cp.Try(leaked.Client, http.MethodPost, tokenPath, `{"spec":{}}`))
	require.NoError(t, err)
	var minted struct{ Status struct{ Token string } }
	require.NoError(t, json.Unmarshal(answer, &minted))
	deployer := token.Value(minted.Status.Token)
	watch := m.watchSecrets(t, leaked.Client)

	p := m.open(t, "a-token-has-leaked.md", "juju", "kubectl")
	p.substitute("3f9c1a7be204", leaked.Client.ID())
	assert.Regexp(t, `kubernetes-worker/1 +client +`+leaked.Client.ID()+` +active`, p.next("muster identify"))
	assertRefusedInTime(t, m.Cluster, leaked.All(), func() { assert.Contains(t, p.next("revoke-tokens"), "such as a watch") })
	m.Use(holder.All()...)
	assert.Equal(t, bystander, m.workers.Worker(0).Tokens)
	listing := p.next("list-identities")
	assert.NotContains(t, listing, leaked.Client.ID())
	assert.Contains(t, listing, " current")

	t.Log("The watch outlives the revocation, and ends with a restart.")
	m.do(t, "kubectl create secret generic made-later --namespace shop")
	assert.Contains(t, <-watch, `"name":"made-later"`)
	p.next("restart")
	event, open := <-watch
	assert.False(t, open, event)

	t.Log("The service-account token outlives both, and ends with its account.")
	require.True(t, works(deployer))
	assert.Contains(t, p.next("MusterTokenID"), tokenPath)
	p.next("delete serviceaccount")
	p.next("create serviceaccount")
	m.Eventually("the service-account token is refused", func() bool { return !works(deployer) })
	assert.Regexp(t, `(?s) issued .* revoked .*found in a CI log`, p.next("list-events"))
}

// addAPool runs the page's kubectl lines. TestPoolsAreTrustworthy has the rest.
func (m manual) addAPool(t *testing.T) {
	gpu := m.AddPool("gpu", 2)
	m.Settle()
	for _, w := range append(gpu.Workers(), m.workers.Workers()...) {
		registerWorker(t, m.Cluster, m.Leader(), w)
	}
	p := m.open(t, "add-a-pool.md", "kubectl")
	listed, drained := p.next("get nodes"), p.next("drain")
	for _, w := range gpu.Workers() {
		assert.Contains(t, listed, w.Hostname)
		assert.Contains(t, drained, "node/"+w.Hostname+" drained")
	}
	assert.NotContains(t, listed+drained, "rack-")
	m.do(t, "juju remove-application gpu")
	assert.Contains(t, m.do(t, "juju run kubernetes-control-plane/leader prune-nodes"), `count: "2"`)
}

func (m manual) replaceAMachine(t *testing.T) {
	p := m.open(t, "replace-a-machine.md", "juju", "kubectl")
	replaced, lost := m.workers.Worker(0), m.workers.Worker(1)

	t.Log("A worker.")
	p.next("add-unit")
	added := m.workers.Worker(2)
	registerWorker(t, m.Cluster, m.Leader(), added)
	assert.Regexp(t, `(?s)`+added.Hostname+` +kubernetes-worker/2.*rack-a +kubernetes-worker/0`, p.next("get nodes"))
	assert.Contains(t, p.next("drain"), "node/rack-a drained")
	p.next("remove-unit")
	assert.True(t, m.Refuses(replaced.Kubelet))
	assert.Contains(t, p.next("prune-nodes"), "nodes: rack-a\n")

	t.Log("A lost worker, whose successor is there already.")
	lost.Pause()
	successor := m.workers.Add()
	successor.Hostname = lost.Hostname
	m.Settle()
	assert.Empty(t, successor.All(), "it finds the lost worker's entry, and cannot read that secret")
	assert.Contains(t, m.Leader().Status.Message, lost.Name)
	assert.Contains(t, m.Leader().Status.Message, successor.Name)
	p.next("delete node")
	p.next("remove-unit")
	assert.True(t, m.Refuses(lost.Kubelet))
	assert.True(t, m.Accepts(successor.Kubelet))
	assert.Equal(t, successor.Name, registerWorker(t, m.Cluster, m.Leader(), successor).Annotations[nodes.UnitAnnotation])
	p.next("add-unit")
	assert.Len(t, m.workers.Worker(4).All(), 3)

	t.Log("The only control-plane unit.")
	held, admin := added.Tokens, m.Leader().AdminToken()
	p.next("add-unit")
	m.WaitActive()
	assert.Equal(t, 2, strings.Count(p.next("list-identities"), " current"))
	p.next("remove-unit")
	assert.Contains(t, m.do(t, "juju run kubernetes-control-plane/leader list-events holder="+lost.Name), lost.Kubelet.ID())
	cp := m.CP(1)
	p.substitute("https://10.0.0.12:6443", strings.Replace(cp.Host.LocalAPIServer(), host.Loopback, cp.Address(), 1))
	p.next("set-cluster")
	assert.Contains(t, m.do(t, "kubectl get nodes"), "rack-b")
	assert.Equal(t, held, added.Tokens)
	m.Use(held.All()...)
	assert.True(t, m.Refuses(admin))
}
