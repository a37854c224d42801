package claim_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-charm/muster/lib/claim"
)

func TestTheRollKeepsTheDeadDeadWithoutGrowing(t *testing.T) {
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	member := func(id string) claim.Member { return claim.Member{ID: id, Node: id, Joined: start, Generation: 1} }
	stays, revoked, left := member("a"), member("b"), member("c")
	var roll claim.Roll
	advance := func(after time.Duration, c claim.Copy) (changed bool) {
		c.Synced = start.Add(after)
		roll, changed = roll.Advance(c)
		return changed
	}
	assert.True(t, advance(0, claim.Copy{Members: []claim.Member{stays, revoked}}))
	assert.False(t, roll.Ends(left), "the daemon may not have seen it yet")
	assert.False(t, advance(time.Hour, claim.Copy{Members: []claim.Member{stays, revoked}}))

	assert.True(t, advance(time.Hour, claim.Copy{Members: []claim.Member{stays, revoked}, Departed: []claim.Departure{{ID: left.ID, Joined: start}}}))
	assert.True(t, roll.Ends(left))
	assert.False(t, advance(time.Minute, claim.Copy{}), "an old copy has no say")

	roll.Tombstones = []claim.Mark{{Node: "b", Generation: 2, At: start.Add(time.Hour)}}
	assert.False(t, roll.Ends(claim.Member{Node: "b", Joined: start.Add(time.Hour), Generation: 2}), "it may join again")
	assert.False(t, advance(2*time.Hour, claim.Copy{Unverified: []string{"a", "b", "z"}}), "what cannot be read stays as it is")
	assert.True(t, advance(2*time.Hour, claim.Copy{Members: []claim.Member{stays, revoked}}))
	assert.Equal(t, claim.Roll{Watermark: start.Add(2*time.Hour - claim.Skew), Listed: []string{"a"}, Tombstones: []claim.Mark{}}, roll)
	assert.True(t, roll.Ends(revoked))
	assert.False(t, roll.Ends(stays))
}
