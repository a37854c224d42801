package identity_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-charm/muster/lib/identity"
)

func TestAnApplicationThatHasAskedAsANodeStaysOne(t *testing.T) {
	l := newLeader(t, "cp/0")
	l.ask("vm/0", node("a"))
	l.ask("cloud/0", identity.Request{User: "cloud/0", Group: identity.MastersGroup})
	l.ask("vm/0", identity.Request{User: "vm/0", Group: identity.MastersGroup})
	assert.True(t, l.ledger.IsNodePool("vm"))

	l.do(func(d *identity.Draft) { d.Depart(worker("vm/0"), "test") })
	l.do(func(d *identity.Draft) {
		d.Ask(worker("vm/1"), 7, identity.Request{User: "vm/1", Group: identity.MastersGroup})
	})
	assert.True(t, l.ledger.IsNodePool("vm"), "with new units, on a new relation")
	assert.False(t, l.ledger.IsNodePool("cloud"))
	assert.False(t, l.ledger.IsNodePool("cp"))
}
