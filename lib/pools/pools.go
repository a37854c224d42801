// Package pools reads the rules of the pools option, and works out what they
// give each worker application.
package pools

import (
	"maps"
	"path"
	"slices"
	"time"

	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/label"
)

const (
	// MaxRules is the most rules that Parse accepts.
	MaxRules = 256
	// MaxBytes is the longest text that Parse accepts. The text travels in the ledger.
	MaxBytes = 256 << 10
	// AutoRole, the default client-role, stands for what the pool's stock charms need.
	AutoRole = "auto"
	// AdminRole is the ClusterRole that allows everything.
	AdminRole = "cluster-admin"
	// StockLabel is where a stock charm puts its application's name on its Node.
	// A pool's ingress runs on the Nodes that have it.
	StockLabel = "juju-application"
	// ApplicationLabel names a Node's application. No rule may set it.
	ApplicationLabel = "node-restriction.kubernetes.io/juju-application"
)

// Rules is an ordered list of rules. The zero value has none, and gives every
// application the defaults.
type Rules []Rule

// Rule gives its settings to the applications whose name it matches.
type Rule struct {
	// Match is a glob, in the syntax of path.Match.
	Match string
	Settings
}

// Settings is what a rule can set. A zero field is not set.
type Settings struct {
	Labels label.Set
	Taints label.Taints
	// ClientRole is the ClusterRole of the pool's client tokens.
	ClientRole string
	// Ingress says whether AutoRole lets the pool run its ingress.
	Ingress *bool
	// Name is what an application in another model calls itself. Juju hides that.
	Name string
	// TTL overrides the token-ttl option; zero turns rotation off.
	TTL *time.Duration
	// Hard overrides the token-expiry option.
	Hard *bool
	// FreeAfter is how long a joined node may stay away before its Node is deleted; zero is for ever.
	FreeAfter *time.Duration
}

// Pool is the result of the rules for one application.
type Pool struct {
	Settings
	// Matched numbers the rules that applied, counting from 1.
	Matched []int
}

// For applies every rule that matches application, in order. The last to set a
// field, a label key, or a taint's key and effect wins. The result always has a
// ClientRole and a Labels map of its own, and in this model the application's Name.
func (rs Rules) For(application string) Pool {
	pool := Pool{Settings: Settings{Labels: label.Set{}, ClientRole: AutoRole}}
	for i, rule := range rs {
		if !rule.matches(application) {
			continue
		}
		pool.Matched = append(pool.Matched, i+1)
		maps.Copy(pool.Labels, rule.Labels)
		pool.Taints = pool.Taints.With(rule.Taints...)
		if rule.ClientRole != "" {
			pool.ClientRole = rule.ClientRole
		}
		if rule.Ingress != nil {
			pool.Ingress = rule.Ingress
		}
		if rule.Name != "" {
			pool.Name = rule.Name
		}
		if rule.TTL != nil {
			pool.TTL = rule.TTL
		}
		if rule.Hard != nil {
			pool.Hard = rule.Hard
		}
		if rule.FreeAfter != nil {
			pool.FreeAfter = rule.FreeAfter
		}
	}
	if !identity.IsRemote(application) {
		pool.Name = application
	}
	return pool
}

// AllowsIngress reports whether no rule has denied the pool its ingress.
func (p Pool) AllowsIngress() bool { return p.Ingress == nil || *p.Ingress }

// GiveTaints reports whether any rule has a taint.
func (rs Rules) GiveTaints() bool {
	return slices.ContainsFunc(rs, func(r Rule) bool { return len(r.Taints) > 0 })
}

// Unmatched numbers the rules that match none of applications, counting from 1.
func (rs Rules) Unmatched(applications []string) []int {
	var numbers []int
	for i, rule := range rs {
		if !slices.ContainsFunc(applications, rule.matches) {
			numbers = append(numbers, i+1)
		}
	}
	return numbers
}

func (r Rule) matches(application string) bool {
	ok, err := path.Match(r.Match, application)
	return ok && err == nil
}
