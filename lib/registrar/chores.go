package registrar

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/kube"
)

var (
	claimFeed = kube.Feed[claim.Claim]{Path: claim.Collection}
	nodeFeed  = kube.Feed[NodeObject]{Path: "/api/v1/nodes"}
)

// unreadFor is how long a pending claim with an unknown stamp is left to a daemon that has its key.
const unreadFor = 30 * time.Second

// chore is one write to the API server.
type chore struct {
	// what is for the log. With the object's name and version, it identifies the chore.
	what, name, version string
	do                  func(context.Context, *kube.Client) error
}

// chores returns what is to be done, the most urgent first. Daemon names the caller.
func (b *book) chores(daemon string, v view) []chore {
	return slices.Concat(b.settle(daemon, v), b.sweep(v), b.certify(v), b.freeNames(v), b.mend(v))
}

func deleteClaim(why, name string, s *stored) chore {
	return chore{"deleted a claim " + why, name, s.version, func(ctx context.Context, c *kube.Client) error {
		return claimFeed.Delete(ctx, c, name, s.version)
	}}
}

// storeClaim writes m over the claim at a version, or with none creates it.
func storeClaim(what string, m claim.Member, version string, key claim.Key) chore {
	return chore{what, m.Node, version, func(ctx context.Context, c *kube.Client) error {
		object := claim.New(m.Node, claim.Spec{Addresses: m.Addresses, Tokens: m.Newest().Digests})
		object.Meta.ResourceVersion, object.Status = version, claim.Status{Member: m, Stamp: key.Stamp(m)}
		if version == "" {
			return claimFeed.Add(ctx, c, object)
		}
		return claimFeed.Replace(ctx, c, m.Node, object)
	}}
}

// settle grants or refuses what claims ask for.
//
// Admission cannot: two API servers may each be about to store a claim that the
// other has not seen. But etcd puts all writes in one order, and every watch
// follows it. So a claim is granted only if it fits even when all those stored
// before it are granted too. Of any two, the later has then been compared with
// the earlier, whichever daemons decide them. The first in line never waits.
func (b *book) settle(daemon string, v view) (chores []chore) {
	var line []*stored
	for name, s := range b.claims {
		known := b.members[name]
		if s.sound && len(s.member.Asked) > 0 && !b.isDead(s.member, v) && (known == nil || !isLater(known, s.member)) {
			line = append(line, s)
		}
	}
	slices.SortFunc(line, func(a, b *stored) int { return cmp.Compare(revision(a.version), revision(b.version)) })
	var ahead []*claim.Member
	for _, s := range line {
		m := *s.member
		switch {
		case len(chores) == batchSize:
			return chores
		case s.daemon != daemon && v.now.Sub(s.seen) < claim.Spread:
			// The daemon that admitted it goes first, so that they do not all write.
		case !m.Accepted() && v.JoinTokens[m.JoinToken].Pool == "":
			// Its limits are not known: this unit is behind, or the token has since ended.
			if v.Generation >= m.Generation {
				chores = append(chores, deleteClaim("whose join token has ended", m.Node, s))
			}
		case b.conflict(&m, ahead, v) == nil:
			m.Addresses, m.Asked, m.Serial = m.Asked, nil, m.Serial+1
			chores = append(chores, storeClaim("granted a claim", m, s.version, v.keys.Active))
		case b.conflict(&m, nil, v) == nil:
			// It depends on those ahead.
		case m.Accepted():
			m.Asked, m.Serial = nil, m.Serial+1
			chores = append(chores, storeClaim("refused new addresses", m, s.version, v.keys.Active))
		default:
			chores = append(chores, deleteClaim("that lost a race", m.Node, s))
		}
		ahead = append(ahead, s.member)
	}
	return chores
}

// sweep deletes the claims that hold a name for nobody. A stamp that is not good
// is no reason: it may be this daemon that lacks the key.
func (b *book) sweep(v view) (chores []chore) {
	lifeIn := perPool(v.lifeIn)
	for name, s := range b.claims {
		switch known := b.members[name]; {
		case known == nil && s.stamp.Key == "":
			chores = append(chores, deleteClaim("that no daemon admitted", name, s))
		case (known == nil || s.sound && isLater(s.member, known)) && b.isDead(s.member, v):
			chores = append(chores, deleteClaim("that has ended", name, s))
		case known == nil && !s.sound && !s.member.Accepted() && b.hasPassed(unreadFor, s.seen, v):
			chores = append(chores, deleteClaim("that no daemon has granted", name, s))
		case known == nil || s.member != known:
		// While its Node is Ready, it is this unit's clock that is wrong.
		case !b.nodes[name].isReady() && v.stateOf(known.Newest(), lifeIn(known.Pool)) == Expired:
			chores = append(chores, deleteClaim("whose tokens have expired", name, s))
		case b.nodes[name] == nil && b.hasPassed(claim.RegisterWithin, s.arrived, v):
			chores = append(chores, deleteClaim("that has no Node", name, s))
		}
	}
	return chores
}

// hasPassed reports whether wait has passed since then. A time in which the API
// server was away does not count against a machine.
func (b *book) hasPassed(wait time.Duration, then time.Time, v view) bool {
	return v.now.Sub(then) >= wait && v.now.Sub(b.following) >= wait
}

// freeNames deletes the Nodes that have stayed away for longer than their pool allows.
func (b *book) freeNames(v view) (chores []chore) {
	freeAfter := perPool(func(pool string) time.Duration { return *cmp.Or(v.rules.For(pool).FreeAfter, new(time.Duration)) })
	for name, n := range b.nodes {
		if n.pool == "" || n.isReporting() || v.Units[name] != "" {
			continue
		}
		since := n.since
		if s := b.claims[name]; s != nil && s.arrived.After(since) {
			since = s.arrived // A new machine has taken the Node over.
		}
		if wait := freeAfter(n.pool); wait > 0 && b.hasPassed(wait, since, v) {
			chores = append(chores, chore{"deleted a Node that stayed away", name, n.version, func(ctx context.Context, c *kube.Client) error {
				return nodeFeed.Delete(ctx, c, name, n.version)
			}})
		}
	}
	return chores
}

// mend puts back what restored data or an edit has taken from a member's claim,
// and replaces the stamps of a retiring key.
func (b *book) mend(v view) (chores []chore) {
	for name, m := range b.members {
		switch s := b.claims[name]; {
		case s == nil:
			chores = append(chores, storeClaim("put back a missing claim", *m, "", v.keys.Active))
		case s.member != m && !isLater(s.member, m):
			chores = append(chores, storeClaim("put back a changed claim", *m, s.version, v.keys.Active))
		case s.member == m && slices.ContainsFunc(v.keys.Retiring, func(k claim.Key) bool { return k.ID == s.stamp.Key }):
			chores = append(chores, storeClaim("stamped a claim again", *m, s.version, v.keys.Active))
		}
	}
	return chores
}
