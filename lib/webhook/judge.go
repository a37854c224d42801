package webhook

import (
	"slices"
	"time"

	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/tokenfile"
)

// The states that a Judge gives, besides those in the guard.
const (
	StateActive  = "active"
	StateOverdue = "overdue"
	StateExpired = "expired"
	StateRevoked = "revoked"
)

// Judge applies a guard to the rows of a token file.
type Judge struct {
	guarded    bool
	generation uint64
	lagging    []string
	// live is sorted by id. A map would double its size, and a reload holds two.
	live             []LiveToken
	revoked, adopted map[token.Hash]bool
}

// NewJudge returns a judge for guard, whose list of live tokens it takes over.
// With a nil guard, every row stands until it expires.
func NewJudge(guard *Guard) *Judge {
	if guard == nil {
		return &Judge{}
	}
	j := &Judge{
		guarded: true, generation: guard.Generation, lagging: guard.Lagging,
		live: guard.Live, revoked: setOf(guard.Revoked), adopted: setOf(guard.Adopted),
	}
	slices.SortFunc(j.live, compareIDs)
	j.live = slices.CompactFunc(j.live, func(a, b LiveToken) bool { return a.ID == b.ID })
	return j
}

func setOf(hashes []token.Hash) map[token.Hash]bool {
	set := make(map[token.Hash]bool, len(hashes))
	for _, hash := range hashes {
		set[hash] = true
	}
	return set
}

// State returns the state of row at time now. The webhook refuses a row that
// is revoked or expired, and accepts any other.
func (j *Judge) State(row tokenfile.Row, now time.Time) string {
	if j.refuses(row.Token.Hash(), row.TokenID(), row.Token.IsMuster()) {
		return StateRevoked
	}
	return j.standing(row.TokenID(), row.Expires, now)
}

// refuses reports whether a token is dead. One that is neither minted nor
// given an id was added by hand, and only its hash can stop it.
func (j *Judge) refuses(hash token.Hash, id string, minted bool) bool {
	return j.revoked[hash] || j.guarded && (minted || id != "") && !j.isLive(id)
}

func (j *Judge) isLive(id string) bool { return j.find(id) != nil }

func (j *Judge) find(id string) *LiveToken {
	if i, found := slices.BinarySearchFunc(j.live, LiveToken{ID: id}, compareIDs); found {
		return &j.live[i]
	}
	return nil
}

// standing returns the state of a token that the judge does not refuse.
func (j *Judge) standing(id string, expires, now time.Time) string {
	live := j.find(id)
	switch {
	case hasExpired(expires, now), live != nil && hasExpired(live.Expires, now):
		return StateExpired
	case live == nil:
		return StateActive
	case !live.Due.IsZero() && now.After(live.Due):
		return StateOverdue
	}
	return live.State
}

func hasExpired(expires, now time.Time) bool { return !expires.IsZero() && !now.Before(expires) }
