package identity

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/muster-charm/muster/lib/claim"
)

// Living returns the members in a daemon's copy that the ledger has not ended.
func (l *Ledger) Living(c claim.Copy) []claim.Member {
	if len(c.Members) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(c.Members), l.JoinPolicy().Ends)
}

// KnowMembers gives the draft the joined nodes, which keep their names from units,
// and which a selector can then pick. Until it has, any node name may be a member's.
func (d *Draft) KnowMembers(c claim.Copy) {
	d.members, d.knowsMembers = nil, true
	var missed []claim.Member
	for _, m := range d.Living(c) {
		if slices.ContainsFunc(d.Joining.Roll.Tombstones, func(k claim.Mark) bool { return k.Misses(m) }) {
			missed = append(missed, m)
		} else {
			d.members = append(d.members, m)
		}
	}
	d.endByID(missed)
}

// endByID ends members whatever their generation.
func (d *Draft) endByID(members []claim.Member) {
	tombstones := slices.Clip(d.Joining.Roll.Tombstones)
	for _, m := range members {
		tombstones = append(tombstones, d.mark(claim.Mark{ID: m.ID}))
	}
	d.Joining.Roll.Tombstones = tombstones
}

// AwaitsNames reports whether some unit asks for a name that it does not have.
func (l *Ledger) AwaitsNames() bool { return slices.ContainsFunc(l.Holders, (*Holder).wantsAnother) }

// memberInTheWay says why a unit cannot have the user that it asks for, or gives "".
func (d *Draft) memberInTheWay(h *Holder) string {
	node, isNode := strings.CutPrefix(h.Request.User, NodeUserPrefix)
	i, held := slices.BinarySearchFunc(d.members, strings.ToLower(node), func(m claim.Member, node string) int { return strings.Compare(m.Node, node) })
	switch {
	case isNode && h.Kind == Requirer && !d.knowsMembers && len(d.Joining.Roll.Listed) > 0:
		// The control plane does not wait: its daemon may need it to start.
		return fmt.Sprintf("node name %s may be a joined node's; wait until the leader's daemon has reached the API server", node)
	case !isNode || !held:
		return ""
	}
	return fmt.Sprintf("node name %s is held by the joined node %s; rename one machine, or delete that Node", node, d.members[i].Holder())
}

// MemberRecords yields the tokens of joined nodes, which have an id and no value.
func (l *Ledger) MemberRecords(members []claim.Member, now time.Time) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		for _, m := range members {
			h := holderOf(m, now)
			for _, t := range h.Tokens {
				t.Reprieve = l.Joining.Reprieves[m.Pool].For(t.Issued)
				if !yield(Record{Holder: h, Token: t, Subject: t.Terms.Subject, Lifetime: l.lifetime(h, t)}) {
					return
				}
			}
		}
	}
}

// MemberSubject returns who a member's token of a role is.
func MemberSubject(m claim.Member, role Role) Subject {
	subject := bareHolder(m).subject(Token{Role: role})
	if role == Kubelet {
		subject.Groups = append(subject.Groups, claim.MembersGroup)
	}
	return subject
}

func bareHolder(m claim.Member) *Holder {
	return &Holder{Key: Key{Member, m.Holder()}, Assigned: NodeUserPrefix + m.Node}
}

// holderOf shows a member as the ledger would hold it, for listings and events.
func holderOf(m claim.Member, now time.Time) *Holder {
	h := bareHolder(m)
	add := func(role Role, id string, pair claim.Pair, state State) {
		terms := &Terms{Subject: MemberSubject(m, role), ID: id, Origin: Claimed, Reason: "joined with " + m.JoinToken}
		h.Tokens = append(h.Tokens, Token{Role: role, State: state, Issued: pair.Issued, Terms: terms})
	}
	for i, pair := range m.Pairs {
		state := Active
		if !m.Accepted() {
			state = Pending
		} else if i < len(m.Pairs)-1 {
			state = Retiring
		}
		if !pair.Over(now) {
			add(Kubelet, pair.Kubelet.ID, pair, state)
			add(Proxy, pair.Proxy.ID, pair, state)
		}
	}
	return h
}

func (s Selector) picks(m claim.Member) bool {
	hasToken := func(p claim.Pair) bool { return p.Kubelet.ID == s.TokenID || p.Proxy.ID == s.TokenID }
	return strings.EqualFold(m.Node, s.Node) || m.Holder() == s.Unit || m.Pool == s.Application ||
		s.JoinedWith != "" && m.JoinToken == s.JoinedWith || s.TokenID != "" && slices.ContainsFunc(m.Pairs, hasToken)
}

// PicksAny reports whether the selector names one of the members.
func (s Selector) PicksAny(members []claim.Member) bool { return slices.ContainsFunc(members, s.picks) }

// markFor returns the mark that picks the members which a selector names, if it
// can name any. A member's tokens go together, as its kubelet token renews both.
func (d *Draft) markFor(s Selector) (claim.Mark, bool) {
	node := strings.ToLower(s.Node)
	i := slices.IndexFunc(d.members, s.picks)
	held, _ := d.Select(s)
	switch {
	case !d.Joining.Begun():
		return claim.Mark{}, false
	case s.All:
		return claim.Mark{}, true
	case s.Application != "":
		return claim.Mark{Pool: s.Application}, slices.Contains(d.Joining.Pools, s.Application) || i >= 0
	case s.JoinedWith != "":
		return claim.Mark{JoinToken: s.JoinedWith}, i >= 0 || len(held) > 0 || !d.knowsMembers && isTokenID(s.JoinedWith)
	case i >= 0:
		return claim.Mark{Node: d.members[i].Node}, true
	}
	unseen := !d.knowsMembers && len(held) == 0 && claim.CheckName(node) == nil
	return claim.Mark{Node: node}, node != "" && (unseen || slices.Contains(d.Joining.BarredNodes(), node))
}

func isTokenID(text string) bool {
	return len(text) == 12 && strings.Trim(text, "0123456789abcdef") == ""
}

// What can happen to all the joined nodes that a mark picks.
const (
	Ended    Action = "ended"
	Due      Action = "due"
	Barred   Action = "barred"
	Unbarred Action = "unbarred"
)

// recordMark leaves an event even if the draft knows of no member that k picks.
// Its holder is <pool>/<node>, with * for any.
func (d *Draft) recordMark(action Action, k claim.Mark, reason string) {
	d.addEvent(action, cmp.Or(k.Pool, "*")+"/"+cmp.Or(k.Node, "*"), reason, Mention{ID: k.JoinToken, Role: Kubelet})
}

// revokeMembers ends those that k picks, known to the draft or not.
func (d *Draft) revokeMembers(k claim.Mark, reissue bool, reason string, out *Outcome) {
	k = d.mark(k)
	d.Joining.Roll.Tombstones = withMark(d.Joining.Roll.Tombstones, k)
	d.recordMark(Ended, k, reason)
	if !reissue && k.Node != "" {
		d.recordMark(Barred, k, reason)
		barred := withMark(d.Joining.Barred, k)
		d.Joining.Barred = barred[max(0, len(barred)-MaxBarredNodes):]
	}
	out.Members = true
	var missed []claim.Member
	d.members = slices.DeleteFunc(d.members, func(m claim.Member) bool {
		if !k.Picks(m) {
			return false
		}
		if m.Generation >= k.Generation { // A restore has lost that generation.
			missed = append(missed, m)
		}
		h := holderOf(m, d.now)
		for _, t := range h.Tokens {
			d.record(Revoked, h, t, reason)
		}
		d.dropped = append(d.dropped, m.ID)
		out.count(h, len(h.Tokens))
		return true
	})
	d.endByID(missed)
}

// rotateMembers makes the tokens of those that k picks due. If it names a node, that may join again.
func (d *Draft) rotateMembers(k claim.Mark, reason string, out *Outcome) {
	k = d.mark(k)
	d.Joining.Roll.Rotations = withMark(d.Joining.Roll.Rotations, k)
	d.recordMark(Due, k, reason)
	if slices.Contains(d.Joining.BarredNodes(), k.Node) {
		d.recordMark(Unbarred, k, reason)
	}
	d.Joining.Barred = slices.DeleteFunc(slices.Clone(d.Joining.Barred), func(bar claim.Mark) bool { return bar.Node == k.Node })
	for _, m := range d.members {
		if k.Picks(m) {
			out.Members = true
			out.count(&Holder{Key: Key{Member, m.Holder()}}, len(memberRoles))
		}
	}
}
