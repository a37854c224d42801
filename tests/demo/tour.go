package main

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/kubeconfig"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/charms"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
	"github.com/muster-charm/muster/tests/kubebin"
	"github.com/muster-charm/muster/tests/machine"
)

const (
	application = "kubernetes-control-plane"
	overlap     = "3s"
	// refusalBound is how long an API server may go on accepting a dead token.
	refusalBound = 15 * time.Second
)

// tour is the story of one control plane, two workers and a machine that joins by itself.
type tour struct {
	*stage
	showHooks bool

	cluster   *cluster.Cluster
	cp        *cluster.ControlPlane
	metal, vm *charms.Worker
	// userData is the result cloud-init of create-join-token.
	userData string
	// starts is how often each service had started before any worker joined.
	starts map[string]int
}

func (t *tour) run() {
	t.say("Muster gives every unit of every worker application its own Kubernetes tokens.")
	t.say("Here the packed charm, etcd and kube-apiserver are real, and listen on loopback.")
	t.say("Juju, systemd and the workers are stand-ins. A line with $ is what you would")
	t.say("type in a real model. A line with ✓ has just been checked.")

	t.deploy()
	t.invite()
	t.starts = t.cp.Machine.AllStarts()
	t.join()
	t.tryTokens()
	t.tryNodes()
	t.list()
	t.rotate()
	t.remove()
	t.autoscale()

	t.chapter("What did not happen")
	t.claim(maps.Equal(t.starts, t.cp.Machine.AllStarts()), "no control-plane service restarted for the joins, the rotations or the removals")
	t.cluster.UpdateStatus() // This one may share the day of a token's last use.
	t.claim(len(cluster.Changes(t.cluster.UpdateStatus()...)) == 0, "a hook with nothing to do wrote no file, databag or secret")
}

func (t *tour) deploy() {
	t.chapter("Start a control plane")
	programs, err := kubebin.FindContext(t.ctx)
	t.check(err)
	t.say("Kubernetes comes from %s.", filepath.Dir(programs[machine.APIServer]))
	t.say("The first run compiles the charm, which can take a few minutes.")
	t.containCompiler()
	t.typed("make charm")
	t.typed("juju deploy ./dist/%s_%s.charm ...", application, runtime.GOARCH)
	needs := []string{"easyrsa", "etcd", "containerd", "calico"}
	t.cluster = cluster.Deploy(t, cluster.Options{
		Mode: cluster.Packed, Thrifty: true, Name: application, Without: needs, Config: map[string]string{"rotation-overlap": overlap},
	})
	t.cp = t.cluster.Leader()
	t.cluster.AfterHook(t.afterHook)
	t.cluster.Settle()
	t.showStatus()

	for i, add := range []func(){t.cluster.AddEasyRSA, t.cluster.AddEtcd, t.cluster.AddContainerd, t.cluster.AddCalico} {
		t.typed("juju integrate %s %s", application, needs[i])
		add()
	}
	t.say("Muster is starting its webhook and the API server...")
	t.cluster.Settle()
	t.cluster.WaitActive()
	t.showStatus()

	status, _ := t.cp.Do(t.cp.AdminToken(), http.MethodGet, "/readyz", "")
	t.claim(status == http.StatusOK, "kube-apiserver %s is ready at %s", t.cluster.App.Version, t.cp.Host.LocalAPIServer())
}

// containCompiler gives go build a directory that is removed with the rest. It
// leaves its own behind on Ctrl-C.
func (t *tour) containCompiler() {
	dir, err := os.MkdirTemp(os.Getenv("GOTMPDIR"), "muster-build")
	t.check(err)
	t.Cleanup(func() {
		if err := os.RemoveAll(dir); err != nil {
			t.Logf("cannot remove the compiler's files: %v", err)
		}
	})
	t.check(os.Setenv("GOTMPDIR", dir))
}

// afterHook is where an interrupted demo stops.
func (t *tour) afterHook(record *juju.Record) {
	t.stopIfInterrupted()
	if t.showHooks && record.Unit == t.cp.Unit {
		t.say("    ran %s", record)
	}
}

// showStatus prints the control plane's status, a clause to a line.
func (t *tour) showStatus() {
	t.typed("juju status %s", application)
	state := string(t.cp.Status.State)
	for clause := range strings.SplitSeq(t.cp.Status.Message, "; ") {
		t.say("    %-7s  %s", state, clause)
		state = ""
	}
}

func (t *tour) join() {
	t.chapter("Add two worker applications")
	t.say("Each has a unit number 0. Muster knows a unit by its whole name.")
	add := func(name, hostname string) *charms.Worker {
		t.typed("juju deploy %s", strings.Join(slices.Compact([]string{"kubernetes-worker", name}), " "))
		t.typed("juju integrate %s:kube-control %s", application, name)
		w := t.cluster.AddPool(name, 1).Worker(0)
		w.Hostname = hostname
		t.cluster.Settle()
		t.claim(len(w.All()) == 3, "%s has a kubelet, a proxy and a client token", w)
		return w
	}
	t.metal = add("kubernetes-worker", "metal-a")
	first := t.metal.Tokens
	t.vm = add("kubernetes-worker-vm", "vm-a")
	t.claim(t.metal.Tokens == first, "%s keeps the tokens that it had", t.metal)
	t.claim(!overlaps(t.metal.Tokens, t.vm.Tokens), "the two share no token")
	t.claim(len(t.metal.Control.Creds) == 1 && len(t.vm.Control.Creds) == 1, "neither application can read the other's")
	t.showStatus()
}

func (t *tour) tryTokens() {
	t.chapter("Ask the API server who each token is")
	t.say("A token is only ever shown by its public id.")
	for _, w := range []*charms.Worker{t.metal, t.vm} {
		t.say("  %s", w)
		for _, held := range []struct {
			role, user string
			token      token.Value
		}{
			{"kubelet", "system:node:" + w.Hostname, w.Kubelet},
			{"proxy", "system:kube-proxy", w.Proxy},
			{"client", "muster:" + w.Name, w.Client},
		} {
			who, ok := t.cp.Review(held.token)
			t.claim(ok && who.User == held.user && who.UID == w.Name, "%-7s %s is %s", held.role, held.token.ID(), held.user)
		}
	}
	forged := token.Value("muster_" + t.metal.Kubelet.ID() + "_" + strings.Repeat("A", 43))
	t.claim(t.accepted(forged) == 0, "a real id with a made-up secret is refused")
}

func (t *tour) tryNodes() {
	t.chapter("Let each kubelet register its Node")
	for _, w := range []*charms.Worker{t.metal, t.vm} {
		status, _ := t.cp.Do(w.Kubelet, http.MethodPost, "/api/v1/nodes", fmt.Sprintf(`{"metadata":{"name":%q}}`, w.Hostname))
		t.claim(status == http.StatusCreated, "%s registers %s", w, w.Hostname)
	}
	label := func(node string) int {
		status, _ := t.cp.Do(t.metal.Kubelet, http.MethodPatch, "/api/v1/nodes/"+node, `{"metadata":{"labels":{"rack":"7"}}}`)
		return status
	}
	t.claim(label(t.metal.Hostname) == http.StatusOK, "%s may label its own Node", t.metal)
	t.claim(label(t.vm.Hostname) == http.StatusForbidden, "it may not label %s: 403 Forbidden", t.vm.Hostname)
}

func (t *tour) list() {
	t.chapter("List the identities")
	listed := t.action("list-identities", nil)
	t.show(keepColumns(listed["identities"], "HOLDER", "ROLE", "TOKEN-ID", "STATE"))
	t.say("The full table also has each token's user, groups, issue time and last use.")
	t.claim(listed["count"] == strconv.Itoa(len(t.cp.Rows())), "all %s tokens of %s are listed", listed["count"], host.TokenFile)
}

func (t *tour) rotate() {
	t.chapter("Rotate one worker's tokens")
	old, bystander := t.metal.Tokens, t.vm.Tokens
	t.action("rotate-tokens", juju.Params{"unit": t.metal.Name})
	t.cluster.Settle()
	t.claim(!overlaps(old, t.metal.Tokens), "%s has three new tokens", t.metal)
	t.claim(t.vm.Tokens == bystander, "%s keeps its own", t.vm)
	listed := t.action("list-identities", juju.Params{"unit": t.metal.Name})
	t.show(keepColumns(listed["identities"], "HOLDER", "ROLE", "TOKEN-ID", "STATE"))
	t.claim(t.accepted(old.All()...) == 3, "the old ones still work, so a slow worker is not cut off")
	t.claim(t.accepted(t.metal.All()...) == 3, "the new ones work too")

	t.say("Their first use starts rotation-overlap: %s here, 10m by default. Waiting...", overlap)
	t.await("the old tokens are retired", func() bool {
		time.Sleep(time.Second)
		t.cluster.UpdateStatus()
		return !slices.ContainsFunc(old.All(), t.cp.Accepts)
	})
	t.claimRefused(old.All(), "the old tokens")
	t.claim(t.accepted(t.metal.All()...) == 3, "the new ones still work")
}

func (t *tour) remove() {
	t.chapter("Remove a worker")
	held := t.vm.Tokens
	t.claim(t.accepted(held.All()...) == 3, "%s is still at work", t.vm)
	t.typed("juju remove-unit %s", t.vm)
	t.vm.Remove()
	t.cluster.Settle()
	t.claimRefused(held.All(), "its tokens")
	t.claim(t.accepted(t.metal.All()...) == 3, "%s carries on", t.metal)
	t.claim(t.action("prune-nodes", nil)["nodes"] == t.vm.Hostname, "the Node that it left behind, %s, is deleted", t.vm.Hostname)
	t.cluster.UpdateStatus()
	t.showStatus()
}

// stayOpen leaves the cluster to the reader, until Ctrl-C.
func (t *tour) stayOpen() {
	t.chapter("Your turn")
	config, err := kubeconfig.Parse([]byte(t.action("get-kubeconfig", juju.Params{"reason": "demo"})["kubeconfig"]))
	t.check(err)
	t.cluster.Settle()
	config.Server = t.cp.Host.LocalAPIServer() // The unit's own address is made up.
	const file = host.UbuntuHome + "/demo-kubeconfig"
	t.cp.WriteFile(file, config.YAML())
	t.claim(t.accepted(config.Token) == 1, "you have an administrator's token of your own, %s", config.Token.ID())

	typed := t.installJuju()
	t.say("In another terminal:\n")
	t.say("  unit=%s", shellWord(t.cp.Host.Root))
	t.say(`  export KUBECONFIG="$unit%s" PATH="$unit%s:$PATH"`, file, filepath.Dir(host.Binary))
	t.say("  kubectl auth whoami")
	t.say("  kubectl get nodes --show-labels")
	t.say(`  muster list "$unit%s"`, host.TokenFile)
	t.say("  juju run %s/leader list-events since=1h holder=%s", application, t.vm)
	t.say("\nNo kubelet runs, so no Node becomes Ready. Press Ctrl-C to stop and clean up.")
	t.say("docs/tutorial/revoke-a-token.md carries on from here.")
	t.answerJuju(typed)
}

// action runs an action, and shows the command for it.
func (t *tour) action(name string, params juju.Params) map[string]string {
	command := fmt.Sprintf("juju run %s/leader %s", application, name)
	for _, key := range slices.Sorted(maps.Keys(params)) {
		command += fmt.Sprintf(" %s=%v", key, params[key])
	}
	t.typed("%s", command)
	return t.cluster.MustRun(name, params)
}

// accepted returns how many of the tokens the API server accepts.
func (t *tour) accepted(tokens ...token.Value) (count int) {
	for _, tok := range tokens {
		if _, ok := t.cp.Review(tok); ok {
			count++
		}
	}
	return count
}

// claimRefused waits for the API server to forget tokens that have just died.
func (t *tour) claimRefused(dead []token.Value, name string) {
	t.say("The API server may remember a good token for ten seconds. Waiting...")
	began := time.Now()
	t.await(name+" are refused", func() bool {
		asked := time.Since(began)
		live := t.accepted(dead...)
		if live > 0 && asked > refusalBound {
			t.Fatalf("%s still work after %.0f s", name, asked.Seconds())
		}
		return live == 0
	})
	t.say("  ✓ %s get 401 Unauthorized after %.0f s", name, time.Since(began).Seconds())
}

func overlaps(a, b charms.Tokens) bool {
	return slices.ContainsFunc(a.All(), func(tok token.Value) bool { return slices.Contains(b.All(), tok) })
}
