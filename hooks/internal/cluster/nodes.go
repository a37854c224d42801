package cluster

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/nodes"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/kubecontrol"
	"github.com/muster-charm/muster/lib/state"
	"github.com/muster-charm/muster/lib/words"
)

// sweepBudget bounds how long listing, and then relabelling, keep other hooks
// such as a revocation waiting. A later hook relabels the rest.
const sweepBudget = 30 * time.Second

// lastSweep holds the result of the leader's last look at every Node. Without
// one, a sweep is due.
var lastSweep = state.Named[sweep]("node-sweep.json")

// sweep lets the hooks that do not list Nodes keep the status as it was.
type sweep struct {
	// Applied is a digest of the rules, once they were tried on every Node.
	Applied string `json:"applied"`
	// Trouble says why a Node lacks them, and Strays describes those that no unit holds.
	Trouble string   `json:"trouble,omitempty"`
	Strays  []string `json:"strays,omitempty"`
}

// nodePlan gives what the Nodes are to carry. Its ControlPlaneLabels are nil
// while an option is invalid.
func nodePlan(u *reactive.Unit) (nodes.Plan, error) {
	l, err := ledger.Current(u)
	if err != nil {
		return nodes.Plan{}, err
	}
	plan := nodes.Plan{ControlPlane: u.Env.Application()}
	if plan.Rules, err = ledger.PoolRules(u); err != nil {
		return nodes.Plan{}, err
	}
	for _, node := range l.Nodes() {
		plan.Holders = append(plan.Holders, nodes.Holder(node))
	}
	if plan.Places, err = places(u); err != nil {
		return nodes.Plan{}, err
	}
	o, err := model.Options(u)
	if reactive.Fatal(err) {
		return nodes.Plan{}, err
	}
	plan.ControlPlaneLabels = o.Labels
	return plan, nil
}

// joinedNodes are read afresh. Ask after Nodes are listed, so that none is taken
// for a stray because it has only just joined.
func joinedNodes(u *reactive.Unit) (holders []nodes.Holder, _ error) {
	l, err := ledger.Current(u)
	if err != nil {
		return nil, err
	}
	members, err := ledger.MembersNow(u, l)
	for _, m := range members {
		holders = append(holders, nodes.Holder{Unit: m.Holder(), Application: m.Pool, Name: m.Node})
	}
	return holders, err
}

// labelNodes brings existing Nodes in line with the rules. Admission has already
// labelled a worker that joins, so most hooks look only at the control plane's
// own Nodes and cost the same at any size.
func labelNodes(u *reactive.Unit, client *kube.Client, plan nodes.Plan) (err error) {
	last := lastSweep.Get(u.Host)
	if sweepIsDue(u, last, plan) {
		last, err = sweepNodes(u, client, plan, joinedNodes)
	} else {
		err = labelControlPlane(u, client, plan)
	}
	if last.Applied == "" {
		u.RunAgain()
	}
	for _, warning := range append(last.Strays, last.Trouble) {
		u.Warn("%s", warning)
	}
	return err
}

func sweepIsDue(u *reactive.Unit, last sweep, plan nodes.Plan) bool {
	if u.Env.Relation.Endpoint == kubecontrol.Endpoint {
		// A Node can register between a cluster's first start and that of admission.
		neverSwept := last.Applied == "" && last.Trouble == ""
		return neverSwept
	}
	return last.Applied != digestOf(plan) || slices.Contains([]string{"update-status", "leader-elected", "upgrade-charm"}, u.Env.Hook)
}

func digestOf(plan nodes.Plan) string {
	plan.Holders = nil
	text, _ := json.Marshal(plan) // It holds only strings, numbers and booleans.
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:])
}

// sweepNodes labels every Node that a unit or a joined node holds, and reports the others. A
// Node that the cluster will not let it change does not hold up the rest.
func sweepNodes(u *reactive.Unit, client *kube.Client, plan nodes.Plan, joined reactive.Input[[]nodes.Holder]) (sweep, error) {
	ctx, cancel := context.WithTimeout(u.Context(), sweepBudget)
	defer cancel()
	all, err := listNodes(ctx, client, plan)
	if err != nil {
		return sweep{}, err
	}
	result := sweep{Applied: digestOf(plan)}
	// Until the daemon has told of joined nodes, any Node may be one.
	if members, err := joined(u); err == nil {
		plan.Holders = slices.Concat(plan.Holders, members)
		result.Strays = describeStrays(u, nodes.Survey(all, plan.Holders))
	}
	assignments, deadline := plan.Assignments(), u.Now().Add(sweepBudget)
	var edited []string
	for _, node := range all {
		assignment, held := assignments[node.Name]
		if !held || assignment.Settled(node) {
			continue
		}
		if u.Now().After(deadline) {
			result.Applied, result.Trouble = "", "option pools has yet to reach some Nodes"
			break
		}
		if err := client.EditNode(u.Context(), node, assignment.Apply); err != nil {
			result.Trouble = cmp.Or(result.Trouble, err.Error())
			if errors.Is(err, kube.Unavailable) {
				result.Applied = ""
			}
		} else if assignment.Undoes(node) {
			edited = append(edited, node.Name)
		}
	}
	noticeUndone(u, edited...)
	return result, lastSweep.Save(u.Host, result)
}

// listNodes asks only for metadata, unless Muster has taints to keep or take off.
func listNodes(ctx context.Context, client *kube.Client, plan nodes.Plan) ([]kube.Node, error) {
	if !plan.Rules.GiveTaints() {
		all, err := client.NodesMetadata(ctx)
		if err != nil || !slices.ContainsFunc(all, nodes.MayRecordTaints) {
			return all, err
		}
	}
	return client.Nodes(ctx)
}

func labelControlPlane(u *reactive.Unit, client *kube.Client, plan nodes.Plan) error {
	for name, assignment := range plan.OnlyControlPlane().Assignments() {
		node, err := client.Node(u.Context(), name)
		if err == nil {
			err = client.EditNode(u.Context(), node, assignment.Apply)
		}
		if err != nil && !errors.Is(err, errors.NotFound) {
			return err
		}
		if assignment.Undoes(node) {
			noticeUndone(u, name)
		}
	}
	return nil
}

func noticeUndone(u *reactive.Unit, names ...string) {
	if len(names) > 0 {
		u.Notice("undid an edit to the labels or taints of Node %s: change them in option pools or labels", words.List(names, words.InStatus))
	}
}

func describeStrays(u *reactive.Unit, strays nodes.Strays) []string {
	var warnings, mismatches []string
	if len(strays.Orphans) > 0 {
		warnings = append(warnings, fmt.Sprintf("orphaned Nodes %s: juju run %s/leader prune-nodes", words.List(nodeNames(strays.Orphans), words.InStatus), u.Env.Application()))
	}
	for _, m := range strays.Mismatches {
		mismatches = append(mismatches, fmt.Sprintf("Node %s is not %s, the name in the token of %s", m.Node, m.Holder.Name, m.Holder.Unit))
	}
	if len(mismatches) > 0 {
		warnings = append(warnings, words.List(mismatches, words.InStatus))
	}
	if len(strays.Unknown) > 0 {
		warnings = append(warnings, "no unit has a token for Nodes "+words.List(strays.Unknown, words.InStatus))
	}
	return warnings
}

func nodeNames(all []kube.Node) []string {
	names := make([]string, len(all))
	for i, node := range all {
		names[i] = node.Name
	}
	return names
}
