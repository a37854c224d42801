package diagnosis

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/words"
)

// journey follows one unit from its request to its first use of a token.
type journey struct {
	api    reactive.Input[*kube.Client]
	u      *reactive.Unit
	opened ledger.Opened
	ledger *identity.Ledger

	unit string
	// holder is nil until the leader has taken the unit's request in.
	holder *identity.Holder
	// nodeName is that of the Node to look for, and kubeletLog the way to its kubelet's log.
	nodeName, kubeletLog string
}

// pick finds the unit. Of several that ask for one node name, it takes the holder.
func (j *journey) pick(p diagnoseParams) error {
	for _, h := range j.ledger.Holders {
		asksForNode := p.Node != "" && strings.EqualFold(h.Request.User, identity.NodeUserPrefix+p.Node)
		if (h.Kind == identity.Requirer || h.Kind == identity.ControlPlane) && (h.Name == p.Unit || asksForNode) &&
			(j.holder == nil || j.holder.Refusal != "") {
			j.holder = h
		}
	}
	switch {
	case j.holder != nil:
		j.unit, j.kubeletLog = j.holder.Name, "juju exec --unit "+j.holder.Name+" -- journalctl -u '*kubelet*' -n 30"
		j.nodeName, _ = j.holder.Node()
	case p.Node != "":
		return errors.Errorf("cannot diagnose node %.253q: no unit asks for that name; give unit=<application>/<number> instead", p.Node)
	case !strings.Contains(p.Unit, "/"):
		return errors.Errorf("cannot diagnose unit %.253q: give it as <application>/<number>", p.Unit)
	default:
		j.unit = p.Unit
	}
	return nil
}

func (j *journey) steps() []step {
	steps := []step{
		{"related", j.related}, {"asked", j.asked}, {"name free", j.nameFree}, {"issued", j.issued},
		{"served by every unit", j.served}, {"published", j.published}, {"seen in use", j.inUse},
	}
	if j.holder != nil && strings.HasPrefix(j.holder.Request.User, identity.NodeUserPrefix) {
		steps = append(steps, step{"Node registered", j.registered}, step{"Node ready", j.ready})
	}
	return steps
}

func (j *journey) related() error {
	if j.holder != nil {
		return nil
	}
	joined, err := joinedUnits(j.u)
	if err != nil || slices.Contains(joined, j.unit) {
		return err
	}
	application := path.Dir(j.unit)
	if model.GoalOf(j.u).PresenceOf(identity.Key{Kind: identity.Requirer, Name: j.unit}) == model.Present {
		return failure("its agent has not joined the relation", "wait for its machine, and see juju status %s", j.unit)
	}
	return failure("no such unit is on a kube-control relation", "check the name, or juju integrate %s:kube-control %s",
		j.u.Env.Application(), application)
}

func (j *journey) asked() error {
	switch {
	case j.holder == nil:
		return failure("the leader has no request from it", "a worker asks once it has installed: see juju status %[1]s and "+
			"juju debug-log --include %[1]s. If it has, check that the agent of %[2]s/leader is running", j.unit, j.u.Env.Application())
	case j.holder.Request.Fault != "":
		return failure("%s", "mend that on %s, which then asks again", j.holder.Request.Fault, j.unit)
	}
	return nil
}

func (j *journey) nameFree() error {
	if j.holder.Refusal != "" {
		return failure("%s", "give its machine a host name of its own, or remove the unit that holds the name", j.holder.Refusal)
	}
	return nil
}

func (j *journey) issued() error {
	switch leader := j.u.Env.Application() + "/leader"; {
	case j.holder.Quarantined:
		return failure("it is quarantined: its tokens were revoked without reissue", "juju run %s rotate-tokens unit=%s", leader, j.unit)
	case len(j.holder.Tokens) == 0:
		return failure("the leader has yet to issue its tokens", "see juju status %s", leader)
	}
	return nil
}

func (j *journey) served() error {
	reports, err := ledger.Reports(j.u)
	if err != nil {
		return err
	}
	newest := slices.MaxFunc(j.holder.Tokens, func(a, b identity.Token) int { return cmp.Compare(a.Born, b.Born) })
	behind := slices.DeleteFunc(j.ledger.ControlPlane(), func(unit string) bool {
		if unit == j.u.Env.Unit {
			return j.opened.Before.Generation >= newest.Born
		}
		return max(reports[unit].Served, reports[unit].Ahead) >= newest.Born
	})
	if len(behind) > 0 {
		return failure("its newest tokens have not reached %s", wakeCure, words.List(behind, words.InResult), behind[0])
	}
	return nil
}

// wakeCure is for a control-plane unit that has fallen behind.
const wakeCure = "see juju status %s. Start its Juju agent, resolve its error, or remove the unit"

func (j *journey) published() error {
	h, application := j.holder, j.u.Env.Application()
	switch {
	case h.Unadmitted:
		return failure("first tokens wait until admission and the role bindings are in place", "get an API server up: juju run %s/leader diagnose", application)
	case h.Kind.Published() && j.ledger.Settings.NoDelivery:
		return failure("the option token-delivery or pools has never been valid", "mend the one that juju status %s names", application)
	case !h.Served(), j.ledger.WantsSecret(h) && h.Secret.Content == "":
		return failure("the leader has yet to send its tokens", "see juju status %s/leader", application)
	}
	return nil
}

func (j *journey) inUse() error {
	uses, err := ledger.LastUses(j.u)
	if err != nil {
		return err
	}
	used := func(state identity.State) bool {
		return slices.ContainsFunc(j.holder.Tokens, func(t identity.Token) bool { return t.State == state && !uses[t.ID()].IsZero() })
	}
	const cure = "see juju status %s: a worker takes no new tokens while it is blocked, and has to reach an API server. " +
		"Other control-plane units report a use only at their update-status"
	switch {
	case used(identity.Active):
		return nil
	case used(identity.Retiring):
		return failure("it has used only its old tokens", cure, j.unit)
	}
	return failure("no API server has been shown its tokens", cure, j.unit)
}

func (j *journey) node() (kube.Node, error) {
	client, err := j.api(j.u)
	if err != nil {
		return kube.Node{}, err
	}
	return client.Node(j.u.Context(), strings.ToLower(j.nodeName))
}

func (j *journey) registered() error {
	_, err := j.node()
	switch {
	case errors.Is(err, errors.NotFound):
		return failure("there is no Node %s", "read its kubelet's log: %s", j.nodeName, j.kubeletLog)
	case err != nil && !reactive.Fatal(err):
		return failure("%v", "juju run %s diagnose", err, j.u.Env.Unit)
	}
	return err
}

func (j *journey) ready() error {
	node, err := j.node()
	if err == nil && !node.Ready() {
		return failure("its kubelet does not report Ready", "kubectl describe node %s. Most often the network plugin or the container runtime is not up", node.Name)
	}
	return err
}
