package e2e_test

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/kubeconfig"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/charms"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/kubebin"
)

const (
	corePath   = "/api/v1/"
	rbacPath   = "/apis/rbac.authorization.k8s.io/v1/"
	systemPath = corePath + "namespaces/kube-system/"
	classPath  = "/apis/networking.k8s.io/v1/ingressclasses/nginx-ingress-controller"
)

// defaults is a cluster with no option set, and a worker in each of two pools.
type defaults struct {
	*cluster.Cluster
	cp      *cluster.ControlPlane
	vm, gpu *charms.Worker
	home    string
}

func TestAWorkerHasTheRightsOfItsCharmsAndNoMore(t *testing.T) {
	runInTurn(t)
	c := cluster.Start(t, cluster.Options{Mode: cluster.Packed, Thrifty: true, QuickStart: true, Unwatched: true})
	vm := c.AddPool("vm", 1)
	vm.RelateTokens()
	s := defaults{Cluster: c, cp: c.Leader(), vm: vm.Worker(0), gpu: c.AddPool("gpu", 1).Worker(0), home: t.TempDir()}
	c.Settle()
	registerWorker(t, c, s.cp, s.vm)
	registerWorker(t, c, s.cp, s.gpu)

	t.Run("the worker runs its ingress and labels its Node", s.workerSettles)
	t.Run("calico repeats the control plane's writes", s.calicoSettles)
	t.Run("no token of a worker reaches further", s.overreachIsRefused)
	t.Run("the metrics token reads metrics alone", s.metricsAlone)
	t.Run("calico's account keeps to its own Node's status", s.calicoKeepsToItsNode)
	t.Run("one rule brings back an administrator's rights", s.oneRuleRestores)
	t.Run("a role of the operator's own is not held to the stock objects", s.ownRole)
	t.Run("a rule denies a pool its ingress", s.ingressIsDenied)
	t.Run("a pool in another model is told to give its name", s.remotePool)
	t.Run("a request that outlasts its role is still checked", s.slowRequest)
}

// kubectl runs the real one, as the worker charm does.
func (s defaults) kubectl(t *testing.T, tok token.Value, stdin, args string) (string, error) {
	binaries, err := kubebin.Find()
	require.NoError(t, err)
	file := filepath.Join(s.home, "config")
	require.NoError(t, os.WriteFile(file, kubeconfig.Config{Server: s.cp.Host.LocalAPIServer(), CA: s.CA.Cert, User: "worker", Token: tok}.YAML(), 0o600))
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, binaries["kubectl"], strings.Fields(args)...)
	cmd.Env, cmd.Stdin = []string{lateGC, "HOME=" + s.home, "KUBECONFIG=" + file}, strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (s defaults) mustKubectl(t *testing.T, tok token.Value, stdin, args string) string {
	t.Helper()
	out, err := s.kubectl(t, tok, stdin, args)
	require.NoError(t, err, out)
	return out
}

// manifest reads a file of testdata, and replaces each old text with its new one.
func manifest(t *testing.T, name string, oldnew ...string) string {
	text, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return strings.NewReplacer(oldnew...).Replace(string(text))
}

func (s defaults) status(tok token.Value, method, path, body string) int {
	status, _ := s.cp.Do(tok, method, path, body)
	return status
}

// await is for a change of roles, which the API server takes a moment to see.
func (s defaults) await(tok token.Value, path string, status int) {
	s.Eventually(fmt.Sprint("GET ", path, " gives ", status), func() bool { return s.status(tok, http.MethodGet, path, "") == status })
}

func (s defaults) setPools(rules string) {
	s.App.SetConfig(map[string]string{"pools": rules})
	s.Settle()
}

func (s defaults) awaitAdvice(advice string) {
	s.UpdateUntil("the status says "+advice, func() bool {
		return strings.Contains(s.cp.Status.Message, advice)
	})
}

// runIngress applies twice: the certificate can be read once the leader has seen its namespace.
func (s defaults) runIngress(t *testing.T, w *charms.Worker, name string) {
	ingress := manifest(t, "ingress.yaml", "POOL", name)
	out, _ := s.kubectl(t, w.Client, ingress, "apply -f -")
	require.Contains(t, out, "daemonset.apps/nginx-ingress-controller-"+name+" created")
	s.UpdateStatus()
	s.Eventually("the pool may read its certificate", func() bool {
		return s.status(w.Client, http.MethodGet, corePath+"namespaces/ingress-nginx-"+name+"/secrets/default-ssl-certificate", "") != http.StatusForbidden
	})
	s.mustKubectl(t, w.Client, ingress, "apply -f -")
}

func (s defaults) workerSettles(t *testing.T) {
	for _, w := range []*charms.Worker{s.vm, s.gpu} {
		name := w.Application.Name
		s.runIngress(t, w, name)
		s.mustKubectl(t, w.Client, "", "label node "+w.Hostname+" --overwrite juju-application="+name+" juju-charm=kubernetes-worker")
	}
	reconfigured := manifest(t, "ingress.yaml", "POOL", "vm", "v1.11.5", "v1.12.0", "a2V5", "bmV3", `"false"`, `"true"`)
	assert.Contains(t, s.mustKubectl(t, s.vm.Client, reconfigured, "apply -f -"), "secret/default-ssl-certificate configured")
	s.UpdateStatus()
	assert.NotContains(t, s.cp.Status.Message, "refused")
}

func (s defaults) calicoSettles(t *testing.T) {
	const apply = "apply --server-side --force-conflicts --field-manager=calico-calico -f -"
	s.mustKubectl(t, s.cp.AdminToken(), manifest(t, "calico.yaml", "SUBNET", "192.0.2.0/24"), apply)
	s.mustKubectl(t, s.vm.Client, manifest(t, "calico.yaml", "SUBNET", "198.51.100.0/24"), apply)

	t.Log("As the threat model says, the answer to such a write shows calico's Secret.")
	_, answer := s.cp.Do(s.vm.Client, http.MethodPatch, systemPath+"secrets/calico-etcd-secrets", "{}")
	assert.Contains(t, string(answer), `"etcd-key":"a2V5"`)

	t.Log("A worker that hears of a new option first is refused until the control plane has applied it.")
	changed := manifest(t, "calico.yaml", "SUBNET", "192.0.2.0/24", `veth_mtu: "0"`, `veth_mtu: "1400"`)
	out, err := s.kubectl(t, s.vm.Client, changed, apply)
	require.Error(t, err, out)
	s.awaitAdvice("pool vm was refused patch configmaps kube-system/calico-config: pools rule {match: vm, client-role: cluster-admin} would allow it")
	s.mustKubectl(t, s.cp.AdminToken(), changed, apply)
	s.mustKubectl(t, s.vm.Client, changed, apply)
	s.UpdateUntil("the status has cleared", func() bool {
		return !strings.Contains(s.cp.Status.Message, "refused")
	})
}

// overreach lists what an administrator can do and no stock charm on vm does. Each write is a dry run.
func (s defaults) overreach() map[string]request {
	get := func(path string) request { return request{http.MethodGet, path, "", http.StatusOK} }
	post := func(path, body string) request {
		return request{http.MethodPost, path + "?dryRun=All", body, http.StatusCreated}
	}
	patch := func(path, body string) request {
		return request{http.MethodPatch, path + "?dryRun=All", body, http.StatusOK}
	}
	remove := func(path string) request { return request{http.MethodDelete, path + "?dryRun=All", "", http.StatusOK} }
	const (
		home       = corePath + "namespaces/ingress-nginx-vm"
		apps       = "/apis/apps/v1/namespaces/"
		ingress    = apps + "ingress-nginx-vm/daemonsets/nginx-ingress-controller-vm"
		calico     = apps + "kube-system/daemonsets/calico-node"
		role       = rbacPath + "clusterroles/nginx-ingress-clusterrole-vm"
		everything = `"rules":[{"apiGroups":["*"],"resources":["*"],"verbs":["*"]}]`
		ownGroup   = `"subjects":[{"kind":"Group","name":"muster:clients:vm"}]`
	)
	pod := func(spec string) string { return `{"spec":{"template":{"spec":{` + spec + `}}}}` }
	label := func(pair string) string { return `{"metadata":{"labels":{` + pair + `}}}` }
	return map[string]request{
		"list Secrets":                   get(corePath + "secrets"),
		"read a Secret":                  get(systemPath + "secrets/calico-etcd-secrets"),
		"read another pool's key":        get(corePath + "namespaces/ingress-nginx-gpu/secrets/default-ssl-certificate"),
		"patch another pool's key":       patch(corePath+"namespaces/ingress-nginx-gpu/secrets/default-ssl-certificate", "{}"),
		"ask for an account's token":     post(home+"/serviceaccounts/nginx-ingress-serviceaccount-vm/token", `{"spec":{}}`),
		"have a Secret filled with one":  post(systemPath+"secrets", `{"type":"kubernetes.io/service-account-token","metadata":{"name":"x","annotations":{"kubernetes.io/service-account.name":"calico-node"}}}`),
		"make a role":                    post(rbacPath+"clusterroles", `{"metadata":{"name":"x"},`+everything+`}`),
		"bind a role":                    post(rbacPath+"clusterrolebindings", `{"metadata":{"name":"x"},"roleRef":{"kind":"ClusterRole","name":"cluster-admin"},`+ownGroup+`}`),
		"bind its ingress's role anew":   post(rbacPath+"clusterrolebindings", `{"metadata":{"name":"x"},"roleRef":{"kind":"ClusterRole","name":"nginx-ingress-clusterrole-vm"},`+ownGroup+`}`),
		"widen its ingress's role":       patch(role, `{`+everything+`}`),
		"have that role aggregated":      patch(role, label(`"rbac.authorization.k8s.io/aggregate-to-view":"true"`)),
		"have it take in others":         patch(role, `{"aggregationRule":{"clusterRoleSelectors":[{}]}}`),
		"join its ingress's binding":     patch(rbacPath+"clusterrolebindings/nginx-ingress-clusterrole-nisa-binding-vm", `{`+ownGroup+`}`),
		"make another namespace":         post(corePath+"namespaces", `{"metadata":{"name":"ingress-nginx-x"}}`),
		"lift pod security":              patch(home, label(`"pod-security.kubernetes.io/enforce":"privileged"`)),
		"run its ingress on any Node":    patch(ingress, pod(`"nodeSelector":null`)),
		"run it on the control plane":    patch(ingress, pod(`"nodeSelector":{"juju-application":"cp"}`)),
		"pin it to a Node":               patch(ingress, pod(`"nodeName":"`+s.cp.Hostname+`"`)),
		"give it the host's disk":        patch(ingress, pod(`"volumes":[{"name":"root","hostPath":{"path":"/"}}]`)),
		"give it another account":        patch(ingress, pod(`"serviceAccountName":"default"`)),
		"change another pool's ingress":  patch(corePath+"namespaces/ingress-nginx-gpu/configmaps/nginx-configuration", `{"data":{"a":"b"}}`),
		"delete part of it":              remove(corePath + "namespaces/ingress-nginx-gpu/configmaps/tcp-services"),
		"delete its namespace":           remove(corePath + "namespaces/ingress-nginx-gpu"),
		"change calico's pods":           patch(calico, pod(`"containers":[{"name":"calico-node","image":"x"}]`)),
		"give calico's role an owner":    patch(rbacPath+"clusterroles/calico-node", `{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"Node","name":"x","uid":"1"}]}}`),
		"give it a finalizer":            patch(rbacPath+"clusterroles/calico-node", `{"metadata":{"finalizers":["example.com/x"]}}`),
		"delete calico":                  remove(calico),
		"label another pool's Node":      patch(corePath+"nodes/"+s.gpu.Hostname, label(`"rack":"1"`)),
		"take another pool's name":       patch(corePath+"nodes/"+s.vm.Hostname, label(`"juju-application":"gpu"`)),
		"take it by way of the status":   patch(corePath+"nodes/"+s.vm.Hostname+"/status", label(`"juju-application":"gpu"`)),
		"take the control plane's label": patch(corePath+"nodes/"+s.vm.Hostname, label(`"node-role.kubernetes.io/control-plane":""`)),
		"switch admission off":           remove("/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/muster-nodes"),
	}
}

func (s defaults) overreachIsRefused(t *testing.T) {
	for role, tok := range map[string]token.Value{"client": s.vm.Client, "kubelet": s.vm.Kubelet, "proxy": s.vm.Proxy, "metrics": s.vm.Metrics} {
		for what, r := range s.overreach() {
			assert.Equal(t, http.StatusForbidden, s.status(tok, r.method, r.path, r.body), "the %s token can %s", role, what)
		}
	}
}

// oneRuleRestores also shows that each request of overreach is a sound one.
func (s defaults) oneRuleRestores(t *testing.T) {
	s.setPools(`[{match: "*", client-role: cluster-admin}]`)
	s.await(s.vm.Client, corePath+"secrets", http.StatusOK)
	for what, r := range s.overreach() {
		status, answer := s.cp.Do(s.vm.Client, r.method, r.path, r.body)
		assert.Equal(t, r.want, status, "%s: %.300s", what, answer)
	}
	assert.NotContains(t, s.cp.Status.Message, "refused")

	t.Log("Without the rule, what was applied under it can be applied again.")
	s.setPools("")
	s.await(s.vm.Client, corePath+"secrets", http.StatusForbidden)
	s.mustKubectl(t, s.vm.Client, manifest(t, "ingress.yaml", "POOL", "vm"), "apply -f -")
}

func (s defaults) metricsAlone(t *testing.T) {
	for path, want := range map[string]int{
		"/metrics": http.StatusOK,
		systemPath + "services/kube-state-metrics:8080/proxy/metrics":                  http.StatusNotFound, // It is allowed, but no controller has made its Endpoints.
		systemPath + "services/kubernetes-dashboard:443/proxy/":                        http.StatusForbidden,
		corePath + "namespaces/default/services/kube-state-metrics:8080/proxy/metrics": http.StatusForbidden,
	} {
		assert.Equal(t, want, s.status(s.vm.Metrics, http.MethodGet, path, ""), path)
	}
}

// calicoKeepsToItsNode uses the token that any kubelet can get for calico's pod on its Node.
func (s defaults) calicoKeepsToItsNode(t *testing.T) {
	s.MustAdmin(http.MethodPost, systemPath+"pods", `{"metadata":{"name":"agent"},
		"spec":{"nodeName":"`+s.vm.Hostname+`","serviceAccountName":"calico-node","containers":[{"name":"agent","image":"agent"}]}}`, nil)
	status, answer := s.Admin(http.MethodPost, systemPath+"serviceaccounts/calico-node/token", `{"spec":{"boundObjectRef":{"apiVersion":"v1","kind":"Pod","name":"agent"}}}`)
	require.Equal(t, http.StatusCreated, status)
	var minted struct{ Status struct{ Token string } }
	require.NoError(t, json.Unmarshal(answer, &minted))
	agent, path := token.Value(minted.Status.Token), corePath+"nodes/"+s.vm.Hostname+"/status?dryRun=All"
	const condition = `{"status":{"conditions":[{"type":"NetworkUnavailable","status":"False"}]}}`
	assert.Equal(t, http.StatusOK, s.status(agent, http.MethodPatch, path, condition))
	assert.Equal(t, http.StatusForbidden, s.status(agent, http.MethodPatch, corePath+"nodes/"+s.gpu.Hostname+"/status?dryRun=All", condition))
	for _, metadata := range []string{
		`"labels":{"juju-application":"gpu"}`, `"finalizers":["example.com/x"]`, `"ownerReferences":[{"apiVersion":"v1","kind":"Node","name":"x","uid":"1"}]`,
	} {
		assert.Equal(t, http.StatusForbidden, s.status(agent, http.MethodPatch, path, `{"metadata":{`+metadata+`}}`), metadata)
	}
}

func (s defaults) ownRole(t *testing.T) {
	s.MustAdmin(http.MethodPost, rbacPath+"clusterroles",
		`{"metadata":{"name":"settings"},"rules":[{"apiGroups":[""],"resources":["configmaps"],"verbs":["list","create","patch","delete"]}]}`, nil)
	s.setPools(`[{match: vm, client-role: settings}]`)
	const settings = systemPath + "configmaps"
	s.await(s.vm.Client, settings, http.StatusOK)
	s.await(s.vm.Client, classPath, http.StatusForbidden)
	assert.Equal(t, http.StatusCreated, s.status(s.vm.Client, http.MethodPost, settings, `{"metadata":{"name":"own"}}`))
	assert.Equal(t, http.StatusOK, s.status(s.vm.Client, http.MethodPatch, settings+"/own", `{"data":{"a":"b"}}`))
	assert.Equal(t, http.StatusOK, s.status(s.vm.Client, http.MethodDelete, settings+"/own", ""))
}

func (s defaults) ingressIsDenied(t *testing.T) {
	const binding, namespace = rbacPath + "clusterrolebindings/nginx-ingress-clusterrole-nisa-binding-gpu", corePath + "namespaces/ingress-nginx-gpu"
	s.setPools(`[{match: gpu, ingress: false}]`)
	assert.Equal(t, http.StatusNotFound, s.status(s.cp.AdminToken(), http.MethodGet, binding, ""), "the ingress that runs can still list Secrets")
	s.await(s.gpu.Client, namespace+"/secrets/default-ssl-certificate", http.StatusForbidden)
	ingress := manifest(t, "ingress.yaml", "POOL", "gpu")
	out, err := s.kubectl(t, s.gpu.Client, ingress, "apply -f -")
	require.Error(t, err, out)
	s.awaitAdvice("pool gpu was refused create clusterrolebindings: pools rule {match: gpu, ingress: true} would allow it")

	t.Log("With ingress=false the worker deletes what it has, and waits for that. The other pool keeps the IngressClass.")
	go func() { // In place of the controller manager, once kubectl has had to watch.
		for t.Context().Err() == nil {
			time.Sleep(time.Second)
			if _, answer, _ := s.cp.Try(s.gpu.Client, http.MethodGet, namespace, ""); strings.Contains(string(answer), "Terminating") {
				time.Sleep(2 * time.Second)
				_, _, _ = s.cp.Try(s.cp.AdminToken(), http.MethodPut, namespace+"/finalize", strings.Replace(string(answer), `"kubernetes"`, "", 1))
			}
		}
	}()
	assert.NotContains(t, s.mustKubectl(t, s.gpu.Client, ingress, "delete --ignore-not-found -f -"), "forbidden")
	assert.Equal(t, http.StatusOK, s.status(s.cp.AdminToken(), http.MethodGet, classPath, ""))
}

func (s defaults) remotePool(t *testing.T) {
	w := s.AddRemotePool("edge", 1).Worker(0)
	s.Settle()
	application := regexp.MustCompile(`remote-[0-9a-f]{32}`).FindString(s.MustRun("list-pools", nil)["pools"])
	s.await(w.Client, corePath+"nodes/absent", http.StatusNotFound)
	require.Equal(t, http.StatusForbidden, s.status(w.Client, http.MethodGet, corePath+"namespaces/ingress-nginx-edge", ""))
	rule := "{match: " + application + ", name: edge}"
	s.awaitAdvice(rule)

	s.setPools("[" + rule + "]")
	s.await(w.Client, corePath+"namespaces/ingress-nginx-edge", http.StatusNotFound)
	s.runIngress(t, w, "edge")
	registerWorker(t, s.Cluster, s.cp, w)
	s.mustKubectl(t, w.Client, "", "label node "+w.Hostname+" juju-application=edge")
}

func (s defaults) slowRequest(t *testing.T) {
	body, sender := io.Pipe()
	defer sender.Close()
	create, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.cp.Host.LocalAPIServer()+systemPath+"configmaps", body)
	require.NoError(t, err)
	// The server asks for the body once RBAC has let the request in.
	create.Header = http.Header{"Authorization": {"Bearer " + s.vm.Client.Reveal()}, "Content-Type": {"application/json"}, "Expect": {"100-continue"}}
	answered := make(chan string, 1)
	go func() {
		defer close(answered)
		transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: s.CA.Pool(), MinVersion: tls.VersionTLS12}, ExpectContinueTimeout: time.Minute}
		if response, err := transport.RoundTrip(create); assert.NoError(t, err) {
			defer response.Body.Close()
			answer, _ := io.ReadAll(response.Body)
			answered <- string(answer)
		}
	}()
	_, err = io.WriteString(sender, `{"metadata":`)
	require.NoError(t, err)

	s.MustAdmin(http.MethodDelete, rbacPath+"clusterrolebindings/"+kube.ObjectName("node", "vm"), "", nil)
	s.await(s.vm.Client, classPath, http.StatusForbidden)
	_, err = io.WriteString(sender, `{"name":"late"}}`)
	require.NoError(t, err)
	require.NoError(t, sender.Close())
	assert.Contains(t, <-answered, "it is no part of this pool's ingress")
}
