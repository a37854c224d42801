package registrar

import (
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/pools"
	"github.com/muster-charm/muster/lib/token"
)

func TestNoOrderOfEventsBreaksALimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t, 3)
		var machines []machine
		anyDaemon, anyAddress := rapid.IntRange(0, 2), rapid.SampledFrom([]string{"10.0.0.1", "10.0.0.2", "10.0.0.3", "10.0.0.4"})
		anyName := rapid.SampledFrom([]string{"g1", "g2", "g3", "g4", "g5"})
		pick := func() *daemon { return w.daemons[anyDaemon.Draw(t, "daemon")] }
		t.Repeat(map[string]func(*rapid.T){
			"join": func(t *rapid.T) {
				m := w.machine(anyName.Draw(t, "name"), anyAddress.Draw(t, "address"))
				if w.post(pick(), gpuToken, m) == nil {
					machines = append(machines, m)
				}
			},
			"move": func(t *rapid.T) {
				c := w.claims[anyName.Draw(t, "name")]
				c.Spec.Addresses = []string{anyAddress.Draw(t, "address")}
				if status, err := pick().CheckIn(c.Spec.Tokens.Kubelet.ID, c, c.Spec); err == nil && c.Status.Accepted() {
					c.Status = status
					w.store(c)
				}
			},
			"leave": func(t *rapid.T) {
				if name := anyName.Draw(t, "name"); w.claims[name].Status.Accepted() {
					w.deleteClaim(name)
				}
			},
			"hear": func(t *rapid.T) { w.hear(pick(), rapid.IntRange(1, 4).Draw(t, "writes")) },
			"work": func(*rapid.T) { w.work(pick()) },
			"wait": func(*rapid.T) { w.now = w.now.Add(claim.Spread) },
			"": func(t *rapid.T) {
				granted := map[string]bool{}
				for _, c := range w.claims {
					for _, address := range c.Status.Addresses {
						require.False(t, granted[address], "two claims have %s", address)
						granted[address] = true
					}
				}
				require.LessOrEqual(t, len(granted), 2)
			},
		})
		w.settle()
		for _, c := range w.claims {
			require.Empty(t, c.Status.Asked, "a claim is never decided")
		}
		for _, m := range machines {
			require.Equal(t, w.claims[m.name].Spec.Tokens == m.spec().Tokens, w.works(m))
		}
	})
}

func TestARaceFillsThePoolAndTellsTheRestWhy(t *testing.T) {
	w := newWorld(t, 3)
	var machines []machine
	for i := range 6 {
		machines = append(machines, w.machine(fmt.Sprint("g", i), fmt.Sprint("10.0.0.", max(i, 1))))
		require.NoError(t, w.post(w.daemons[i%3], gpuToken, machines[i]))
	}
	w.settle()
	for i, m := range machines {
		won := i == 0 || i == 2 // The second shares the address of the first.
		assert.Equal(t, won, w.works(m), m.name)
		if err := w.post(w.daemons[0], gpuToken, m); won {
			assert.NoError(t, err, "a lost answer is no refusal")
		} else {
			assert.Equal(t, claim.PoolFull, causeOf(err))
		}
	}
}

func TestAClaimIsSettledWhenItsDaemonHasGone(t *testing.T) {
	w := newWorld(t, 2)
	m := w.machine("v1", "10.0.0.1")
	require.NoError(t, w.post(w.daemons[1], vmToken, m))
	w.daemons = w.daemons[:1]
	w.settle()
	assert.False(t, w.works(m))
	w.pass(claim.Spread)
	assert.True(t, w.works(m))
}

func TestEachRefusalNamesItsCause(t *testing.T) {
	w := newWorld(t, 1)
	holder := w.join(gpuToken, "g1", "10.0.0.1")
	w.join(vmToken, "v1", "10.0.0.2")
	w.setNode("g-stray", "", "False", "10.0.0.3", "stray.example")
	w.setNode("g-vm", "vm", "False")
	w.setNode("g-revoked", "gpu", "True", "10.0.0.4")
	w.policy.Barred = []claim.Mark{{Node: "g-barred"}}
	w.settle()
	borrowed := w.machine("g2", "10.0.0.9")
	borrowed.proxy = holder.proxy

	for _, c := range []struct {
		machine
		joinToken string
		want      claim.Cause
	}{
		{w.machine("g1", "10.0.0.9"), gpuToken, claim.NameTaken},
		{w.machine("metal0", "10.0.0.9"), gpuToken, claim.NameTaken},
		{w.machine("g-stray", "10.0.0.9"), gpuToken, claim.NameTaken},
		{w.machine("g-revoked", "10.0.0.9"), gpuToken, claim.NameTaken},
		{w.machine("g1", "10.0.0.9"), vmToken, claim.OtherPool},
		{w.machine("g-vm", "10.0.0.9"), gpuToken, claim.OtherPool},
		{w.machine("g2", "10.0.0.9", "10.0.0.2"), gpuToken, claim.AddressTaken},
		{w.machine("g2", "10.0.0.3"), gpuToken, claim.AddressTaken},
		{w.machine("g2", "10.0.0.9", "v1"), gpuToken, claim.AddressTaken},
		{w.machine("g2", "10.0.0.9", "metal0"), gpuToken, claim.AddressTaken},
		{w.machine("stray.example", "10.0.0.9"), vmToken, claim.AddressTaken},
		{w.machine("v2", "10.0.0.9"), gpuToken, claim.NamePattern},
		{w.machine("g-barred", "10.0.0.9"), gpuToken, claim.Barred},
		{borrowed, gpuToken, claim.Spent},
		{w.machine("7", "10.0.0.9"), vmToken, claim.Malformed},
		{w.machine("g2", "::ffff:10.0.0.1"), gpuToken, claim.Malformed},
		{w.machine("g2", "0.0.0.0"), gpuToken, claim.Malformed},
		{w.machine("g2", "only.a.name"), gpuToken, claim.Malformed},
	} {
		err := w.post(w.daemons[0], c.joinToken, c.machine)
		assert.Equal(t, c.want, causeOf(err), "%s %v: %v", c.name, c.addresses, err)
	}
	w.join(gpuToken, "g-revoked", "10.0.0.4")
}

func TestRenewalKeepsTheOldTokensUntilTheNewAreInUse(t *testing.T) {
	w := newWorld(t, 2)
	old, other := w.join(vmToken, "v1", "10.0.0.1"), w.join(vmToken, "v2", "10.0.0.2")
	checkIn := func(bearer, next machine) claim.Status {
		status, err := w.checkIn(bearer, next)
		require.NoError(t, err)
		return status
	}
	assert.Equal(t, w.claims["v1"].Status, checkIn(old, old), "nothing is to be stored")
	w.pass(12 * time.Hour)
	assert.True(t, checkIn(old, old).Due)

	lost, next := w.renewed(old), w.renewed(old)
	_, err := w.checkIn(other, next)
	assert.Equal(t, claim.NotHolder, causeOf(err))
	checkIn(old, lost)
	assert.True(t, checkIn(old, old).Due, "a renewal that is given up is not done")
	assert.False(t, w.works(lost))
	checkIn(old, lost)
	assert.False(t, checkIn(old, next).Due)
	w.pass(time.Hour)
	assert.Equal(t, []bool{true, false, true}, []bool{w.works(old), w.works(lost), w.works(next)})

	checkIn(next, next)
	w.pass(9 * time.Minute)
	assert.True(t, w.works(old))
	_, err = w.checkIn(old, w.renewed(old))
	assert.Equal(t, claim.NotHolder, causeOf(err))
	w.pass(time.Minute)
	assert.False(t, w.works(old))
	assert.Len(t, checkIn(next, next).Pairs, 1)

	w.policy.Generation, w.policy.Roll.Rotations = 2, []claim.Mark{{Node: "v1", Generation: 2}}
	assert.True(t, checkIn(next, next).Due)
	assert.False(t, checkIn(next, w.renewed(next)).Due)
}

func TestAMachineWhoseTokensExpiredJoinsAgain(t *testing.T) {
	w := newWorld(t, 1)
	w.rules = pools.Rules{{Match: "gpu", Settings: pools.Settings{Hard: new(true)}}}
	hard, soft := w.join(gpuToken, "g1", "10.0.0.1"), w.join(vmToken, "v1", "10.0.0.2")
	w.pass(24 * time.Hour)
	assert.False(t, w.works(hard))
	assert.True(t, w.works(soft))
	assert.Equal(t, claim.Spent, causeOf(w.post(w.daemons[0], gpuToken, hard)))
	assert.Contains(t, w.claims, "g1", "one wrong clock must not end every claim")
	w.setNode("g1", "gpu", "Unknown", "10.0.0.1")
	w.settle()
	w.join(gpuToken, "g1", "10.0.0.1")
}

func TestEveryWayToEndAMemberFreesItsName(t *testing.T) {
	for name, end := range map[string]func(*world){
		"a tombstone": func(w *world) {
			w.policy.Generation, w.policy.Roll.Tombstones = 2, []claim.Mark{{JoinToken: vmToken, Generation: 2}}
		},
		"the watermark":       func(w *world) { w.policy.Roll.Watermark = w.now.Add(time.Hour) },
		"the revocation file": func(w *world) { w.revoked[w.claims["v1"].Status.ID] = true },
		"a deleted claim":     func(w *world) { w.deleteClaim("v1") },
		"a deleted Node":      func(w *world) { w.deleteNode("v1") },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 2)
			m := w.join(vmToken, "v1", "10.0.0.1")
			backup := w.claims["v1"]
			end(w)
			w.settle()
			assert.False(t, w.works(m))
			w.store(backup)
			w.settle()
			assert.False(t, w.works(m))
			assert.Empty(t, w.claims)
			assert.Equal(t, claim.Spent, causeOf(w.post(w.daemons[0], vmToken, m)))
			w.join(vmToken, "v1", "10.0.0.1")
		})
	}
}

func TestRestoredDataTakesNothingBack(t *testing.T) {
	w := newWorld(t, 1)
	old, gone := w.join(vmToken, "v1", "10.0.0.1"), w.join(vmToken, "v2", "10.0.0.2")
	backup := maps.Clone(w.claims)
	next, late := w.renewed(old), w.join(vmToken, "v3", "10.0.0.3")
	for _, bearer := range []machine{old, next} {
		_, err := w.checkIn(bearer, next)
		require.NoError(t, err)
	}
	w.deleteNode("v2")
	w.settle()
	w.pass(time.Hour)
	w.daemons[0].book.synced = w.now
	w.policy.Roll, _ = w.policy.Roll.Advance(w.daemons[0].book.copy())
	w.settle()
	assert.Empty(t, w.daemons[0].book.departed)

	file := filepath.Join(t.TempDir(), claim.CopyFile)
	require.NoError(t, writeCopy(file, w.daemons[0].book.copy()))
	saved, err := readCopy(file)
	require.NoError(t, err)
	w.claims = backup
	w.daemons = []*daemon{w.newDaemon(claim.Copy{}), w.newDaemon(saved)}
	w.settle()
	assert.Equal(t, []bool{false, false, true, true}, []bool{w.works(old), w.works(gone), w.works(next), w.works(late)})
}

func TestOnlyAStampMakesAMember(t *testing.T) {
	w := newWorld(t, 2)
	m, stranger := w.join(vmToken, "v1", "10.0.0.1"), w.machine("v2", "10.0.0.2")
	edited := w.claims["v1"]
	edited.Status.Pairs = []claim.Pair{{Digests: stranger.spec().Tokens}}
	w.store(edited)
	w.store(claim.New("v2", stranger.spec()))
	copied := w.claims["v1"]
	copied.Meta.Name, copied.Status.Node = "v3", "v3"
	w.store(copied)
	w.settle()
	assert.False(t, w.works(stranger))
	assert.True(t, w.works(m))
	assert.True(t, w.keys.Active.Made(w.claims["v1"].Status))
	assert.NotContains(t, w.claims, "v2")
}

func TestANewStampKeyKeepsEveryMember(t *testing.T) {
	for _, retiring := range []bool{true, false} {
		w := newWorld(t, 2)
		m, old := w.join(vmToken, "v1", "10.0.0.1"), w.keys.Active
		if w.keys = (claim.Keys{Active: claim.Key{ID: "two", Secret: []byte("second")}}); retiring {
			w.keys.Retiring = []claim.Key{old}
		}
		for _, d := range w.daemons {
			w.relist(d)
		}
		w.settle()
		assert.True(t, w.works(m))
		assert.True(t, w.keys.Active.Made(w.claims["v1"].Status))
	}
}

func TestNamesAndAddressesOfTheAbsentAreFreed(t *testing.T) {
	w := newWorld(t, 1)
	w.rules = pools.Rules{{Match: "gpu", Settings: pools.Settings{FreeAfter: new(time.Hour)}}}
	freed, ailing, kept := w.join(gpuToken, "g1", "10.0.0.1"), w.join(gpuToken, "g2", "10.0.0.2"), w.join(vmToken, "v1", "10.0.0.3")
	w.setNode("g1", "gpu", "Unknown", "10.0.0.1")
	w.setNode("g2", "gpu", "False", "10.0.0.2")
	w.setNode("v1", "vm", "Unknown", "10.0.0.3")
	unregistered := w.machine("v2", "10.0.0.4")
	require.NoError(t, w.post(w.daemons[0], vmToken, unregistered))
	w.settle()
	assert.Equal(t, claim.AddressTaken, causeOf(w.post(w.daemons[0], vmToken, w.machine("v3", "10.0.0.3"))))

	w.pass(claim.RegisterWithin - time.Second)
	assert.True(t, w.works(unregistered))
	w.pass(time.Second)
	assert.False(t, w.works(unregistered))
	w.join(vmToken, "v3", "10.0.0.3")

	w.relist(w.daemons[0]) // The API server was away.
	w.pass(time.Hour - time.Second)
	assert.True(t, w.works(freed))
	w.pass(time.Second)
	assert.Equal(t, []bool{false, true, true}, []bool{w.works(freed), w.works(ailing), w.works(kept)})
}

func TestAUnitThatIsBehindLeavesANameThatHasComeFree(t *testing.T) {
	w := newWorld(t, 1)
	behind := w.policy
	w.policy.Generation, w.policy.Units = 2, nil
	m := w.join(vmToken, "metal0", "10.0.0.1")
	w.policy = behind
	w.settle()
	assert.True(t, w.works(m))
	w.policy.Generation = 3 // The unit has raced it for the name.
	assert.False(t, w.works(m))
}

func TestACertificateIsForAMembersOwnAddresses(t *testing.T) {
	w := newWorld(t, 1)
	m, other := w.join(vmToken, "v1", "10.0.0.1"), w.join(vmToken, "v2", "10.0.0.2")
	w.setNode("v1", "vm", "True", "10.0.0.1", "10.0.0.2", "from.the.cloud", "*.example")
	w.settle()
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	for _, c := range []struct {
		bearer        machine
		name, address string
		want          claim.Cause
	}{
		{m, "v1", "10.0.0.1", ""},
		{m, "from.the.cloud", "10.0.0.1", ""},
		{m, "v1", "10.0.0.2", claim.NotOwnAddress},
		{m, "v1", "10.0.0.3", claim.NotOwnAddress},
		{m, "v2", "10.0.0.1", claim.NotOwnAddress},
		{m, "*.example", "10.0.0.1", claim.NotOwnAddress},
		{other, "v1", "10.0.0.1", claim.NotHolder},
	} {
		der, err := x509.CreateCertificateRequest(nil, &x509.CertificateRequest{
			Subject: pkix.Name{CommonName: "system:node:v1"}, DNSNames: []string{c.name}, IPAddresses: []net.IP{net.ParseIP(c.address)},
		}, key)
		require.NoError(t, err)
		var s signingRequest
		s.Spec.Username, s.Spec.Request = "system:node:v1", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
		s.Spec.Extra = map[string][]string{token.CredentialKey: {token.CredentialPrefix + c.bearer.kubelet.ID()}}
		v, _ := w.daemons[0].view()
		_, err = w.daemons[0].book.checkRequest(&s, v)
		assert.Equal(t, c.want, causeOf(err), "%s %s", c.name, c.address)
	}
}
