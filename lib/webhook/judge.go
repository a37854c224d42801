package webhook

import (
	"slices"
	"strings"
	"time"
	"unique"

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
	live             []liveToken
	revoked, adopted map[token.Hash]bool
}

// liveToken is a LiveToken at half the size.
type liveToken struct {
	id           string
	state        unique.Handle[string]
	due, expires unixTime
}

// NewJudge returns a judge for guard. With a nil guard, every row stands until it expires.
func NewJudge(guard *Guard) *Judge {
	if guard == nil {
		return &Judge{}
	}
	j := &Judge{
		guarded: true, generation: guard.Generation, lagging: guard.Lagging,
		live: make([]liveToken, len(guard.Live)), revoked: setOf(guard.Revoked), adopted: setOf(guard.Adopted),
	}
	for i, live := range guard.Live {
		j.live[i] = liveToken{live.ID, unique.Make(live.State), unixTimeOf(live.Due), unixTimeOf(live.Expires)}
	}
	slices.SortFunc(j.live, func(a, b liveToken) int { return strings.Compare(a.id, b.id) })
	j.live = slices.CompactFunc(j.live, func(a, b liveToken) bool { return a.id == b.id })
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

func (j *Judge) find(id string) *liveToken {
	if i, found := slices.BinarySearchFunc(j.live, id, func(live liveToken, id string) int { return strings.Compare(live.id, id) }); found {
		return &j.live[i]
	}
	return nil
}

// standing returns the state of a token that the judge does not refuse.
func (j *Judge) standing(id string, expires, now time.Time) string {
	live := j.find(id)
	switch {
	case hasExpired(expires, now), live != nil && hasExpired(live.expires.time(), now):
		return StateExpired
	case live == nil:
		return StateActive
	case !live.due.time().IsZero() && now.After(live.due.time()):
		return StateOverdue
	}
	return live.state.Value()
}

func hasExpired(expires, now time.Time) bool { return !expires.IsZero() && !now.Before(expires) }
