// Package registrar is the daemon's part in the protocol of lib/claim. It admits
// claims, answers for members' tokens, signs their serving certificates, and
// frees the names of those that have left. No hook need run for any of it.
//
// Every unit has one, and none leads. Each follows the claims and the Nodes
// into a book, works out the chores that follow from it, and makes each write
// on the condition that the object is as it saw it.
package registrar

import (
	"crypto/rand"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/pools"
)

// Config is what a Registrar goes by. Each function returns what holds now.
type Config struct {
	// Policy and Keys return nil until the hooks have written them.
	Policy func() (*claim.Policy, pools.Rules)
	Keys   func() *claim.Keys
	// Revoked returns a test of whether the revocation files have an id.
	Revoked func() func(id string) bool
	// Taken reports whether a token of the ledger has an id.
	Taken func(id string) bool
	// CopyFile holds the claim.Copy.
	CopyFile string
	// Kubeconfig is an administrator's, for this unit's API server.
	Kubeconfig string
	// Sized, if set, is told how many claims and Nodes the registrar holds.
	Sized func(objects int)
	Now   func() time.Time
	Log   *slog.Logger
}

// Registrar keeps the book of joined nodes. It is safe for concurrent use.
type Registrar struct {
	config Config
	// name marks the claims that this daemon admitted, and so settles first.
	name     string
	refusals *prometheus.CounterVec
	// wake is signalled by hurry.
	wake chan struct{}

	// mu is never held during a call to the API server, which asks this daemon about its token.
	mu   sync.RWMutex
	book *book
}

// New returns a registrar that serves from its copy on disk.
func New(config Config) *Registrar {
	r := &Registrar{config: config, name: rand.Text()[:8], refusals: newRefusals(), wake: make(chan struct{}, 1), book: newBook()}
	saved, err := readCopy(config.CopyFile)
	if err != nil {
		config.Log.Warn("no joined node is known until the daemon has reached the API server", "cause", err.Error())
	}
	r.book.restore(saved)
	return r
}

// view is everything outside the book that one decision depends on.
type view struct {
	*claim.Policy
	keys    *claim.Keys
	rules   pools.Rules
	revoked func(id string) bool
	taken   func(id string) bool
	now     time.Time
}

// view returns false while the cluster has had no join token. Its keys may be nil.
func (r *Registrar) view() (view, bool) {
	c := r.config
	policy, rules := c.Policy()
	if policy == nil {
		return view{}, false
	}
	return view{policy, c.Keys(), rules, c.Revoked(), c.Taken, c.Now().UTC()}, true
}

// ends reports whether the hooks have ended m.
func (v view) ends(m *claim.Member) bool { return v.Ends(*m) || v.revoked(m.ID) }

// life is how long a pool's tokens are meant to last, and whether that is enforced.
type life struct {
	identity.Policy
	reprieve claim.Reprieve
}

func (l life) of(pair claim.Pair) identity.Lifetime {
	return l.Lifetime(pair.Issued, l.reprieve.For(pair.Issued))
}

func (v view) lifeIn(pool string) life {
	l, rule := life{identity.Policy{TTL: v.TTL, Hard: v.Hard}, v.Reprieves[pool]}, v.rules.For(pool)
	if rule.TTL != nil {
		l.TTL = *rule.TTL
	}
	if rule.Hard != nil {
		l.Hard = *rule.Hard
	}
	return l
}

func (r *Registrar) change(edit func(*book)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit(r.book)
}

// hurry has the chores looked at before the next tick.
func (r *Registrar) hurry() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}
