package registrar

import (
	"crypto/rand"
	"slices"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/token"
)

const (
	// maxPairs lets a machine renew a few times within one overlap.
	maxPairs = 4
	// shortestOverlap is how long a kubelet can take to read its token file again.
	shortestOverlap = time.Minute
)

// errBehind is no refusal: the caller tries again.
const errBehind = errors.ConstError("cannot judge the request yet: this control-plane unit is still reading the joined nodes; try again")

// Join returns the status for a claim that the bearer of a join token creates.
// An error is a claim.Refusal, unless trying again may help.
func (r *Registrar) Join(joinToken string, asked claim.Claim) (status claim.Status, err error) {
	id, err := token.NewID(rand.Reader)
	if err != nil {
		return status, err
	}
	err = r.judge(func(b *book, v view) error {
		m, err := b.join(id, joinToken, asked, v)
		status = claim.Status{Member: m, Daemon: r.name, Stamp: v.keys.Active.Stamp(m)}
		return err
	})
	return status, err
}

// CheckIn returns the status for a claim that the bearer of a kubelet token
// changes from old to spec. Its errors are like those of Join.
func (r *Registrar) CheckIn(bearer string, old claim.Claim, spec claim.Spec) (status claim.Status, err error) {
	err = r.judge(func(b *book, v view) error {
		// The API server can be ahead of the book, and restored data behind it.
		base, current := b.members[old.Meta.Name], false
		if isSound(old, v.keys) && (base == nil || !isLater(base, &old.Status.Member)) {
			base, current = &old.Status.Member, true
		}
		m, changed, err := b.checkIn(base, bearer, spec, v)
		if err != nil {
			return err
		}
		if status = old.Status; changed || !current {
			m.Serial++
			status = claim.Status{Member: m, Daemon: r.name, Stamp: v.keys.Active.Stamp(m)}
		}
		ttl := v.lifeIn(m.Pool).TTL
		status.Due = ttl > 0 && v.now.Sub(m.Newest().Issued) >= ttl/2 || v.Roll.Outdates(m)
		return nil
	})
	return status, err
}

// CheckNode holds a member's kubelet to its own addresses, so that any others
// on its Node are known to come from a cloud's controller.
func (r *Registrar) CheckNode(old, next NodeObject) error {
	return r.judge(func(b *book, _ view) error {
		name, had := next.Metadata.Name, old.digest().addresses
		m := b.members[name]
		if m == nil {
			return claim.Refuse(claim.NotHolder, "node %s has no claim: run `muster join`", name)
		}
		for _, address := range next.digest().addresses {
			if address != name && !slices.Contains(m.Addresses, address) && !slices.Contains(had, address) {
				return claim.Refuse(claim.NotOwnAddress, "node %s has not claimed the address %.64q: run `muster join` with it", name, address)
			}
		}
		return nil
	})
}

// judge runs a decision on a book that is up to date, and counts a refusal.
func (r *Registrar) judge(decide func(*book, view) error) error {
	v, ok := r.view()
	r.mu.RLock()
	defer r.mu.RUnlock()
	if !ok || v.keys == nil || r.book.following.IsZero() {
		return errBehind
	}
	err := decide(r.book, v)
	r.Count(err)
	return err
}

func (b *book) join(id, joinToken string, asked claim.Claim, v view) (claim.Member, error) {
	name := asked.Meta.Name
	terms, known := v.JoinTokens[joinToken]
	if !known {
		return claim.Member{}, errBehind
	}
	now := v.now.Truncate(time.Second)
	m := claim.Member{
		ID: id, Node: name, Pool: terms.Pool, JoinToken: joinToken, Joined: now, Generation: v.Generation, Serial: 1,
		Asked: slices.Sorted(slices.Values(asked.Spec.Addresses)),
		Pairs: []claim.Pair{{Digests: asked.Spec.Tokens, Issued: now, Generation: v.Generation}},
	}
	if now.Before(v.Roll.Watermark) { // Some clock has jumped.
		m.Joined = v.Roll.Watermark.UTC()
	}
	if err := claim.CheckName(name); err != nil {
		return m, claim.Refuse(claim.Malformed, "%v", err)
	}
	if err := asked.Spec.Check(); err != nil {
		return m, claim.Refuse(claim.Malformed, "cannot take the claim of %s: %v", name, err)
	}
	switch holder := b.holder(name, v); {
	case !terms.Allows(name):
		return m, claim.Refuse(claim.NamePattern, "the name %s does not match the join token's name-pattern %s: join under a name that does", name, terms.NamePattern)
	case v.Bars(m):
		return m, claim.Refuse(claim.Barred, "%s was revoked with reissue=false: run rotate-tokens for it to let it join again", m.Holder())
	case holder == nil && b.claims[name] != nil && !b.claims[name].sound && b.claims[name].member.Accepted():
		return m, claim.Refuse(claim.NameTaken, "a claim that cannot be verified holds the name %s: run `kubectl delete joinednode %[1]s`", name)
	case holder == nil:
	case holder.Newest().Digests != asked.Spec.Tokens && holder.Pool != m.Pool:
		return m, claim.Refuse(claim.OtherPool, "node %s is in pool %s, and the join token is for %s: join under another name, or delete that Node", name, holder.Pool, m.Pool)
	case holder.Newest().Digests != asked.Spec.Tokens:
		return m, claim.Refuse(claim.NameTaken, "another machine holds the name %s: join under another name, or delete that Node", name)
	case v.stateOf(holder.Newest(), v.lifeIn(holder.Pool)) == Expired:
		return m, claim.Refuse(claim.Spent, "these tokens have expired: mint new ones")
	case b.claims[name] == nil:
		return m, errBehind // Its claim is about to be put back.
	default:
		return m, nil // It is the holder, and etcd will say that its claim exists.
	}
	if err := b.checkFresh(asked.Spec.Tokens, v); err != nil {
		return m, err
	}
	return m, b.conflict(&m, nil, v)
}

// holder returns who has a name, or is first in line for it.
func (b *book) holder(name string, v view) *claim.Member {
	if m := b.members[name]; m != nil && !v.ends(m) {
		return m
	}
	if s := b.claims[name]; s != nil && s.sound && !b.isDead(s.member, v) {
		return s.member
	}
	return nil
}

func (b *book) checkIn(base *claim.Member, bearer string, spec claim.Spec, v view) (m claim.Member, changed bool, err error) {
	used := -1
	if base != nil && !b.isDead(base, v) {
		used = slices.IndexFunc(base.Pairs, func(p claim.Pair) bool { return p.Kubelet.ID == bearer })
	}
	if used < 0 {
		return m, false, claim.Refuse(claim.NotHolder, "only a node's own kubelet token can change its claim")
	}
	if err := spec.Check(); err != nil {
		return m, false, claim.Refuse(claim.Malformed, "cannot change the claim of %s: %v", base.Node, err)
	}
	m = *base
	m.Pairs = slices.Clone(m.Pairs)
	for i := range m.Pairs[:used] {
		if m.Pairs[i].Ends.IsZero() {
			m.Pairs[i].Ends = v.now.Add(max(v.Overlap, shortestOverlap)).Truncate(time.Second)
		}
	}
	if own := m.Pairs[used]; own.Digests == spec.Tokens && own.Ends.IsZero() {
		m.Pairs = m.Pairs[:used+1] // It has given up a renewal, which is then due again.
	} else if !slices.ContainsFunc(m.Pairs, func(p claim.Pair) bool { return p.Digests == spec.Tokens }) {
		if err := b.checkFresh(spec.Tokens, v); err != nil {
			return m, false, err
		}
		// A newer pair that was never used has been lost.
		m.Pairs = append(m.Pairs[:used+1], claim.Pair{Digests: spec.Tokens, Issued: v.now.Truncate(time.Second), Generation: v.Generation})
		m.Pairs = m.Pairs[max(0, len(m.Pairs)-maxPairs):]
	}
	if m.Asked = slices.Sorted(slices.Values(spec.Addresses)); slices.Equal(m.Asked, m.Addresses) {
		m.Asked = nil
	} else if err := b.conflict(&m, nil, v); err != nil {
		return m, false, err
	}
	changed = !slices.Equal(m.Pairs, base.Pairs) || !slices.Equal(m.Asked, base.Asked)
	if changed && !base.Pairs[used].Ends.IsZero() {
		return m, false, claim.Refuse(claim.NotHolder, "this token has been replaced: use the node's newest")
	}
	before := len(m.Pairs)
	m.Pairs = slices.DeleteFunc(m.Pairs, func(p claim.Pair) bool { return p.Over(v.now) })
	return m, changed || len(m.Pairs) < before, nil
}
