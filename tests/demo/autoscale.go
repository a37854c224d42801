package main

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/pools"
	"github.com/muster-charm/muster/tests/juju"
)

// invite comes before the services' starts are counted, as a cluster's first join token restarts its API servers.
func (t *tour) invite() {
	t.chapter("Make a join token")
	t.say("It lets machines that Juju does not manage join a pool, as an autoscaling group needs.")
	t.userData = t.action("create-join-token", juju.Params{"pool": "spot", "name-pattern": "spot-*"})["cloud-init"]
	t.say("The API server restarts once, to trust the certificates of such nodes...")
	t.cluster.Settle()
	t.cluster.WaitActive()
	t.claim(strings.HasPrefix(t.userData, "#cloud-config"), "the result has user data for cloud-init")
}

func (t *tour) autoscale() {
	t.chapter("Let a machine join by itself")
	t.say("No hook runs for this. The machine spot-a boots with that user data, which runs:")
	t.typed("muster join --server ... --ca-file ... --token-file ...")
	spot := t.cluster.AddInstance("spot-a")
	out, err := spot.Boot(t.userData)
	t.check(err)
	t.show(out)
	old := spot.Tokens()
	who, _ := t.cp.Review(old[0])
	t.claim(who.User == "system:node:spot-a", "it has made tokens of its own, and %s is %s", old[0].ID(), who.User)
	var node kube.Node
	t.check(json.Unmarshal(spot.Register(), &node))
	t.claim(node.Labels[pools.ApplicationLabel] == "spot", "its Node has the pool's label as it registers")

	t.say("A second machine asks for the same name:")
	out, err = t.cluster.AddInstance("spot-a").Boot(t.userData)
	t.show(out)
	t.claim(err != nil && strings.Contains(out, "name_taken"), "it is refused, and says why")

	t.typed("muster renew --force")
	out, err = spot.Muster("renew", "--force")
	t.check(err)
	t.show(out)
	t.claim(!slices.Equal(old, spot.Tokens()) && t.accepted(slices.Concat(old, spot.Tokens())...) == 4, "its new tokens work, and for now the old ones too")
	t.claim(spot.Starts("kubelet") == 1, "its kubelet did not restart")

	t.say("The cloud takes the machine away, and its Node is deleted.")
	t.typed("kubectl delete node spot-a")
	t.cluster.MustAdmin(http.MethodDelete, "/api/v1/nodes/spot-a", "", nil)
	t.claimRefused(slices.Concat(old, spot.Tokens()), "its tokens")
	t.await("it is no longer listed", func() bool {
		return !strings.Contains(t.cluster.MustRun("list-identities", nil)["identities"], "spot/spot-a")
	})
}
