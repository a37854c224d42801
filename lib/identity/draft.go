package identity

import (
	"io"
	"slices"
	"time"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/token"
)

// Draft is the next generation of a ledger, while the leader works on it.
type Draft struct {
	*Ledger

	// committed is the generation that the draft started from, and from its ledger.
	committed uint64
	from      *Ledger
	now       time.Time
	random    io.Reader
	reports   Reports
	// unready says that the units which join now are Unadmitted.
	unready bool
	// members are the joined nodes, sorted by name, once the draft knowsMembers.
	members      []claim.Member
	knowsMembers bool
	// task is what the events that are recorded now are put down to.
	task Task

	changed bool
	dropped []string
	counted *load
	// err is the first failure to draw randomness. It spoils the whole draft.
	err error
}

// Cluster is what a new ledger is told of its cluster.
type Cluster struct {
	Model             string
	ClusterName       string
	ServiceAccountKey []byte
}

// New starts the first generation of a new ledger.
func New(f Cluster, now time.Time, random io.Reader) *Draft {
	first := &Ledger{Model: f.Model, ClusterName: f.ClusterName, ServiceAccountKey: f.ServiceAccountKey, format: Format}
	d := first.Edit(now, random)
	d.Lineage, d.err = token.NewID(random)
	d.changed = true
	return d
}

// Edit starts the generation after l.
func (l *Ledger) Edit(now time.Time, random io.Reader) *Draft {
	d := &Draft{Ledger: l.clone(), committed: l.Generation, from: l, now: now.UTC().Truncate(time.Second), random: random}
	d.Generation++
	return d
}

// Configure puts settings in force.
func (d *Draft) Configure(settings Settings) {
	if settings.Pools != d.Settings.Pools {
		d.PoolsSince = d.Generation
	}
	if settings != d.Settings {
		d.Settings, d.changed = settings, true
	}
}

// Depart revokes all of a holder's tokens and forgets it.
func (d *Draft) Depart(key Key, reason string) {
	i, found := d.search(key)
	if !found {
		return
	}
	d.depart(d.Holders[i], reason)
	d.Holders, d.changed = slices.Delete(d.Holders, i, i+1), true
}

// DepartAll is Depart for every unit that gone picks.
func (d *Draft) DepartAll(reason string, gone func(*Holder) bool) {
	d.Holders = slices.DeleteFunc(d.Holders, func(h *Holder) bool {
		if !h.Kind.Departs() || !gone(h) {
			return false
		}
		d.depart(h, reason)
		d.changed = true
		return true
	})
}

func (d *Draft) depart(h *Holder, reason string) {
	d.drop(h, Revoked, reason, everyToken)
	if h.Quarantined && h.Kind.Published() {
		d.leaveQuarantined(h.Name)
	}
}

// MoveTo says which model the ledger is in. After a restore into another, the
// same unit names and relation ids mean other units, so only people are kept.
func (d *Draft) MoveTo(model string) {
	if d.Model != model {
		d.DepartAll("the ledger was restored into another model", func(*Holder) bool { return true })
		d.Model, d.Barred, d.changed = model, nil, true
	}
}

// Deliver records the Juju secret that carries a unit's tokens. The zero
// Secret says that none does.
func (d *Draft) Deliver(h *Holder, secret Secret) {
	if h.Secret != secret {
		h.Secret, d.changed = secret, true
	}
}

// Dropped returns the ids of the tokens that the draft has removed.
func (d *Draft) Dropped() []string { return d.dropped }

// Finish returns the new generation, or nil when it would be the same as the old.
func (d *Draft) Finish() (*Ledger, error) {
	if d.err != nil || !d.changed {
		return nil, d.err
	}
	d.pruneEvents()
	d.await()
	d.Changed, d.SealedBy = d.now, Format
	return d.Ledger, nil
}

func (d *Draft) add(h *Holder) *Holder {
	i, _ := d.search(h.Key)
	d.Holders, d.changed = slices.Insert(d.Holders, i, h), true
	return h
}

// keep adds a token to a holder, and returns it as it is stored.
func (d *Draft) keep(h *Holder, t Token, reason string) Token {
	t.Issued, t.Born = d.now, d.Generation
	h.Tokens = append(h.Tokens, t)
	d.record(Issued, h, t, reason)
	return t
}

func (d *Draft) mint() Stored {
	value, err := token.Mint(d.random)
	d.fail(err)
	return Stored{value}
}

func (d *Draft) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

func everyToken(Token) bool { return true }

// drop removes the holder's tokens that pick chooses, and returns how many.
func (d *Draft) drop(h *Holder, action Action, reason string, pick func(Token) bool) int {
	before := len(d.dropped)
	var unpublished []Role
	h.Tokens = slices.DeleteFunc(h.Tokens, func(t Token) bool {
		if !pick(t) {
			return false
		}
		if t.State == Pending {
			unpublished = append(unpublished, t.Role)
		}
		if t.Origin() == borrowed {
			d.changed = true
			return true
		}
		if !t.Value.IsMuster() {
			d.Revoked = append(d.Revoked, t.Value.Hash())
		}
		d.dropped = append(d.dropped, t.ID())
		d.record(action, h, t, reason)
		return true
	})
	// The token that a dropped one was to replace still has to go.
	if slices.ContainsFunc(unpublished, func(role Role) bool { return h.find(role, Active) != nil }) {
		h.RotateAgain = true
	}
	return len(d.dropped) - before
}
