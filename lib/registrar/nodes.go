package registrar

import (
	"slices"
	"strings"
	"time"

	"github.com/muster-charm/muster/lib/claim"
)

// silentAfter is how long a joined Node must have been silent before another may
// have its address. A cloud hands out the address of a machine that it has ended.
const silentAfter = 5 * time.Minute

// NodeObject is the part of a Node that the registrar reads.
type NodeObject struct {
	Metadata struct {
		Name, ResourceVersion string
		CreationTimestamp     time.Time
		Annotations           struct {
			Holder string `json:"muster.juju.is/unit"`
		}
	}
	Status struct {
		Addresses  []struct{ Address string }
		Conditions []struct {
			Type, Status       string
			LastTransitionTime time.Time
		}
	}
}

// node is what the book keeps of a Node.
type node struct {
	version string
	// pool is empty unless a joined node registered it.
	pool      string
	addresses []string
	// ready is the status of its Ready condition, which it has had since then.
	ready string
	since time.Time
}

func (o NodeObject) digest() *node {
	n := &node{version: o.Metadata.ResourceVersion, since: o.Metadata.CreationTimestamp}
	if pool, ok := strings.CutSuffix(o.Metadata.Annotations.Holder, "/"+o.Metadata.Name); ok && claim.CheckName(o.Metadata.Name) == nil {
		n.pool = pool
	}
	for _, a := range o.Status.Addresses {
		n.addresses = append(n.addresses, claim.Canonical(a.Address))
	}
	for _, c := range o.Status.Conditions {
		if c.Type == "Ready" {
			n.ready = c.Status
			if c.LastTransitionTime.After(n.since) {
				n.since = c.LastTransitionTime
			}
		}
	}
	return n
}

func (n *node) isReady() bool { return n != nil && n.ready == "True" }

// isReporting reports whether the kubelet is heard from, Ready or not.
func (n *node) isReporting() bool { return n.ready == "True" || n.ready == "False" }

// isGone reports whether n is a joined Node whose machine no longer holds its addresses.
func (n *node) isGone(now time.Time) bool {
	return n != nil && n.pool != "" && n.ready == "Unknown" && now.Sub(n.since) >= silentAfter
}

// seeNodeDeleted ends the member that the Node belonged to. A claim that is newer
// than the deletion is a successor's.
func (b *book) seeNodeDeleted(o NodeObject, now time.Time) {
	name := o.Metadata.Name
	delete(b.nodes, name)
	if m, s := b.members[name], b.claims[name]; m != nil && (s == nil || revision(s.version) < revision(o.Metadata.ResourceVersion)) {
		b.depart(m, now)
	}
}

// shared returns an address or name that is in wanted and belongs to the other node, or "".
func shared(wanted []string, name string, addresses []string) string {
	for _, address := range wanted {
		if address == name || slices.Contains(addresses, address) {
			return address
		}
	}
	return ""
}
