package cluster

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/label"
	"github.com/muster-charm/muster/lib/listing"
	"github.com/muster-charm/muster/lib/nodes"
	"github.com/muster-charm/muster/lib/pools"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/sets"
	"github.com/muster-charm/muster/lib/when"
	"github.com/muster-charm/muster/lib/words"
)

func checkPools(u *reactive.Unit, l *identity.Ledger, rules pools.Rules) error {
	if idle := idleRules(rules, slices.Concat(l.Applications(), l.Joining.Pools, []string{u.Env.Application()})); len(idle) > 0 {
		u.Warn("no application matches pools %s", words.List(idle, words.InStatus))
	}
	return nil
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
	Units string `yaml:"units,omitempty"`
	// Joined is set for a pool of nodes that Juju does not manage.
	Joined     *joinedView `yaml:"joined,omitempty"`
	Rules      []int       `yaml:"rules,flow"`
	Labels     label.Set   `yaml:"labels"`
	Taints     []string    `yaml:"taints"`
	ClientRole string      `yaml:"client-role,omitempty"`
	Rights     string      `yaml:"rights,omitempty"`
	// Exposed gives the units whose tokens others can read, and why.
	Exposed     map[string]string `yaml:"exposed-tokens,omitempty"`
	TokenTTL    string            `yaml:"token-ttl"`
	TokenExpiry string            `yaml:"token-expiry"`
}

type joinedView struct {
	Nodes      int             `yaml:"nodes"`
	FreeAfter  string          `yaml:"free-after,omitempty"`
	JoinTokens []joinTokenView `yaml:"join-tokens"`
}

// joinTokenView is a token that new machines are given.
type joinTokenView struct {
	ID          string    `yaml:"token-id"`
	Expires     time.Time `yaml:"expires,omitempty"`
	MaxNodes    int       `yaml:"max-nodes,omitempty"`
	NamePattern string    `yaml:"name-pattern,omitempty"`
	Secret      string    `yaml:"secret,omitempty"`
}

// listPools shows the rules in force, and needs no API server.
func (f Feature) listPools(u *reactive.Unit, p formatParams) (reactive.Results, error) {
	format, err := listing.ParseFormat(p.Format)
	if err != nil {
		return nil, err
	}
	l, err := ledger.Current(u)
	if err != nil {
		return nil, err
	}
	plan, err := nodePlan(u)
	if err != nil {
		return nil, err
	}
	rights, err := f.Rights(u)
	if err != nil {
		return nil, err
	}
	units := map[string][]string{}
	for _, holder := range l.Holders {
		if holder.Kind == identity.Requirer || holder.Kind == identity.ControlPlane {
			units[holder.Application()] = append(units[holder.Application()], holder.Name)
		}
	}
	views := map[string]*poolView{}
	for application, names := range units {
		views[application] = viewPool(plan, application, names, l.Policies[application])
	}
	members := ledger.Members(u, l)
	for _, pool := range l.Joining.Pools {
		views[pool] = viewPool(plan, pool, units[pool], l.Policies[pool])
		views[pool].Joined = viewJoined(l, pool, members, plan.Rules.For(pool))
	}
	exposures := l.Exposures()
	for _, r := range rights {
		view := views[r.Application]
		view.ClientRole, view.Rights, view.Exposed = r.Role, r.Summary(), exposedUnits(r.Application, exposures)
	}
	text, err := renderPools(views, format)
	if err != nil {
		return nil, err
	}
	results := reactive.Results{"pools": text, "count": strconv.Itoa(len(views))}
	if idle := idleRules(plan.Rules, sets.Sorted(views)); len(idle) > 0 {
		results["unmatched"] = strings.Join(idle, ", ")
	}
	return results, nil
}

func viewPool(plan nodes.Plan, application string, units []string, policy identity.Policy) *poolView {
	pool, assignment := plan.Rules.For(application), plan.For("", application)
	view := &poolView{
		Units:       unitRanges(application, units),
		Rules:       pool.Matched,
		Labels:      assignment.Labels,
		Taints:      assignment.Taints.Strings(),
		TokenTTL:    when.FormatDuration(policy.TTL),
		TokenExpiry: "soft",
	}
	if policy.Hard {
		view.TokenExpiry = "hard"
	}
	return view
}

func viewJoined(l *identity.Ledger, pool string, members []claim.Member, rules pools.Pool) *joinedView {
	view := &joinedView{}
	if rules.FreeAfter != nil {
		view.FreeAfter = when.FormatDuration(*rules.FreeAfter)
	}
	for _, m := range members {
		if m.Pool == pool {
			view.Nodes++
		}
	}
	for _, h := range l.Joiners() {
		if t, has := h.JoinToken(); has && h.Application() == pool {
			in := h.Invitation
			view.JoinTokens = append(view.JoinTokens, joinTokenView{t.ID(), t.Terms.Expires, in.MaxNodes, in.NamePattern, in.Secret})
		}
	}
	return view
}

func exposedUnits(application string, exposures []identity.Exposure) map[string]string {
	units := map[string][]string{}
	for _, e := range exposures {
		if e.Application == application {
			units[e.Why] = append(units[e.Why], e.Unit)
		}
	}
	exposed := map[string]string{}
	for why, names := range units {
		exposed[unitRanges(application, names)] = why
	}
	return exposed
}

// unitRanges writes an application's units as vm/0-2,7, so that thousands of
// them fit in an action's result.
func unitRanges(application string, units []string) string {
	if len(units) == 0 {
		return ""
	}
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
