package identity_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/identity"
)

func TestEachRoleHasItsSubject(t *testing.T) {
	l := newLeader(t, "cp/0")
	l.ask("vm/0", node("n1"))
	l.ask("cloud/0", identity.Request{User: "cloud/0", Group: identity.MastersGroup})
	l.do(func(d *identity.Draft) {
		d.Ask(identity.Key{Kind: identity.Scraper, Name: "vm/0"}, 2, identity.Request{User: "system:cos:n1", Group: "system:cos"})
	})
	var got []string
	for r := range l.ledger.Records() {
		got = append(got, fmt.Sprint(r.Role, " ", r.Subject))
	}
	assert.ElementsMatch(t, []string{
		"admin {admin cp/0 [system:masters]}",
		"controller-manager {system:kube-controller-manager cp/0 []}",
		"scheduler {system:kube-scheduler cp/0 []}",
		"metrics {system:cos:host-0 cp/0 [system:cos]}",
		"proxy {system:kube-proxy cp/0 [muster:proxies]}",
		"kubelet {system:node:host-0 cp/0 [system:nodes muster:nodes:cp]}",
		"kubelet {system:node:n1 vm/0 [system:nodes muster:nodes:vm]}",
		"proxy {system:kube-proxy vm/0 [muster:proxies]}",
		"client {muster:vm/0 vm/0 [muster:clients:vm]}",
		"metrics {system:cos:n1 vm/0 [system:cos]}",
		"client {muster:cloud/0 cloud/0 [muster:clients:cloud]}",
	}, got)
	assert.Equal(t, []string{"cloud", "vm"}, l.ledger.Applications())
}

func TestUnsoundRequestsAreRefused(t *testing.T) {
	for _, c := range []struct {
		kind             identity.Kind
		user, group, why string
	}{
		{identity.Requirer, "system:node:", "system:nodes", "malformed user"},
		{identity.Requirer, "system:node:a,b", "system:nodes", "malformed user"},
		{identity.Requirer, "system:node:a\n", "system:nodes", "malformed user"},
		{identity.Requirer, "system:node:" + strings.Repeat("a", 5000), "system:nodes", "malformed user"},
		{identity.Requirer, "two words", "system:nodes", "malformed user"},
		{identity.Requirer, "system:node:a", "system:masters", "only ask for group system:nodes"},
		{identity.Requirer, "system:node:a", "system:nodes,system:masters", "only ask for group system:nodes"},
		{identity.Requirer, "Admin", "system:masters", "reserved user"},
		{identity.Requirer, "system:kube-scheduler", "system:nodes", "reserved user"},
		{identity.Requirer, "SYSTEM:NODE:a", "system:nodes", "reserved user"},
		{identity.Requirer, "muster:vm/1", "system:nodes", "reserved user"},
		{identity.Scraper, "admin", "system:cos", "is not system:cos:"},
		{identity.Scraper, "system:cos:a", "system:masters", "only ask for group system:cos"},
	} {
		l := newLeader(t, "cp/0")
		key := identity.Key{Kind: c.kind, Name: "vm/0"}
		l.do(func(d *identity.Draft) { d.Ask(key, 1, identity.Request{User: c.user, Group: c.group}) })
		h := l.ledger.Holder(key)
		assert.Contains(t, h.Refusal, c.why, "%.40q", c.user)
		assert.Less(t, len(h.Refusal), 200)
		assert.Empty(t, h.Tokens)
	}
}

func TestAnUnsoundRequestCostsAUnitNothingThatItHas(t *testing.T) {
	l := newLeader(t, "cp/0")
	l.ask("vm/0", node("n1"))
	before := l.kubelet("vm/0")
	l.ask("vm/0", identity.Request{User: "admin", Group: identity.MastersGroup})
	assert.Contains(t, l.holder("vm/0").Refusal, "reserved")
	assert.Equal(t, before, l.kubelet("vm/0"))
}

func TestOnlyOtherApplicationsOnOneMachineShareANodeName(t *testing.T) {
	remote := "remote-" + strings.Repeat("a", 32) + "/0"
	at := func(address string) identity.Request {
		request := node("n1")
		request.Address = address
		return request
	}
	for _, c := range []struct {
		unit, address string
		shares        bool
	}{{"gpu/0", "10.0.0.1", true}, {"gpu/0", "10.0.0.2", false}, {"vm/1", "10.0.0.1", false}, {remote, "10.0.0.1", false}} {
		l := newLeader(t, "cp/0")
		l.ask("vm/0", at("10.0.0.1"))
		l.ask(c.unit, at(c.address))
		assert.Equal(t, c.shares, l.holder(c.unit).Served(), "%+v", c)
		assert.True(t, l.holder("vm/0").Served())
	}
}

func TestTwoUnitsCanSwapNames(t *testing.T) {
	l := newLeader(t, "cp/0")
	l.ask("vm/0", node("a"))
	l.ask("vm/1", node("b"))
	l.ask("vm/0", node("b"))
	require.Contains(t, l.holder("vm/0").Refusal, "held by vm/1")
	require.Equal(t, states{identity.Active: 3}, l.states("vm/0"), "its node runs on meanwhile")

	l.ask("vm/1", node("a"))
	assert.Equal(t, "[{cp/0 cp host-0} {vm/0 vm b} {vm/1 vm a}]", fmt.Sprint(l.ledger.Nodes()))
	assert.Equal(t, states{identity.Active: 3}, l.states("vm/0"))
	assert.Equal(t, states{identity.Active: 3}, l.states("vm/1"))
}

func TestAControlPlaneUnitInANameDisputeGetsAllButItsKubelet(t *testing.T) {
	l := newLeader(t, "cp/0")
	key := identity.Key{Kind: identity.ControlPlane, Name: "cp/1"}
	l.do(func(d *identity.Draft) { d.Ask(key, 0, node("host-0")) })
	tokens, whole := l.ledger.Holder(key).OwnTokens()
	assert.True(t, whole)
	assert.Contains(t, tokens, identity.Admin)
	assert.NotContains(t, tokens, identity.Kubelet)
}

func TestALaterRelationNeverInherits(t *testing.T) {
	l := newLeader(t, "cp/0")
	l.ask("vm/0", node("n1"))
	first := l.kubelet("vm/0")
	l.do(func(d *identity.Draft) { d.Ask(worker("vm/0"), 5, node("n1")) })
	second := l.kubelet("vm/0")
	assert.NotEqual(t, first, second)
	assert.Equal(t, states{identity.Active: 3}, l.states("vm/0"))

	l.ask("vm/0", node("late-word-from-relation-1"))
	assert.Equal(t, second, l.kubelet("vm/0"))
}

func TestPastTheLimitOnlyTheNewcomerIsRefused(t *testing.T) {
	l := newLeader(t, "cp/0")
	l.do(func(d *identity.Draft) {
		for n := range identity.MaxUnits {
			d.Ask(worker(fmt.Sprintf("vm/%05d", n)), 1, node(fmt.Sprint("n", n)))
		}
	})
	l.ask("a/0", node("late"))
	assert.Equal(t, "the limit of 10000 units on kube-control is reached", l.holder("a/0").Refusal)
	assert.Len(t, l.ledger.Nodes(), identity.MaxUnits+1)

	l.do(func(d *identity.Draft) { d.Depart(worker("vm/00007"), "test") })
	assert.True(t, l.holder("a/0").Served())
}
