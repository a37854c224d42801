package identity

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var remoteApplication = regexp.MustCompile(`^remote-[0-9a-f]{32}$`)

// IsRemote reports whether an application is in another model, where Juju
// hides its name and its units.
func IsRemote(application string) bool { return remoteApplication.MatchString(application) }

// IsNodePool reports whether a unit of the application has ever asked as a node.
// It stays one, so a worker cannot ask its way to another charm's rights.
func (l *Ledger) IsNodePool(application string) bool {
	if _, noted := slices.BinarySearch(l.NodePools, application); noted {
		return true
	}
	// A ledger of format 1 has noted none.
	return slices.ContainsFunc(l.Holders, func(h *Holder) bool { return h.Application() == application && h.asksAsNode() })
}

func (h *Holder) asksAsNode() bool {
	return h.Kind == Requirer && (strings.HasPrefix(h.Request.User, NodeUserPrefix) || strings.HasPrefix(h.Assigned, NodeUserPrefix))
}

func (d *Draft) noteNodePools() {
	for _, h := range d.Holders {
		if i, noted := slices.BinarySearch(d.NodePools, h.Application()); !noted && h.asksAsNode() {
			d.NodePools, d.changed = slices.Insert(slices.Clone(d.NodePools), i, h.Application()), true
		}
	}
}

// seat is what only one holder can have: a node name anywhere, without regard
// to case, or any other user name on one relation, whose databag is keyed by it.
type seat struct {
	relation int
	user     string
}

const anyRelation = -1

func (h *Holder) seatOf(user string) seat {
	if strings.HasPrefix(user, NodeUserPrefix) {
		return seat{anyRelation, strings.ToLower(user)}
	}
	return seat{h.Relation, user}
}

// wantsAnother reports whether the holder asks for a user that it does not have.
func (h *Holder) wantsAnother() bool {
	return h.Request.User != "" && h.Request.User != h.Assigned
}

// assignUsers gives each unit the user that it asks for, unless another has it.
func (d *Draft) assignUsers() {
	held := make(map[seat][]*Holder, len(d.Holders))
	served := map[Kind]int{}
	var asking []*Holder
	for _, h := range d.Holders {
		if h.Assigned != "" {
			c := h.seatOf(h.Assigned)
			held[c] = append(held[c], h)
			served[h.Kind]++
		}
		if h.wantsAnother() {
			asking = append(asking, h)
		} else {
			d.refuse(h, h.Request.Fault)
		}
	}
	// Among newcomers, the control plane is heard first.
	slices.SortStableFunc(asking, func(a, b *Holder) int { return rank(a) - rank(b) })

	for _, h := range asking {
		c := h.seatOf(h.Request.User)
		switch rival := d.rivalFor(h, c, held[c]); {
		case rival != nil:
			d.refuse(h, d.conflict(h, rival))
		case d.memberInTheWay(h) != "":
			d.refuse(h, d.memberInTheWay(h))
		case h.Assigned == "" && served[h.Kind] >= MaxUnits:
			d.refuse(h, fmt.Sprintf("the limit of %d units on %s is reached", MaxUnits, h.Kind))
		default:
			if h.Assigned == "" {
				served[h.Kind]++
			}
			d.handOver(h, c, held[c])
			held[c] = append(held[c], h)
		}
	}
}

func rank(h *Holder) int {
	if h.Kind == ControlPlane {
		return 0
	}
	return 1
}

// rivalFor returns the holder that keeps h from having c, or nil. One that has
// asked for another name no longer stands in the way, or two units could never
// swap names.
func (d *Draft) rivalFor(h *Holder, c seat, holders []*Holder) *Holder {
	for _, other := range holders {
		movedOn := other.Request.User != "" && other.seatOf(other.Request.User) != c
		if other != h && !movedOn && !d.mayShare(h, other) {
			return other
		}
	}
	return nil
}

// handOver gives c to h, and takes it from those who have moved on.
func (d *Draft) handOver(h *Holder, c seat, holders []*Holder) {
	for _, other := range holders {
		if other != h && other.wantsAnother() && other.seatOf(other.Assigned) == c && !d.mayShare(h, other) {
			d.rename(other, "", "its node name went to "+h.Name)
		}
	}
	d.rename(h, h.Request.User, "it asked for another name")
	d.refuse(h, "")
}

// rename changes the holder's user, and revokes what was bound to the old one.
func (d *Draft) rename(h *Holder, user, reason string) {
	h.Assigned, d.changed = user, true
	d.drop(h, Revoked, reason, func(t Token) bool {
		return t.Role == Kubelet || h.Kind == Scraper || !slices.Contains(h.roles(), t.Role)
	})
}

func (d *Draft) refuse(h *Holder, why string) {
	if h.Refusal != why {
		h.Refusal, d.changed = why, true
	}
}

// mayShare reports whether two units can have one node name. A unit writes its
// own address, so that is believed only of pools that are administrators anyway.
// A control-plane unit can see who is on its machine.
func (d *Draft) mayShare(a, b *Holder) bool {
	hosts := func(cp, h *Holder) bool {
		return cp.Kind == ControlPlane && h.Kind == Requirer && slices.Contains(d.reports[cp.Name].Neighbours, h.Name)
	}
	narrow := func(h *Holder) bool { return h.Kind == Requirer && d.Policies[h.Application()].Narrow }
	return hosts(a, b) || hosts(b, a) || sameAddress(a, b) && !narrow(a) && !narrow(b)
}

// sameAddress reports whether two units of different applications say that they
// are on one machine. An address in another model says nothing about this one.
func sameAddress(a, b *Holder) bool {
	return a.Request.Address != "" && a.Request.Address == b.Request.Address &&
		a.Application() != b.Application() && !IsRemote(a.Application()) && !IsRemote(b.Application())
}

func (d *Draft) conflict(h, rival *Holder) string {
	if node, ok := strings.CutPrefix(h.Request.User, NodeUserPrefix); ok {
		if sameAddress(h, rival) {
			return fmt.Sprintf("node name %s is held by %s, and a pool with a narrow client-role shares no node; give each its own machine", node, rival.Name)
		}
		if h.findsEntryOf(rival) && d.InDatabag(rival) {
			return fmt.Sprintf("node name %[1]s is held by %[2]s, whose tokens it runs on; rename one machine or remove one unit, then run revoke-tokens unit=%[2]s", node, rival.Name)
		}
		return fmt.Sprintf("node name %s is held by %s; rename one machine or remove one unit", node, rival.Name)
	}
	if h.Request.User == sharedE2EUser {
		return "" // Its units all read the one entry, and want no more.
	}
	return fmt.Sprintf("user %s is held by %s", h.Request.User, rival.Name)
}
