package cli_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/state"
	"github.com/muster-charm/muster/lib/token"
)

func TestIdentifyNamesTheTokensOfJoinedNodes(t *testing.T) {
	machine := onAUnit(t)
	tok := func(id string) token.Value { return token.Value("muster_" + id + "_" + secret) }
	joined := time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)
	member := func(pool, node, kubelet, proxy string) claim.Member {
		return claim.Member{
			ID: node, Node: node, Pool: pool, JoinToken: "f00000000000", Joined: joined, Addresses: []string{"192.0.2.1"},
			Pairs: []claim.Pair{{Digests: claim.DigestsOf(tok(kubelet), tok(proxy)), Issued: joined}},
		}
	}
	policy := claim.Policy{Generation: 1, TTL: time.Hour, Barred: []claim.Mark{{Node: "b"}}, Pools: "[{match: web, token-ttl: 0}, {match: gpu, token-expiry: hard}]"}
	require.NoError(t, state.Record[claim.Policy]{Path: host.JoinedDir + "/" + claim.PolicyFile}.Save(machine, policy))
	members := state.Record[claim.Copy]{Path: host.JoinedDir + "/" + claim.CopyFile}
	require.NoError(t, members.Save(machine, claim.Copy{
		Members: []claim.Member{
			member("web", "a", "a00000000001", "a00000000002"),
			member("web", "b", "b00000000001", "b00000000002"),
			member("gpu", "c", "c00000000001", "c00000000002"),
		},
		Departed: []claim.Departure{{ID: "d", Holder: "web/d", Joined: joined, Left: joined.Add(time.Minute), Tokens: []string{"d00000000001"}}},
	}))

	// A machine chooses its tokens' ids, and may take one that has long ended.
	writeFile(t, machine.Path(host.AuditFile), `{"time":"2026-02-01T09:00:00Z","generation":1,"event":"retired","token-id":"a00000000001","holder":"vm/2"}`+"\n")

	const header = "holder,application,role,user,groups,token-id,state,issued,expires,last-used,note\n"
	for id, want := range map[string]struct {
		code int
		row  string
	}{
		"a00000000001": {0, `web/a,web,kubelet,system:node:a,"system:nodes,muster:nodes:web,muster:joined",a00000000001,active,2026-03-01T09:00:00Z,,,joined with f00000000000`},
		"a00000000002": {0, `web/a,web,proxy,system:kube-proxy,muster:proxies,a00000000002,active,2026-03-01T09:00:00Z,,,joined with f00000000000`},
		"b00000000002": {1, `web/b,web,proxy,system:kube-proxy,muster:proxies,b00000000002,revoked,2026-03-01T09:00:00Z,,,joined with f00000000000`},
		"c00000000002": {1, `gpu/c,gpu,proxy,system:kube-proxy,muster:proxies,c00000000002,expired,2026-03-01T09:00:00Z,2026-03-01T10:00:00Z,,joined with f00000000000`},
		"d00000000001": {1, `web/d,,,,,d00000000001,revoked,,2026-03-01T09:01:00Z,,the node has left`},
	} {
		got := run(t, "token: "+tok(id).Reveal(), "identify", "--format", "csv")
		assert.Equal(t, header+want.row+"\n", got.out)
		assert.Equal(t, want.code, got.code, got.errOut)
	}

	mistyped := run(t, tok("a00000000002").Reveal()+"x", "identify")
	assert.Equal(t, 1, mistyped.code)
	assert.Empty(t, mistyped.out, "an id alone does not make it the node's token")

	writeFile(t, machine.Path(members.Path), "{")
	assert.Contains(t, run(t, tok("a00000000001").Reveal(), "identify").errOut, "members.json: it is damaged")
}
