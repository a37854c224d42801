package identity

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// Schema is how much of kube-control a unit says that it understands.
type Schema int

// What a unit can say in schema_vers.
const (
	SchemaUnstated Schema = iota
	SchemaStated
	SchemaSecrets
)

// Request is what a unit asks for. A control-plane unit asks for its node's
// user, and for nothing while it still runs the stock charm.
type Request struct {
	User  string `json:"user,omitempty"`
	Group string `json:"group,omitempty"`
	// Aliases are further names under which a scraper looks for its token.
	Aliases []string `json:"aliases,omitempty"`
	// Address tells whether two units share a machine.
	Address string `json:"address,omitempty"`
	Schema  Schema `json:"schema,omitempty"`
	// Fault says why the request cannot be met, whoever else asks for what.
	Fault string `json:"fault,omitempty"`
}

const (
	maxNameLength = 253
	maxAliases    = 8
	// sharedE2EUser is asked for by every unit of the reactive e2e charm.
	sharedE2EUser = "system:e2e"
)

var (
	nodeName  = regexp.MustCompile(`^[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?(\.[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?)*$`)
	plainUser = regexp.MustCompile(`^[a-zA-Z0-9][-a-zA-Z0-9:@./_]*$`)

	reservedUsers    = []string{"admin", "kubelet", "kube-proxy", "kube-scheduler", "kube-controller-manager"}
	reservedPrefixes = []string{"system:", "muster:"}
)

// Ask records what a unit on a relation asks for, and reports whether that is
// news. A unit of the same name on an earlier relation was another unit, and
// loses its tokens. For a request that a restore of Juju's data may have put
// back, Ask is AskUnconfirmed.
func (d *Draft) Ask(key Key, relation int, request Request) bool {
	if h := d.Holder(key); h != nil && h.Relation == relation && d.mayBeRestored(h, request.checked(key.Kind)) {
		return d.AskUnconfirmed(key, relation, request)
	}
	return d.recordRequest(key, relation, request)
}

func (d *Draft) recordRequest(key Key, relation int, request Request) bool {
	request = request.checked(key.Kind)
	h := d.Holder(key)
	switch {
	case h != nil && relation < h.Relation:
		return false
	case h != nil && relation > h.Relation:
		d.Depart(key, "its relation was replaced")
		h = nil
	}
	known := h != nil
	if !known {
		h = d.add(&Holder{Key: key, Relation: relation, Quarantined: d.isQuarantined(key.Name), Unadmitted: d.unready && key.Kind.Published()})
	}
	if h.Unconfirmed {
		h.Unconfirmed, d.changed = false, true
	}
	if request = d.fitRequest(h, request); known && h.Request.equal(request) {
		return false
	}
	h.noteFormer(request)
	h.Request, d.changed = request, true
	return true
}

// AskUnconfirmed is Ask for a request that may be out of date. It takes nothing away
// from a unit that is served: one that seems to ask for something else is only
// marked as Unconfirmed.
func (d *Draft) AskUnconfirmed(key Key, relation int, request Request) bool {
	h := d.Holder(key)
	if h == nil || h.Relation != relation || h.Assigned == "" {
		return d.recordRequest(key, relation, request)
	}
	if !h.Unconfirmed && !h.Request.equal(request.checked(key.Kind)) {
		h.Unconfirmed, d.changed = true, true
	}
	return false
}

func (r Request) equal(other Request) bool { return reflect.DeepEqual(r, other) }

// checked returns the request if it is sound. Otherwise it returns only the
// fault, so that no unchecked text from a relation enters the ledger.
func (r Request) checked(kind Kind) Request {
	if r.Fault == "" {
		r.Fault = r.fault(kind)
	}
	if r.Fault != "" {
		return Request{Fault: r.Fault}
	}
	if len(r.Address) > maxNameLength {
		r.Address = ""
	}
	if !strings.HasPrefix(r.User, NodeUserPrefix) {
		r.Group = "" // Only a node's group means anything.
	}
	return r
}

func (r Request) fault(kind Kind) string {
	if kind == Scraper {
		return r.scraperFault()
	}
	node, isNode := strings.CutPrefix(r.User, NodeUserPrefix)
	switch {
	case kind == ControlPlane && r.User == "":
	case isNode && !validNode(node):
		return fmt.Sprintf("malformed user %s: a node name is a host name of at most %d characters", quote(r.User), maxNameLength)
	case isNode && r.Group != NodesGroup:
		return fmt.Sprintf("a node may only ask for group %s, not %s", NodesGroup, quote(r.Group))
	case isNode:
	case len(r.User) > maxNameLength || !plainUser.MatchString(r.User):
		return fmt.Sprintf("malformed user %s: ask for %s<host name> or the unit's name", quote(r.User), NodeUserPrefix)
	case r.User != sharedE2EUser && reserved(r.User):
		return fmt.Sprintf("reserved user %s: ask for %s<host name> or the unit's name", quote(r.User), NodeUserPrefix)
	}
	return ""
}

func (r Request) scraperFault() string {
	if len(r.Aliases) > maxAliases {
		return fmt.Sprintf("asks for more than the limit of %d users", maxAliases+1)
	}
	for _, user := range append([]string{r.User}, r.Aliases...) {
		if node, ok := strings.CutPrefix(user, MetricsUserPrefix); !ok || !validNode(node) {
			return fmt.Sprintf("user %s is not %s<host name>", quote(user), MetricsUserPrefix)
		}
	}
	if r.Group != MetricsGroup {
		return fmt.Sprintf("may only ask for group %s, not %s", MetricsGroup, quote(r.Group))
	}
	return ""
}

func validNode(name string) bool { return len(name) <= maxNameLength && nodeName.MatchString(name) }

func reserved(user string) bool {
	user = strings.ToLower(user)
	return slices.Contains(reservedUsers, user) ||
		slices.ContainsFunc(reservedPrefixes, func(prefix string) bool { return strings.HasPrefix(user, prefix) })
}

// quote makes text from outside short and harmless enough for a status line.
func quote(text string) string { return fmt.Sprintf("%.60q", text) }
