package encryption

import (
	"cmp"
	"slices"

	"github.com/muster-charm/muster/lib/sets"
)

// Plan is what all units agree on. It moves Secrets from one key to another in
// three steps, and each waits for every unit: all read under the new key, all
// write under it, and the leader rewrites the Secrets.
//
// The zero value is a cluster of which nothing is known yet.
type Plan struct {
	// Step is the ledger's generation in which the units were last given something to do.
	Step uint64 `json:"step"`
	// Write is the key to write under, and Next the one that is to take its place.
	Write Ref `json:"write"`
	Next  Ref `json:"next,omitempty"`
	// Stored are the keys that a Secret may be stored under, sorted. Write is among them.
	Stored []Ref `json:"stored"`
	// Used says that an API server has run, so there may be Secrets.
	Used bool `json:"used,omitempty"`
	// Vaulted says that Vault has been related, so a key in the stock charm's file is Vault's and goes with it.
	Vaulted bool `json:"vaulted,omitempty"`
}

// NewPlan returns the plan of a new cluster.
func NewPlan(write Ref, step uint64) Plan {
	return Plan{Step: step, Write: write, Stored: []Ref{write}}
}

// Known reports whether the plan is other than the zero value.
func (p Plan) Known() bool { return p.Write != "" }

// Goal is the key that the plan leads to.
func (p Plan) Goal() Ref { return cmp.Or(p.Next, p.Write) }

// Needs returns the keys without which no server may run.
func (p Plan) Needs() []Ref {
	if p.Next == "" {
		return p.Stored
	}
	return union(p.Stored, p.Next)
}

// Rewriting reports whether Secrets have to be rewritten once every unit follows the plan.
func (p Plan) Rewriting() bool { return p.Next == "" && len(p.Stored) > 1 }

// Settled reports whether every Secret is stored under Write, and is to stay so.
func (p Plan) Settled() bool { return len(p.Needs()) == 1 }

// Keeps reports whether Secrets stay under an inherited key, as they do until it is rotated.
func (p Plan) Keeps(inherited Ref) bool {
	return inherited != Clear && !p.Vaulted && (!p.Known() || p.Goal() == inherited)
}

// Equal reports whether two plans are the same.
func (p Plan) Equal(other Plan) bool {
	return p.Step == other.Step && p.Used == other.Used && p.Vaulted == other.Vaulted && p.asksTheSame(other) && len(p.Stored) == len(other.Stored)
}

// asksTheSame reports whether a unit that follows an earlier plan follows p too.
func (p Plan) asksTheSame(earlier Plan) bool {
	return p.Write == earlier.Write && p.Next == earlier.Next && missing(p.Stored, earlier.Stored) == ""
}

// FollowedBy reports whether a server does as the plan says. One that has never
// started does, as it will start in no other way.
//
// A key of Muster's that it lacks has left the ring, and a rewrite is the way to
// be rid of it. Any other may be all that opens a backup, and is waited for.
func (p Plan) FollowedBy(h Holding) bool {
	needed := slices.DeleteFunc(slices.Clone(p.Stored), func(key Ref) bool { return key.IsMusters() || key == Clear })
	return !h.Started() || h.Writes == p.Write && missing(append(needed, p.Goal()), h.Reads) == ""
}

// Report is what a unit tells the others.
type Report struct {
	// Step is that of the plan that its server follows, or zero.
	Step uint64 `json:"step,omitempty"`
	Holding
	// Inherited is the key under which the stock charm would have it write, if any.
	Inherited Ref `json:"inherited,omitempty"`
}

// Reports has an entry for every control-plane unit, which is nil if it has made no report.
type Reports map[string]*Report

// Behind returns the units that do not follow a plan, sorted.
func (r Reports) Behind(p Plan) []string {
	return slices.DeleteFunc(sets.Sorted(r), func(unit string) bool {
		return r[unit] != nil && r[unit].Step == p.Step && p.FollowedBy(r[unit].Holding)
	})
}

// Inherited returns the key under which the stock charm would have Secrets stored.
func (r Reports) Inherited() Ref {
	for _, unit := range sets.Sorted(r) {
		if r[unit] != nil && r[unit].Inherited != "" {
			return r[unit].Inherited
		}
	}
	return Clear
}

// running returns the holdings of the servers that have started, and whether every unit has reported.
func (r Reports) running() (holdings []Holding, whole bool) {
	whole = true
	for _, unit := range sets.Sorted(r) {
		if r[unit] == nil {
			whole = false
		} else if r[unit].Started() {
			holdings = append(holdings, r[unit].Holding)
		}
	}
	return holdings, whole
}

// Survey is what the leader knows when it moves a plan on.
type Survey struct {
	Reports Reports
	// Wanted is the key that Secrets should be stored under, or "" for the plan's own goal.
	Wanted Ref
	// Vault says that Vault is related.
	Vault bool
	// Rewritten is the Step for which every Secret has been rewritten, or zero.
	Rewritten uint64
}

// Advance returns the plan for the ledger's next generation.
func (p Plan) Advance(s Survey, generation uint64) Plan {
	running, whole := s.Reports.running()
	if !p.Known() && len(running) == 0 && !whole {
		return p
	}
	next := p.takeIn(running)
	next.Vaulted = p.Vaulted || s.Vault
	followed := next.asksTheSame(p) && len(s.Reports.Behind(p)) == 0
	if followed && (s.Rewritten == p.Step || !next.Used) {
		next.Stored = []Ref{next.Write}
	}
	allWrite := func(key Ref) bool { return whole && len(running) > 0 && writers(running, key) == len(running) }
	switch wanted := cmp.Or(s.Wanted, next.Goal()); {
	case slices.ContainsFunc(running, func(h Holding) bool { return h.Operators }):
		if next.Next = ""; allWrite(running[0].Writes) {
			next.Write = running[0].Writes
		}
	case wanted == next.Write:
		next.Next = ""
	case followed && wanted == next.Next, allWrite(wanted), whole && len(s.Reports) == 1: // A lone server has no other to wait for.
		next.Write, next.Next, next.Stored = wanted, "", union(next.Stored, wanted)
	default:
		next.Next = wanted
	}
	if !next.asksTheSame(p) {
		next.Step = generation
	}
	return next
}

// takeIn adds what servers have done unasked: before there was a plan, under
// another ledger, or with a configuration of the operator's.
func (p Plan) takeIn(running []Holding) Plan {
	first := !p.Known()
	if first && len(running) == 0 {
		return NewPlan(Clear, 0)
	}
	for _, h := range running {
		if !p.Known() || !p.Used && h.Operators {
			p.Write, p.Stored = h.Writes, nil
		}
		if first || !slices.Contains(p.Stored, h.Writes) {
			p.Stored = union(p.Stored, h.Reads...)
			if writers(running, p.Write) == 0 || first && p.Write == Clear {
				p.Write = h.Writes
			}
		}
		p.Used = true
	}
	return p
}

// writers counts the servers that write under a key.
func writers(running []Holding, key Ref) (n int) {
	for _, h := range running {
		if h.Writes == key {
			n++
		}
	}
	return n
}

func union(keys []Ref, more ...Ref) []Ref {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(keys, more))))
}

// missing returns the first of the wanted keys that is not among those held, or "".
func missing(wanted, held []Ref) Ref {
	for _, key := range wanted {
		if !slices.Contains(held, key) {
			return key
		}
	}
	return ""
}
