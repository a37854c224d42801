package bench_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/pools"
	"github.com/muster-charm/muster/tests/charms"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

// refusedUntilOneLeaves adds a worker to a full pool, and then makes room for it.
func refusedUntilOneLeaves(t *testing.T, c *cluster.Cluster, pool *cluster.Pool, newcomer *charms.Worker, refusal string) {
	leader := c.Leader()
	creds, rows := pool.Relation.UnitBag(leader.Unit)["creds"], leader.Rows()
	newcomer.Settle()
	hooks := leader.Settle()
	assert.LessOrEqual(t, most(hooks, calls), callBudget)
	assert.Contains(t, warnings(hooks), "refused "+newcomer.Name+": "+refusal)
	assert.True(t, creds == pool.Relation.UnitBag(leader.Unit)["creds"], "creds changed")
	assert.True(t, assert.ObjectsAreEqual(rows, leader.Rows()), "the token file changed")

	pool.Worker(0).ForceRemove()
	leader.Settle()
	leader.UpdateStatus()
	leader.Settle()
	assert.Contains(t, pool.Relation.UnitBag(leader.Unit)["creds"], strconv.Quote(newcomer.Name))
	assert.Equal(t, len(rows), len(leader.Rows()))
}

// warnings returns what the hooks put in the status or the log.
func warnings(hooks []*juju.Record) string {
	return strings.Join(each(hooks, func(hook *juju.Record) string { return fmt.Sprint(hook.Statuses, hook.LogText()) }), "\n")
}

func TestPastTheMostUnitsOnlyTheNewcomerIsRefused(t *testing.T) {
	c := cluster.Start(t, cluster.Options{Unwatched: true, Config: map[string]string{"token-delivery": "databag"}})
	pool := c.AddPool("metal", 0)
	c.Settle()
	pool.Seat(identity.MaxUnits)
	c.UpdateStatus()
	require.Contains(t, pool.Relation.UnitBag(c.Leader().Unit)["creds"], `"metal/9999"`)
	refusedUntilOneLeaves(t, c, pool, pool.Add(), "the limit of 10000 units on kube-control is reached")
}

func TestPastTheMostTextOnlyTheNewcomerIsRefused(t *testing.T) {
	c := cluster.Start(t, cluster.Options{Unwatched: true})
	pool, scrapers := c.AddPool("metal", 0), c.AddPool("vm", 0)
	tokens := scrapers.RelateTokens()
	c.Settle()
	longest := func(prefix string) string { return prefix + randomName(253) }
	pool.Relation.Seat(pool.Application, func(*juju.Unit) juju.Bag {
		return juju.Bag{"kubelet_user": longest(identity.NodeUserPrefix), "auth_group": identity.NodesGroup}
	})
	c.UpdateStatus()

	// Large requests take most of the room, and smaller ones what they leave.
	const large, users = 1300, 9
	for i := range large + users {
		var requests []string
		for range users {
			if requests = append(requests, fmt.Sprintf("%q: %q", longest(identity.MetricsUserPrefix), identity.MetricsGroup)); i >= large {
				break
			}
		}
		tokens.Seat(scrapers.Application, func(*juju.Unit) juju.Bag { return juju.Bag{"requests": "{" + strings.Join(requests, ",") + "}"} })
	}
	c.UpdateStatus()

	newcomer := pool.Add()
	newcomer.AskForNode(randomName(253))
	refusedUntilOneLeaves(t, c, pool, newcomer, "the limit of 3000000 bytes for the names of related units is reached")
}

func TestPastPeoplesLimitsOnlyTheNewcomerIsRefused(t *testing.T) {
	for limit, c := range map[string]struct{ rows, nameLength int }{
		"the limit of 20000 tokens held by people": {identity.MaxPersonTokens + 1, 10},
		"the limit of 2000000 bytes":               {1000, 1000},
	} {
		t.Run(limit, func(t *testing.T) {
			cp := cluster.Start(t, cluster.Options{Unwatched: true}).Leader()
			var file strings.Builder
			for i := range c.rows {
				fmt.Fprintf(&file, "%s,%s,%d\n", randomName(32), randomName(c.nameLength), i)
			}
			cp.WriteFile("/root/people.csv", []byte(file.String()))
			own := len(cp.Rows())
			results := cp.MustRun("import-tokens", juju.Params{"path": "/root/people.csv"})
			cp.Settle()
			assert.Contains(t, results["skipped"], limit)
			assert.Equal(t, results["imported"], strconv.Itoa(len(cp.Rows())-own))
			assert.True(t, cp.Accepts(cp.Rows()[0].Token))

			// The stand-in fails an action whose result is too long for an argument.
			cp.MustRun("user-list", nil)
			cp.MustRun("list-identities", nil)
			assert.Equal(t, strconv.Itoa(len(cp.Rows())), cp.MustRun("revoke-tokens", juju.Params{"all": true})["count"])
		})
	}
}

func TestPoolRulesPastTheirSizeLeaveTheLastOnesInForce(t *testing.T) {
	const rule = "- {match: metal, token-ttl: 7d}\n#"
	longest := rule + randomText(pools.MaxBytes-len(rule))
	c := cluster.Start(t, cluster.Options{Config: map[string]string{"pools": longest}})
	c.AddPool("metal", 1)
	c.Settle()
	c.App.SetConfig(map[string]string{"pools": strings.Replace(longest, "7d", "14d", 1)})
	assert.Contains(t, warnings(c.Settle()), "it has 262145 bytes and the limit is 262144")
	assert.Contains(t, c.MustRun("list-pools", nil)["pools"], "token-ttl: 7d")
}
