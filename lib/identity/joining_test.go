package identity_test

import (
	"crypto/rand"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/identity"
)

func (l *leader) invite(pool string, in identity.Invitation) (id string) {
	l.do(func(d *identity.Draft) {
		t, err := d.Invite(pool, in)
		require.NoError(l.t, err)
		id = t.ID()
	})
	return id
}

func (l *leader) member(pool, node, joinToken string) claim.Member {
	pair := claim.Pair{Digests: claim.Digests{Kubelet: claim.Digest{ID: "k-" + node}, Proxy: claim.Digest{ID: "p-" + node}}, Generation: l.ledger.Generation}
	return claim.Member{
		ID: "id-" + node, Node: node, Pool: pool, JoinToken: joinToken, Joined: l.now, Generation: l.ledger.Generation,
		Addresses: []string{"192.0.2.1"}, Pairs: []claim.Pair{pair},
	}
}

func (l *leader) living(members ...claim.Member) (nodes string) {
	for _, m := range l.ledger.Living(claim.Copy{Members: members}) {
		nodes += m.Node
	}
	return nodes
}

func TestASelectorEndsTheJoinedNodesAndJoinTokensThatItNames(t *testing.T) {
	type ids struct{ first, second, gpu string }
	for name, c := range map[string]struct {
		selector   func(ids) identity.Selector
		living     string
		joinTokens int
	}{
		"node":         {func(ids) identity.Selector { return identity.Selector{Node: "A"} }, "bc", 3},
		"holder":       {func(ids) identity.Selector { return identity.Selector{Unit: "web/b"} }, "ac", 3},
		"node's token": {func(ids) identity.Selector { return identity.Selector{TokenID: "p-c"} }, "ab", 3},
		"join token":   {func(id ids) identity.Selector { return identity.Selector{TokenID: id.first} }, "abc", 2},
		"joined with":  {func(id ids) identity.Selector { return identity.Selector{JoinedWith: id.first} }, "bc", 2},
		"pool":         {func(ids) identity.Selector { return identity.Selector{Application: "web"} }, "c", 1},
		"all":          {func(ids) identity.Selector { return identity.Selector{All: true} }, "", 0},
		"unit's node":  {func(ids) identity.Selector { return identity.Selector{Node: "host-0"} }, "abc", 3},
	} {
		for _, daemonUp := range []bool{true, false} {
			if !daemonUp && (name == "holder" || name == "node's token") {
				continue // Only the daemon can say whose these are.
			}
			l := newLeader(t, "cp/0")
			id := ids{l.invite("web", identity.Invitation{}), l.invite("web", identity.Invitation{}), l.invite("gpu", identity.Invitation{})}
			members := []claim.Member{l.member("web", "a", id.first), l.member("web", "b", id.second), l.member("gpu", "c", id.gpu)}
			l.do(func(d *identity.Draft) {
				if daemonUp {
					d.KnowMembers(claim.Copy{Members: members})
				}
				_, err := d.Revoke(c.selector(id), true, "test")
				require.NoError(t, err, name)
			})
			assert.Equal(t, c.living, l.living(members...), name)
			assert.Len(t, l.ledger.JoinPolicy().JoinTokens, c.joinTokens, name)
			assert.Equal(t, "a", l.living(l.member("web", "a", id.second)), "%s: a machine can join again", name)
		}
	}
}

func TestAMistypedSelectorEndsNoJoinedNode(t *testing.T) {
	l := newLeader(t, "cp/0")
	m := l.member("web", "a", l.invite("web", identity.Invitation{}))
	for message, s := range map[string]identity.Selector{
		`unknown node "b"`:          {Node: "b"},
		`unknown unit "gpu/a"`:      {Unit: "gpu/a"},
		"choose from cp, web":       {Application: "wbe"},
		"no join token has that id": {JoinedWith: "k-a"},
	} {
		assert.False(t, l.hook(func(d *identity.Draft) {
			d.KnowMembers(claim.Copy{Members: []claim.Member{m}})
			_, err := d.Revoke(s, true, "test")
			assert.ErrorContains(t, err, message)
		}), message)
	}
}

func TestOnlyARotationThatNamesABarredNodeLetsItJoinAgain(t *testing.T) {
	l := newLeader(t, "cp/0")
	id := l.invite("web", identity.Invitation{})
	l.do(func(d *identity.Draft) {
		_, err := d.Revoke(identity.Selector{Node: "a"}, false, "test")
		require.NoError(t, err)
	})
	l.rotate(identity.Selector{All: true})
	l.rotate(identity.Selector{Application: "web"})
	assert.Empty(t, l.living(l.member("web", "a", id)))
	l.rotate(identity.Selector{Node: "a"})
	assert.Equal(t, "a", l.living(l.member("web", "a", id)))
}

func TestEachActionOnJoinedNodesLeavesAnEventThoughNoneIsKnown(t *testing.T) {
	l := newLeader(t, "cp/0")
	l.invite("web", identity.Invitation{})
	d := l.ledger.Edit(l.now, rand.Reader)
	d.Events = nil
	_, err := d.Revoke(identity.Selector{Node: "a"}, false, "test")
	require.NoError(t, err)
	for _, s := range []identity.Selector{{Application: "web"}, {Node: "a"}} {
		_, err = d.Rotate(s, "rotate-tokens")
		require.NoError(t, err)
	}
	var events []string
	for _, e := range d.Events {
		events = append(events, string(e.Action)+" "+e.Holder)
	}
	assert.Equal(t, []string{"ended */a", "barred */a", "due web/*", "due */a", "unbarred */a"}, events)
}

func TestATombstoneOutlastsAUnitThatIsBehind(t *testing.T) {
	l := newLeader(t, "cp/0", "cp/1")
	late := l.member("web", "a", l.invite("web", identity.Invitation{}))
	l.down["cp/1"] = true
	l.do(func(d *identity.Draft) {
		_, err := d.Revoke(identity.Selector{Application: "web"}, true, "test")
		require.NoError(t, err)
	})
	l.wait(day)
	late.Joined = l.now // Through cp/1, which still takes the join token.
	l.do(func(d *identity.Draft) { d.TakeCopy(claim.Copy{Synced: l.now}) })
	assert.Empty(t, l.living(late))

	l.down["cp/1"] = false
	l.do(func(d *identity.Draft) { d.TakeCopy(claim.Copy{Synced: l.now, Members: []claim.Member{late}}) })
	assert.Empty(t, l.living(late), "it is too young for the watermark")
}

func TestAWorkersNameWaitsUntilTheLeaderKnowsTheJoinedNodes(t *testing.T) {
	l := newLeader(t, "cp/0")
	a := l.member("web", "a", l.invite("web", identity.Invitation{}))
	seen := claim.Copy{Synced: l.now, Members: []claim.Member{a}}
	l.do(func(d *identity.Draft) { d.TakeCopy(seen) })
	l.ask("vm/0", node("a"))
	l.ask("vm/1", node("b"))
	assert.Contains(t, l.holder("vm/1").Refusal, "may be a joined node's")

	l.hook(func(d *identity.Draft) { d.KnowMembers(seen) })
	assert.Contains(t, l.holder("vm/0").Refusal, "held by the joined node web/a")
	assert.Equal(t, "system:node:b", l.holder("vm/1").Assigned)
	assert.Equal(t, "a", l.living(a))
}

func TestNodesCanJoinOnceAClockThatRanAheadIsSetRight(t *testing.T) {
	l := newLeader(t, "cp/0")
	id := l.invite("web", identity.Invitation{})
	a, gone := l.member("web", "a", id), l.member("web", "b", id)
	l.wait(time.Hour)
	for _, clock := range []time.Time{l.now.Add(365 * day), l.now} {
		l.now = clock
		l.do(func(d *identity.Draft) { d.TakeCopy(claim.Copy{Synced: clock, Members: []claim.Member{a}}) })
	}
	assert.Equal(t, "ac", l.living(a, gone, l.member("web", "c", id)))
}

func TestAJoinTokenInASecretAlwaysHasTimeLeft(t *testing.T) {
	const ttl = time.Hour
	l := newLeader(t, "cp/0", "cp/1")
	l.invite("web", identity.Invitation{TTL: ttl, Secret: "default/web"})
	l.down["cp/1"] = true
	ends := map[string]time.Time{}
	for range 10 * 12 {
		l.wait(5 * time.Minute)
		current, has := l.ledger.Joiners()[0].JoinToken()
		require.True(t, has)
		require.GreaterOrEqual(t, current.Terms.Expires.Sub(l.now), ttl/3)
		require.Empty(t, l.ledger.EndingJoinTokens(l.now))
		ends[current.ID()] = current.Terms.Expires
		for id, end := range ends {
			_, live := l.ledger.JoinPolicy().JoinTokens[id]
			require.Equal(t, l.now.Before(end), live)
		}
	}
	assert.Len(t, l.ledger.EndingJoinTokens(l.now.Add(ttl)), 1, "a follower warns when the leader does not act")
}

func TestAnExpiredJoinTokenIsNewsOnlyWhileItsPoolCannotGrow(t *testing.T) {
	l := newLeader(t, "cp/0")
	l.invite("web", identity.Invitation{TTL: time.Hour})
	l.wait(2 * time.Hour)
	assert.Len(t, l.ledger.EndingJoinTokens(l.now), 1)
	l.invite("web", identity.Invitation{})
	assert.Empty(t, l.ledger.EndingJoinTokens(l.now))
}

func TestASecretServesOnePoolAndItsNewestJoinToken(t *testing.T) {
	l := newLeader(t, "cp/0")
	in := identity.Invitation{TTL: day, Secret: "default/web"}
	old := l.invite("web", in)
	l.invite("web", in)
	assert.Equal(t, states{identity.Retiring: 1}, l.states("web/join:"+old))
	l.wait(day)
	assert.Len(t, l.ledger.Joiners(), 1)

	d := l.ledger.Edit(l.now, rand.Reader)
	_, err := d.Invite("gpu", in)
	assert.ErrorContains(t, err, "holds the join token of pool web")
	for i := 1; i < identity.MaxInvitations; i++ {
		_, err = d.Invite(fmt.Sprintf("pool%d", i), identity.Invitation{})
		require.NoError(t, err)
	}
	_, err = d.Invite("web", identity.Invitation{})
	assert.ErrorContains(t, err, "the limit of 256 join tokens")
}
