package hooks

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/juju/errors"
	"gopkg.in/yaml.v3"

	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/label"
	"github.com/muster-charm/muster/lib/nodes"
	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/pools"
	"github.com/muster-charm/muster/lib/reactive"
)

var checkPools = reactive.Handler{
	Name: "check-pools",
	When: []reactive.Condition{isLeader, notDying},
	Run: func(u *reactive.Unit) error {
		ledger, err := servedLedger.Of(u)
		if err != nil {
			return err
		}
		rules, err := poolRules.Of(u)
		if err != nil {
			return err
		}
		if idle := idleRules(rules, append(ledger.Applications(), u.Env.Application())); len(idle) > 0 {
			u.Warn("no application matches pools %s", identity.Some(idle, fewNames))
		}
		return nil
	},
}

func idleRules(rules pools.Rules, applications []string) []string {
	var idle []string
	for _, number := range rules.Unmatched(applications) {
		idle = append(idle, fmt.Sprintf("rule %d (%s)", number, rules[number-1].Match))
	}
	return idle
}

// poolView is one application in the result of list-pools.
type poolView struct {
	Units       string    `yaml:"units"`
	Rules       []int     `yaml:"rules,flow"`
	Labels      label.Set `yaml:"labels"`
	Taints      []string  `yaml:"taints"`
	ClientRole  string    `yaml:"client-role,omitempty"`
	TokenTTL    string    `yaml:"token-ttl"`
	TokenExpiry string    `yaml:"token-expiry"`
}

// listPools shows the rules in force, and needs no API server.
var listPools = reactive.NewAction("list-pools", func(u *reactive.Unit, _ struct{}) (reactive.Results, error) {
	ledger, err := servedLedger.Of(u)
	if err != nil {
		return nil, err
	}
	plan, err := nodePlan.Of(u)
	if err != nil {
		return nil, err
	}
	units := map[string][]string{}
	for _, holder := range ledger.Holders {
		if holder.Kind == identity.Requirer || holder.Kind == identity.ControlPlane {
			units[holder.Application()] = append(units[holder.Application()], holder.Name)
		}
	}
	views := map[string]poolView{}
	for application, names := range units {
		views[application] = viewPool(plan, application, names, ledger.Policies[application])
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(views); err != nil {
		return nil, errors.Annotate(err, "cannot list the pools")
	}
	results := reactive.Results{"pools": text.String(), "count": strconv.Itoa(len(views))}
	if idle := idleRules(plan.Rules, sortedKeys(units)); len(idle) > 0 {
		results["unmatched"] = strings.Join(idle, ", ")
	}
	return results, nil
})

func viewPool(plan nodes.Plan, application string, units []string, policy identity.Policy) poolView {
	pool, assignment := plan.Rules.For(application), plan.For("", application)
	view := poolView{
		Units:       unitRanges(application, units),
		Rules:       pool.Matched,
		Labels:      assignment.Labels,
		Taints:      assignment.Taints.Strings(),
		TokenTTL:    options.FormatDuration(policy.TTL),
		TokenExpiry: "soft",
	}
	if application != plan.ControlPlane {
		view.ClientRole = pool.ClientRole
	}
	if policy.Hard {
		view.TokenExpiry = "hard"
	}
	return view
}

// unitRanges writes an application's units as vm/0-2,7, so that thousands of
// them fit in an action's result.
func unitRanges(application string, units []string) string {
	var numbers []int
	for _, unit := range units {
		if n, err := strconv.Atoi(strings.TrimPrefix(unit, application+"/")); err == nil {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	var ranges []string
	for i := 0; i < len(numbers); i++ {
		first := i
		for i+1 < len(numbers) && numbers[i+1] == numbers[i]+1 {
			i++
		}
		if i == first {
			ranges = append(ranges, strconv.Itoa(numbers[i]))
		} else {
			ranges = append(ranges, fmt.Sprintf("%d-%d", numbers[first], numbers[i]))
		}
	}
	return application + "/" + strings.Join(ranges, ",")
}

type pruneParams struct {
	DryRun bool `json:"dry-run"`
}

// pruneNodes deletes the orphans that are not Ready. One that is Ready may still run pods.
var pruneNodes = newAPIAction("prune-nodes", func(u *reactive.Unit, client *kube.Client, p pruneParams) (reactive.Results, error) {
	plan, err := nodePlan.Of(u)
	if err != nil {
		return nil, err
	}
	all, err := client.Nodes(u.Context())
	if err != nil {
		return nil, err
	}
	strays := nodes.Survey(all, plan.Holders)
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
	results := reactive.Results{"count": strconv.Itoa(len(pruned)), "nodes": identity.Some(pruned, maxNodesListed)}
	if len(kept) > 0 {
		results["kept"] = identity.Some(nodeNames(kept), maxNodesListed)
	}
	if p.DryRun {
		return results, nil
	}
	strays.Orphans = kept
	last := lastSweep(u)
	last.Strays = describeStrays(u, strays)
	return results, cmp.Or(failure, saveSweep(u, last))
}, leaderPrunes)

// leaderPrunes keeps a follower, which may not know of a new unit yet, from
// taking that unit's Node for an orphan.
func leaderPrunes(u *reactive.Unit) error {
	err := isLeader(u)
	if errors.Is(err, reactive.Skip) {
		return errors.Errorf("only the leader prunes Nodes: juju run %s/leader %s", u.Env.Application(), u.Env.Action)
	}
	return err
}

// maxNodesListed keeps a list of the longest Node names within an action's result.
const maxNodesListed = 400
