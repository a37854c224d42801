package identity

import (
	"slices"

	"github.com/muster-charm/muster/lib/sets"
)

// Kind is the way in which a holder came by its tokens.
type Kind string

// The kinds of holder. A unit's kind is the endpoint that it is related on.
const (
	ControlPlane Kind = "peer"
	Requirer     Kind = "kube-control"
	Scraper      Kind = "tokens"
	Person       Kind = "person"
	// A Joiner holds a pool's join token. A Member is a node that joined with
	// one, whose tokens are in its claim and not in the ledger.
	Joiner Kind = "join"
	Member Kind = "member"
)

// traits are what the ledger's rules need to know of a kind.
type traits struct {
	pooled, rotates, expires, departs, published bool
}

var kinds = map[Kind]traits{
	ControlPlane: {pooled: true, rotates: true, departs: true},
	Requirer:     {pooled: true, rotates: true, departs: true, published: true},
	Scraper:      {pooled: true, rotates: true, departs: true, published: true},
	Person:       {expires: true},
	Joiner:       {pooled: true, expires: true},
	Member:       {pooled: true},
}

// Pooled reports whether a holder is named <application>/<member>, and follows
// that application's policy.
func (k Kind) Pooled() bool { return kinds[k].pooled }

// Rotates reports whether the leader issues and replaces a holder's tokens by
// itself. A holder of any other kind is forgotten with its last token.
func (k Kind) Rotates() bool { return kinds[k].rotates }

// Expires reports whether each token has Terms with an end of its own, which is
// always enforced.
func (k Kind) Expires() bool { return kinds[k].expires }

// Departs reports whether a holder is a Juju unit, whose tokens end when it
// leaves its relation.
func (k Kind) Departs() bool { return kinds[k].departs }

// Published reports whether a holder asks for its tokens, and is sent them, on
// the endpoint that its kind is named for.
func (k Kind) Published() bool { return kinds[k].published }

// PublishedKinds returns the kinds that are Published, in order.
func PublishedKinds() []Kind {
	return slices.DeleteFunc(sets.Sorted(kinds), func(k Kind) bool { return !k.Published() })
}
