package bench_test

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/pools"
	"github.com/muster-charm/muster/lib/relation/kubecontrol"
	"github.com/muster-charm/muster/lib/relation/tokens"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/tokenfile"
)

// maxDatabag is the size of a MongoDB document, less room for the other keys.
const maxDatabag = 16<<20 - 256<<10

// randomName returns n characters of a host name that do not compress.
func randomName(n int) string {
	return strings.NewReplacer("-", "0", "_", "1").Replace(randomText(n))
}

func randomText(n int) string {
	random := make([]byte, n)
	_, _ = rand.Read(random) // It never fails.
	return base64.RawURLEncoding.EncodeToString(random)[:n]
}

// crowd is a way to fill a ledger, with one application on each endpoint.
type crowd struct {
	units, nodeName, aliases int
	application              string
}

func (c crowd) ask(d *identity.Draft) {
	for i := range c.units {
		unit := fmt.Sprint(c.application, "/", i)
		d.Ask(identity.Key{Kind: identity.Requirer, Name: unit}, 1, identity.Request{
			User: identity.NodeUserPrefix + randomName(c.nodeName), Group: identity.NodesGroup,
			Address: fmt.Sprintf("10.100.%d.%d", i/250, i%250), Schema: identity.SchemaSecrets,
		})
		scrape := identity.Request{User: identity.MetricsUserPrefix + randomName(c.nodeName), Group: identity.MetricsGroup}
		for range c.aliases {
			scrape.Aliases = append(scrape.Aliases, identity.MetricsUserPrefix+randomName(c.nodeName))
		}
		d.Ask(identity.Key{Kind: identity.Scraper, Name: unit}, 2, scrape)
	}
}

// revokeJoinedNodes leaves as many join tokens and barred names as can be, and the
// events of the most joined nodes.
func revokeJoinedNodes(t *testing.T, d *identity.Draft) {
	for range identity.MaxInvitations {
		_, err := d.Invite(strings.ToLower(randomName(49)), identity.Invitation{NamePattern: randomName(253), Server: randomName(268), Reason: randomText(200)})
		require.NoError(t, err)
	}
	members := make([]claim.Member, claim.MaxMembers)
	for i := range members {
		pair := claim.Pair{Digests: claim.Digests{Kubelet: claim.Digest{ID: randomName(12)}, Proxy: claim.Digest{ID: randomName(12)}}}
		members[i] = claim.Member{ID: randomName(12), Node: strings.ToLower(randomName(253)), Pool: "joined", Pairs: []claim.Pair{pair, pair}}
		d.Joining.Roll.Listed = append(d.Joining.Roll.Listed, members[i].ID)
	}
	for range identity.MaxBarredNodes {
		d.Joining.Barred = append(d.Joining.Barred, claim.Mark{Node: strings.ToLower(randomName(253))})
	}
	d.KnowMembers(claim.Copy{Members: members})
	revoked, err := d.Revoke(identity.Selector{Application: "joined"}, true, randomText(200))
	require.NoError(t, err)
	require.Len(t, revoked.Holders, claim.MaxMembers)
}

// The ledger is largest when a rotation of every unit is published at once.
func TestAtTheLimitsEverythingFitsInMidRotation(t *testing.T) {
	for name, c := range map[string]struct {
		crowd
		allServed bool
	}{
		"the most units and the most text":            {crowd{identity.MaxUnits, 105, 0, "kubernetes-worker"}, true},
		"Kubernetes's most nodes, with longest names": {crowd{mostWorkers, 253, 0, "kubernetes-worker"}, true},
		"the longest application name that fits":      {crowd{identity.MaxUnits, 6, 0, strings.Repeat("a", 120)}, true},
		"more text than fits":                         {crowd{identity.MaxUnits, 253, 8, "kubernetes-worker"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			ledger := fullLedger(t, c.crowd)
			creds, scrapers, unserved := kubecontrol.Creds{}, map[string]token.Value{}, 0
			for _, h := range ledger.Holders {
				credentials, served := h.Credentials()
				switch given := credentials.Tokens; {
				case h.Kind.Expires():
				case !served:
					unserved++
					require.Contains(t, h.Refusal, "the limit of 3000000 bytes")
				case h.Kind == identity.Requirer:
					require.Len(t, h.Tokens, 6)
					creds[h.Assigned] = kubecontrol.Entry{Scope: h.Name, Client: given[identity.Client], Kubelet: given[identity.Kubelet], Proxy: given[identity.Proxy]}
				default:
					for _, user := range append([]string{h.Assigned}, h.Request.Aliases...) {
						scrapers[user] = given[identity.Metrics]
					}
				}
			}
			assert.Equal(t, c.allServed, unserved == 0, "%d units are not served", unserved)

			key := make([]byte, identity.KeySize)
			sealed, err := identity.Seal(ledger, key, rand.Reader)
			require.NoError(t, err)
			_, err = identity.Open(sealed, key)
			require.NoError(t, err)
			file := tokenFileOf(t, ledger)
			sizes := map[string]int{"ledger": len(sealed), "creds": len(creds.Encode()), "tokens": len(tokens.Encode(scrapers))}
			t.Log(sizes, "file:", len(file))
			for what, size := range sizes {
				assert.LessOrEqual(t, size, maxDatabag, what)
			}
		})
	}
}

// fullLedger has a crowd in mid-rotation, a secret for each worker, the longest
// pool rules, and as many people with as much text as it will take.
func fullLedger(t *testing.T, c crowd) *identity.Ledger {
	now := time.Now()
	d := identity.New(identity.Cluster{ServiceAccountKey: []byte(randomText(1700))}, now, rand.Reader)
	finish := func() *identity.Ledger {
		d.Reconcile(func(string) identity.Policy { return identity.Policy{TTL: time.Hour, Hard: true} })
		ledger, err := d.Finish()
		require.NoError(t, err)
		d = ledger.Edit(now, rand.Reader)
		return ledger
	}
	d.Configure(identity.Settings{Pools: randomText(pools.MaxBytes)})
	c.ask(d)
	finish() // It issues.
	finish() // It publishes.
	_, err := d.Rotate(identity.Selector{All: true}, "rotate-tokens")
	require.NoError(t, err)
	finish()

	for _, h := range d.Holders {
		if credentials, served := h.Credentials(); served && h.Kind == identity.Requirer {
			d.Deliver(h, identity.Secret{Label: kubecontrol.SecretLabel(h.Assigned), URI: "secret:" + randomName(20), Content: credentials.Revision})
		}
	}
	revokeJoinedNodes(t, d)
	people := make([]identity.Foreign, identity.MaxPersonTokens)
	for i := range people {
		// Each takes exactly its share of MaxPersonText. Sorted, the names are quick to add.
		user := fmt.Sprintf("z%05d%s", i, randomName(4))
		people[i] = identity.Foreign{Value: token.Value(randomText(70)), Subject: identity.Subject{User: user, UID: randomText(10)}}
	}
	require.NoError(t, errors.Join(d.Adopt(people, "")...))
	return finish()
}

func tokenFileOf(t *testing.T, ledger *identity.Ledger) []byte {
	var rows []tokenfile.Row
	for r := range ledger.Records() {
		rows = append(rows, tokenfile.Row{
			Token: r.Value.Value, User: r.User, UID: r.UID, Groups: r.Groups, Role: string(r.Role), ID: r.ID(), Issued: r.Issued, Expires: r.Expires(),
		})
	}
	file, err := tokenfile.Marshal(rows) // It refuses a file that its reader would.
	require.NoError(t, err)
	return file
}
