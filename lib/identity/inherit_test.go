package identity_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/token"
)

type heldTokens = map[identity.Role]token.Value

func stockToken(value token.Value, user string) identity.Foreign {
	return identity.Foreign{Value: value, Subject: identity.Subject{User: user, UID: "kubelet-0"}}
}

var stockTokens = []identity.Foreign{
	stockToken("admin", "admin"), stockToken("proxy", "system:kube-proxy"), stockToken("ann", "ann"), stockToken("database", "admin"),
	stockToken("n1", "system:node:n1"), stockToken("n2", "system:node:n2"), stockToken("gone", "system:node:gone"), stockToken("e2e", "e2e/0"),
}

var stockHoldings = []identity.Holding{
	{Key: worker("metal/0"), User: "system:node:n1", Tokens: heldTokens{"kubelet": "n1", "proxy": "proxy", "client": "admin"}},
	{Key: worker("vm/0"), User: "system:node:n2", Tokens: heldTokens{"kubelet": "n2", "proxy": "proxy", "client": "admin"}},
	{Key: worker("e2e/0"), User: "e2e/0", Tokens: heldTokens{"kubelet": "e2e", "client": "admin"}},
}

// inherited returns a leader in the middle of a takeover.
func inherited(t *testing.T) *leader {
	l := newLeader(t, "cp/0")
	l.do(func(d *identity.Draft) {
		d.BeginTakeover(false)
		d.Ask(worker("metal/0"), 1, node("n1"))
		d.Ask(worker("vm/0"), 1, node("n2"))
		d.Ask(worker("e2e/0"), 1, identity.Request{User: "e2e/0"})
		require.Equal(t, make([]error, len(stockTokens)), d.Inherit(stockTokens, stockHoldings))
	})
	return l
}

// origins gives the holder and origin of each stock token that works.
func (l *leader) origins() map[string]string {
	origins := map[string]string{}
	for r := range l.ledger.Records() {
		if !r.Value.IsMuster() {
			origins[r.Value.Reveal()] = r.Holder.Name + " " + string(r.Origin())
		}
	}
	return origins
}

func (l *leader) given(unit string) heldTokens {
	credentials, _ := l.holder(unit).Credentials()
	return credentials.Tokens
}

// moveOn has the units use their tokens, and waits out the overlap.
func (l *leader) moveOn(units ...string) {
	for _, unit := range units {
		l.use(unit)
	}
	l.wait(10 * time.Minute)
}

func TestUnitsKeepTheStockCharmsTokensUntilTheTakeoverEnds(t *testing.T) {
	l := inherited(t)
	assert.Equal(t, map[string]string{
		"admin": "admin shared", "proxy": "system:kube-proxy shared", "ann": "ann adopted", "database": "admin adopted", "gone": "system:node:gone orphaned",
		"n1": "metal/0 inherited", "n2": "vm/0 inherited", "e2e": "e2e/0 inherited",
	}, l.origins())
	assert.Equal(t, stockHoldings[0].Tokens, l.given("metal/0"))
	assert.False(t, l.hook(func(d *identity.Draft) { d.Inherit(stockTokens, stockHoldings) }), "a second look changes the ledger")

	l.do((*identity.Draft).EndTakeover)
	assert.NotEmpty(t, l.kubelet("metal/0"))
	l.moveOn("metal/0", "e2e/0")
	assert.Contains(t, l.origins(), "proxy", "vm/0 may still need it")
	l.moveOn("vm/0")
	assert.Equal(t, map[string]string{"admin": "admin shared", "ann": "ann adopted", "database": "admin adopted", "gone": "system:node:gone orphaned"}, l.origins())
	assert.Len(t, l.ledger.Revoked, 4)
}

func TestASecondLookRevivesNothingAndLendsNothing(t *testing.T) {
	l := inherited(t)
	l.do(func(d *identity.Draft) {
		outcome, err := d.Revoke(identity.Selector{Unit: "vm/0"}, true, "test")
		require.NoError(t, err)
		assert.Equal(t, []string{"vm/0"}, outcome.Borrowers)
	})
	l.ask("rogue/0", node("n1"))
	claim := stockHoldings[0]
	claim.Key = worker("rogue/0")
	l.do(func(d *identity.Draft) {
		assert.ErrorIs(t, d.Inherit(stockTokens, append(stockHoldings, claim))[5], identity.ErrRevoked)
	})
	assert.NotContains(t, l.origins(), "n2")
	assert.False(t, l.holder("vm/0").Borrows())
	assert.Empty(t, l.holder("rogue/0").Tokens)
	assert.Equal(t, stockHoldings[0].Tokens, l.given("metal/0"))
}

func TestDropExpiredLeavesWhatIsOnlyOverdue(t *testing.T) {
	l := newLeader(t, "cp/0")
	l.do(func(d *identity.Draft) {
		for name, ttl := range map[string]time.Duration{"ann": 39 * day, "bob": 50 * day} {
			_, err := d.CreateUser(name, identity.Access{TTL: ttl})
			require.NoError(t, err)
		}
	})
	l.now = l.now.Add(40 * day)
	l.hook(func(d *identity.Draft) { assert.Equal(t, 1, d.DropExpired()) })
	assert.Empty(t, l.states("ann"))
	assert.Equal(t, states{identity.Active: 1}, l.states("bob"))
	assert.NotZero(t, l.states("cp/0")[identity.Overdue])
}
