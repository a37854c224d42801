package registrar

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/token"
)

// book is what one daemon knows. Its methods touch nothing else.
type book struct {
	// members, by node, are those that were granted their name. They outlast their
	// claims unless a deletion is seen, so that restored etcd data takes nothing back.
	// A Member is replaced, never changed.
	members map[string]*claim.Member
	tokens  map[token.Hash]*claim.Member
	// departed is by member ID.
	departed map[string]claim.Departure

	// These are what the API server has, by name. They are nil until it is listed.
	claims   map[string]*stored
	nodes    map[string]*node
	requests map[string]*signingRequest

	// following is when the lists were last read. It is zero while they may be stale.
	following time.Time
	// synced is when no claim had been missed.
	synced time.Time
	// edits counts the changes to what the copy on disk holds.
	edits int
}

// stored is a claim as etcd has it.
type stored struct {
	version string
	member  *claim.Member
	stamp   claim.Stamp
	daemon  string
	// sound says that the stamp is good.
	sound bool
	// arrived is when the daemon first saw this member's claim, and seen when it saw this version.
	arrived, seen time.Time
}

func newBook() *book {
	return &book{members: map[string]*claim.Member{}, tokens: map[token.Hash]*claim.Member{}, departed: map[string]claim.Departure{}}
}

// revision gives the order in which etcd stored objects.
func revision(version string) uint64 {
	n, _ := strconv.ParseUint(version, 10, 64)
	return n
}

func isSound(c claim.Claim, keys *claim.Keys) bool {
	made := func(k claim.Key) bool { return k.Made(c.Status) }
	return c.Status.Node == c.Meta.Name && (made(keys.Active) || slices.ContainsFunc(keys.Staged, made) || slices.ContainsFunc(keys.Retiring, made))
}

// isLater reports whether a took the place of b under their name.
func isLater(a, b *claim.Member) bool {
	if a.ID == b.ID {
		return a.Serial > b.Serial
	}
	return a.Joined.After(b.Joined)
}

// see takes in a claim as it is now.
func (b *book) see(c claim.Claim, keys *claim.Keys, now time.Time) {
	m := new(c.Status.Member)
	s := &stored{version: c.Meta.ResourceVersion, member: m, stamp: c.Status.Stamp, daemon: c.Status.Daemon, sound: isSound(c, keys), arrived: now, seen: now}
	if last := b.claims[c.Meta.Name]; last != nil && last.member.ID == m.ID {
		s.arrived = last.arrived
	}
	b.claims[c.Meta.Name] = s
	known := b.members[c.Meta.Name]
	if !s.sound {
		b.edits++
		return
	}
	if b.hasLeft(m) || !m.Accepted() || known != nil && isLater(known, m) {
		return
	}
	if known != nil && known.ID != m.ID {
		b.depart(known, now)
	}
	b.enrol(m)
}

// seeDeleted takes in the deletion of a claim.
func (b *book) seeDeleted(c claim.Claim, now time.Time) {
	delete(b.claims, c.Meta.Name)
	if known := b.members[c.Meta.Name]; known != nil && known.ID == c.Status.ID {
		b.depart(known, now)
	}
}

func (b *book) enrol(m *claim.Member) {
	b.strike(m.Node)
	b.members[m.Node] = m
	for _, pair := range m.Pairs {
		b.tokens[pair.Kubelet.Hash], b.tokens[pair.Proxy.Hash] = m, m
	}
}

func (b *book) strike(node string) {
	if m := b.members[node]; m != nil {
		for _, pair := range m.Pairs {
			delete(b.tokens, pair.Kubelet.Hash)
			delete(b.tokens, pair.Proxy.Hash)
		}
	}
	delete(b.members, node)
	b.edits++
}

// depart ends a member for good.
func (b *book) depart(m *claim.Member, now time.Time) {
	b.strike(m.Node)
	d := claim.Departure{ID: m.ID, Holder: m.Holder(), Joined: m.Joined, Left: now.Truncate(time.Second)}
	for _, pair := range m.Pairs {
		d.Tokens = append(d.Tokens, pair.Kubelet.ID, pair.Proxy.ID)
	}
	b.departed[m.ID] = d
}

func (b *book) hasLeft(m *claim.Member) bool {
	_, left := b.departed[m.ID]
	return left
}

func (b *book) isDead(m *claim.Member, v view) bool { return b.hasLeft(m) || v.ends(m) }

// applyEnds moves the members that the hooks have ended to the departed, and forgets
// the departed that the roll keeps dead by itself.
func (b *book) applyEnds(v view) {
	for _, m := range b.members {
		if v.ends(m) {
			b.depart(m, v.now)
		}
	}
	before := len(b.departed)
	maps.DeleteFunc(b.departed, func(_ string, d claim.Departure) bool {
		// Until then a machine that offers the same tokens again is told to mint others.
		return v.now.Sub(d.Left) > claim.Skew && v.Roll.Omits(d.ID, d.Joined)
	})
	b.edits += before - len(b.departed)
}
