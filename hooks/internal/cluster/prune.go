package cluster

import (
	"cmp"
	"strconv"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/nodes"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/words"
)

type pruneParams struct {
	DryRun bool `json:"dry-run"`
}

// pruneNodes deletes the orphans that are not Ready. One that is Ready may still run pods.
func pruneNodes(u *reactive.Unit, client *kube.Client, p pruneParams) (reactive.Results, error) {
	plan, err := nodePlan(u)
	if err != nil {
		return nil, err
	}
	all, err := client.Nodes(u.Context())
	if err != nil {
		return nil, err
	}
	members, err := joinedNodes(u)
	if err != nil {
		return nil, err
	}
	strays := nodes.Survey(all, append(members, plan.Holders...))
	var pruned []string
	var kept []kube.Node
	var failure error
	for _, node := range strays.Orphans {
		prune := !node.Ready()
		if prune && !p.DryRun {
			err := client.DeleteNode(u.Context(), node)
			prune, failure = err == nil, cmp.Or(failure, err)
		}
		if prune {
			pruned = append(pruned, node.Name)
		} else {
			kept = append(kept, node)
		}
	}
	results := reactive.Results{"count": strconv.Itoa(len(pruned)), "nodes": words.List(pruned, maxNodesListed)}
	if len(kept) > 0 {
		results["kept"] = words.List(nodeNames(kept), maxNodesListed)
	}
	if p.DryRun {
		return results, nil
	}
	strays.Orphans = kept
	last := lastSweep.Get(u.Host)
	last.Strays = describeStrays(u, strays)
	return results, cmp.Or(failure, lastSweep.Save(u.Host, last))
}

// leaderPrunes keeps a follower, which may not know of a new unit yet, from
// taking that unit's Node for an orphan.
func leaderPrunes(u *reactive.Unit) error {
	err := model.IsLeader(u)
	if errors.Is(err, reactive.Skip) {
		return errors.Errorf("only the leader prunes Nodes: juju run %s/leader %s", u.Env.Application(), u.Env.Action)
	}
	return err
}

// maxNodesListed keeps a list of the longest Node names within an action's result.
const maxNodesListed = 400
