package encryption

import (
	"fmt"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/sets"
)

// Unit is what one unit knows when it configures its API server.
type Unit struct {
	Plan Plan
	// Running is what its server holds, and Peers what the other units report.
	Running Holding
	Peers   Reports

	// Ring holds Muster's keys. UseRing says that Secrets are to be stored under
	// them, unless the plan Keeps an inherited key and none of them is Rotated.
	Ring             []Key
	UseRing, Rotated bool
	Outside          Outside
	// Inherited is the stock charm's configuration, and Last the one that the server was last started with.
	Inherited, Last Config
}

// ErrUnplanned says that the leader has yet to take in what the servers hold.
const ErrUnplanned = errors.ConstError("the leader has yet to list the keys of the Secrets")

// MissingKey says that a server would be unable to read a resource.
type MissingKey struct {
	Key      Ref
	Resource string
}

func (e MissingKey) Error() string {
	return fmt.Sprintf("it lacks %s, which %s may be stored under", e.Key.Title(), e.Resource)
}

// UnsharedKey says that a server would write what another cannot read.
type UnsharedKey struct {
	Key            Ref
	Resource, Unit string
}

func (e UnsharedKey) Error() string {
	return fmt.Sprintf("it writes %s under %s, which %s cannot read", e.Resource, e.Key.Title(), e.Unit)
}

// plan stands in the server's own holding for a plan that is not known.
func (u Unit) plan() Plan {
	if u.Plan.Known() {
		return u.Plan
	}
	return u.Plan.takeIn([]Holding{u.Running})
}

// Configure returns the configuration for a server that the operator has given
// none. It is the zero Config or Inherited, if that will do.
func (u Unit) Configure() (Config, error) {
	if !u.Plan.Known() && !u.Running.Started() {
		return Config{}, ErrUnplanned
	}
	p := u.plan()
	if err := u.awaitOutside(p); err != nil {
		return Config{}, err
	}
	if u.Running.Started() && !slices.Contains(p.Stored, u.Running.Writes) {
		return Config{}, ErrUnplanned
	}
	keys, err := u.find(append([]Ref{p.Write}, p.Needs()...))
	if err != nil {
		return Config{}, err
	}
	kept := !u.Rotated && p.Keeps(u.Inherited.Holding().Writes)
	if u.UseRing && !kept || slices.ContainsFunc(p.Needs(), Ref.IsMusters) {
		keys = append(keys, u.Ring...)
	}
	if u.Outside.Related && u.Outside.Secret != nil {
		keys = append(keys, outsideKey(u.Outside.Secret))
	}
	if h := u.Inherited.Holding(); h.Writes == p.Write && missing(refs(keys), h.Reads) == "" {
		return u.Inherited, u.readsOthers(u.Inherited)
	}
	// Older backups of etcd still open, but Vault's key is not left on the disk for that.
	if u.Outside.Related {
		keys = append(keys, u.Ring...)
	} else if !p.Vaulted {
		keys = append(keys, u.Inherited.keysOf(secrets)...)
	}
	c, err := Compose(keys[0], keys[1:]...)
	if err != nil {
		return Config{}, err
	}
	return c, u.readsOthers(c)
}

// awaitOutside keeps a server that is to use Vault's key from starting for the
// first time under any other, and from starting again in clear without it.
func (u Unit) awaitOutside(p Plan) error {
	switch o := u.Outside; {
	case !o.Related:
	case o.Secret == nil && (!u.Running.Started() || p.Write == Clear):
		return o.Fault
	case !u.Running.Started() && p.Write != o.Ref():
		return ErrUnplanned
	}
	return nil
}

func (u Unit) find(wanted []Ref) ([]Key, error) {
	held := slices.Concat(u.Ring, u.Inherited.keysOf(secrets), u.Last.keysOf(secrets), []Key{identity, outsideKey(u.Outside.Secret)})
	keys := make([]Key, len(wanted))
	for i, ref := range wanted {
		found := slices.Index(refs(held), ref)
		switch {
		case found >= 0:
			keys[i] = held[found]
		case ref.IsOutside() && u.Outside.Fault != nil:
			return nil, u.Outside.Fault
		default:
			return nil, MissingKey{ref, secrets}
		}
	}
	return keys, nil
}

// Admit returns an error unless a configuration of the operator's reads all that
// may be stored, and writes only what every server reads.
func (u Unit) Admit(c Config) error {
	h, needs := c.Holding(), []Ref{}
	if p := u.plan(); p.Used {
		needs = slices.Clone(p.Needs())
	}
	for _, other := range u.holdings() {
		needs = append(needs, other.Writes)
	}
	if key := missing(slices.DeleteFunc(needs, func(r Ref) bool { return r == "" }), h.Reads); key != "" {
		return MissingKey{key, secrets}
	}
	for _, unit := range sets.Sorted(u.Peers) {
		r := u.Peers[unit]
		if r == nil || !r.Started() {
			continue
		}
		if !slices.Contains(r.Reads, h.Writes) {
			return UnsharedKey{h.Writes, secrets, unit}
		}
		for _, resource := range sets.Sorted(h.Others) {
			if key := h.Others[resource][0]; !r.readsOther(resource, key) {
				return UnsharedKey{key, resource, unit}
			}
		}
	}
	return u.readsOthers(c)
}

// readsOthers checks the resources that only an operator's configuration encrypts.
func (u Unit) readsOthers(c Config) error {
	for _, h := range u.holdings() {
		for _, resource := range sets.Sorted(h.Others) {
			if keys := h.Others[resource]; len(keys) > 0 && keys[0] != Clear && !slices.Contains(refs(c.keysOf(resource)), keys[0]) {
				return MissingKey{keys[0], resource}
			}
		}
	}
	return nil
}

func (u Unit) holdings() []Holding {
	others, _ := u.Peers.running()
	return append(others, u.Running)
}
