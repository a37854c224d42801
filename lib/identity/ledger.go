// Package identity holds the ledger: who holds which tokens, and the rules by
// which that changes.
//
// The package is pure. The time, the randomness and everything that Juju or
// the disk has to say are passed in. A Ledger is never changed once made; the
// leader edits a Draft of it, which becomes the next generation.
package identity

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/muster-charm/muster/lib/encryption"
	"github.com/muster-charm/muster/lib/keyring"
	"github.com/muster-charm/muster/lib/token"
)

// Ledger is the truth that every unit's token file is a projection of.
type Ledger struct {
	// Lineage is drawn once, and tells one cluster's ledger from another's.
	Lineage    string    `json:"lineage"`
	Generation uint64    `json:"generation"`
	Changed    time.Time `json:"changed"`
	// Model is the Juju model that the holders' names and relation ids belong to.
	Model string `json:"model"`
	// RolledBack is when a leader last found that Juju had lost newer data. It
	// is cleared if the ledger turns out to have missed some of that too.
	RolledBack time.Time `json:"rolled-back,omitzero"`
	// RollbackUntold says that a revocation found that, and did nothing about it.
	RollbackUntold bool `json:"rollback-untold,omitempty"`
	// Recovered is when a ledger with joined nodes last came from a backup.
	Recovered time.Time `json:"recovered,omitzero"`

	ClusterName string `json:"cluster-name"`
	// Keys are the keys that Muster makes. Format 1 has only ServiceAccountKey: see Keyring.
	Keys              keyring.Ring   `json:"keys,omitempty"`
	ServiceAccountKey keyring.Secret `json:"service-account-key,omitempty"`
	// Encryption says which keys the Secrets in etcd are stored under.
	Encryption encryption.Plan `json:"encryption,omitzero"`
	// TookOver says that the stock charm has run the cluster.
	TookOver bool     `json:"took-over,omitempty"`
	Takeover Takeover `json:"takeover,omitzero"`

	// Settings are the last valid options. PoolsSince is the generation that
	// last changed their pool rules.
	Settings   Settings `json:"settings"`
	PoolsSince uint64   `json:"pools-since,omitempty"`
	// Policies gives each application's policy.
	Policies map[string]Policy `json:"policies,omitempty"`
	// NodePools are the applications that have ever asked as a node, sorted.
	NodePools []string `json:"node-pools,omitempty"`
	// KeepClients says that a new client token on a node would disturb the pod
	// network, so only the operator or a hard expiry replaces one.
	KeepClients bool `json:"keep-clients,omitempty"`

	Joining Joining `json:"joining,omitzero"`

	// Holders is sorted by key.
	Holders []*Holder `json:"holders,omitempty"`
	// Revoked remembers the dropped tokens that Muster did not mint, so that
	// they are never adopted again. Minted ones need no such list: one that is
	// not in the ledger is dead.
	Revoked []token.Hash `json:"revoked,omitempty"`
	// Barred are the quarantined units that have left a relation, oldest first.
	Barred []string `json:"barred,omitempty"`
	// SealedBy is the newest Format that its leader knew. It is zero for one that
	// knew only format 1, and so dropped Barred.
	SealedBy int `json:"sealed-by,omitempty"`
	// Events are the latest changes, kept until every unit has logged them.
	Events []Event `json:"events,omitempty"`

	// format is the version that the ledger is sealed as.
	format int
	// source is the JSON that it was opened from, if that has unknown fields.
	source []byte
}

// Settings are the options that govern tokens.
type Settings struct {
	Policy
	Overlap time.Duration `json:"overlap"`
	// SecretsFrom is the least that a unit must offer to be sent a Juju secret.
	// SchemaUnstated means that no unit is.
	SecretsFrom Schema `json:"secrets-from,omitempty"`
	// NoDelivery says that token-delivery, token-expiry or pools has never been valid.
	NoDelivery bool   `json:"no-delivery,omitempty"`
	Pools      string `json:"pools,omitempty"`
}

// Policy is what holds for an application's tokens.
type Policy struct {
	// TTL is their lifetime, and zero is no limit. Hard enforces it.
	TTL  time.Duration `json:"ttl,omitempty"`
	Hard bool          `json:"hard,omitempty"`
	// Narrow says that its clients are not trusted with the whole cluster.
	Narrow bool `json:"narrow,omitempty"`
}

func (p Policy) enforced() bool { return p.Hard && p.TTL > 0 }

// Key names a holder: a full unit name, or a person's user name.
type Key struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
}

func (k Key) compare(other Key) int {
	return cmp.Or(strings.Compare(k.Name, other.Name), strings.Compare(string(k.Kind), string(other.Kind)))
}

// Application returns the application of a unit, and "" for a person.
func (k Key) Application() string {
	if !k.Kind.Pooled() {
		return ""
	}
	application, _, _ := strings.Cut(k.Name, "/")
	return application
}

// Holder is a unit or a person, with its tokens.
type Holder struct {
	Key
	// Relation is the id of the relation that a unit is on. Juju never reuses
	// one, which tells an application from an earlier one of the same name.
	Relation int     `json:"relation,omitempty"`
	Request  Request `json:"request,omitzero"`
	// Assigned is the user that the unit asked for and was given. It differs
	// from the request while Refusal says why.
	Assigned string  `json:"granted,omitempty"`
	Refusal  string  `json:"refusal,omitempty"`
	Tokens   []Token `json:"tokens,omitempty"`

	// Unconfirmed says that the request has to be read again, from a sure source.
	Unconfirmed bool `json:"doubted,omitempty"`
	// Former are digests of the users that the unit has asked for before.
	// Restored says that a restore of Juju's data may have put one of them back.
	Former   []uint32 `json:"former,omitempty"`
	Restored bool     `json:"restored,omitempty"`
	// Unadmitted keeps a unit's first tokens pending until the cluster is ready for it.
	Unadmitted bool `json:"unadmitted,omitempty"`
	// Quarantined withholds new tokens until a rotation names the unit.
	Quarantined bool `json:"suspended,omitempty"`
	// RotateAgain queues a rotation behind the one in progress.
	RotateAgain bool `json:"rotate-again,omitempty"`
	// Secret is the Juju secret that carries the unit's tokens, if one does.
	Secret Secret `json:"secret,omitzero"`
	// Consumed says that the unit is in another model, whose offer this one
	// consumes. Juju shares no secret in that direction.
	Consumed bool `json:"consumed,omitempty"`
	// Awaited is the oldest generation that a control-plane unit had yet to
	// serve when the ledger last changed.
	Awaited Awaited `json:"awaited,omitzero"`
	// Invitation is set for a Joiner.
	Invitation Invitation `json:"invitation,omitzero"`
}

// Secret is a Juju secret granted to one unit.
type Secret struct {
	Label string `json:"label"`
	URI   string `json:"uri"`
	// Content is the Credentials.Revision that was last written to it.
	Content string `json:"content,omitempty"`
	// Refused says that Juju would not grant it, as when a relation is ending.
	Refused bool `json:"refused,omitempty"`
}

// Holder returns the holder with the given key, or nil.
func (l *Ledger) Holder(key Key) *Holder {
	if i, found := l.search(key); found {
		return l.Holders[i]
	}
	return nil
}

func (l *Ledger) search(key Key) (int, bool) {
	return slices.BinarySearchFunc(l.Holders, key, func(h *Holder, key Key) int { return h.compare(key) })
}

// Names reports whether text is the name of one of the ledger's units, or its application's.
func (l *Ledger) Names(text string) bool {
	return slices.ContainsFunc(l.Holders, func(h *Holder) bool { return h.Kind.Pooled() && (h.Name == text || h.Application() == text) })
}

// Values yields every token.
func (l *Ledger) Values() iter.Seq[token.Value] {
	return func(yield func(token.Value) bool) {
		for _, h := range l.Holders {
			for _, t := range h.Tokens {
				if !yield(t.Value.Value) {
					return
				}
			}
		}
	}
}

// ControlPlane returns the names of the control-plane units.
func (l *Ledger) ControlPlane() []string {
	var units []string
	for _, h := range l.Holders {
		if h.Kind == ControlPlane {
			units = append(units, h.Name)
		}
	}
	return units
}

// Applications returns the applications that are served on kube-control, sorted.
func (l *Ledger) Applications() []string {
	var applications []string
	for _, h := range l.Holders {
		if h.Kind == Requirer && h.Assigned != "" {
			applications = append(applications, h.Application())
		}
	}
	applications = slices.Compact(applications)
	slices.Sort(applications)
	return applications
}

// Node is a node name and the unit that holds it.
type Node struct {
	Unit, Application, Name string
}

// Nodes returns every node name that is held, the control plane's included.
func (l *Ledger) Nodes() []Node {
	var nodes []Node
	for _, h := range l.Holders {
		if name, ok := h.Node(); ok {
			nodes = append(nodes, Node{Unit: h.Name, Application: h.Application(), Name: name})
		}
	}
	return nodes
}

// Node returns the node name that the holder was assigned, if any.
func (h *Holder) Node() (string, bool) {
	return strings.CutPrefix(h.Assigned, NodeUserPrefix)
}

// Frame returns the ledger without what changes at each join, departure and
// rotation of a worker: the generation, the events, and every holder outside
// the control plane.
func (l *Ledger) Frame() *Ledger {
	frame := *l
	frame.Generation, frame.Changed, frame.Events, frame.Policies, frame.Holders = 0, time.Time{}, nil, nil, nil
	frame.Barred, frame.Joining = nil, Joining{Since: l.Joining.Since}
	for _, h := range l.Holders {
		if h.Kind == ControlPlane {
			unit := *h
			unit.Awaited = Awaited{}
			frame.Holders = append(frame.Holders, &unit)
		}
	}
	return &frame
}

// clone returns a copy whose holders and tokens can be changed freely.
func (l *Ledger) clone() *Ledger {
	c := *l
	c.Revoked = slices.Clone(l.Revoked)
	c.Barred = slices.Clone(l.Barred)
	c.Events = slices.Clone(l.Events)
	c.Holders = make([]*Holder, len(l.Holders))
	for i, h := range l.Holders {
		copied := *h
		copied.Tokens = slices.Clone(h.Tokens)
		c.Holders[i] = &copied
	}
	return &c
}
