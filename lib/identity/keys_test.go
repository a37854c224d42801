package identity_test

import (
	"crypto/rand"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/keyring"
	"github.com/muster-charm/muster/lib/token"
)

func TestTheMigrationWaitsForEveryUnitAndChangesNoKeyOrToken(t *testing.T) {
	old := sample(t, 1)
	migrate := func(reports identity.Reports) *identity.Ledger {
		d := old.Edit(old.Changed, rand.Reader)
		d.TakeReports(reports)
		d.KeepKeys(testKey)
		sealed, err := identity.Seal(d.Ledger, testKey, rand.Reader)
		require.NoError(t, err)
		l, err := identity.Open(sealed, testKey)
		require.NoError(t, err)
		assert.Equal(t, old.Memory().Live, l.Memory().Live)
		for purpose, s := range old.Keyring(testKey) {
			assert.Equal(t, s.Revision(), l.Keyring(testKey)[purpose].Revision(), purpose)
			assert.Equal(t, s.Active().Secret, l.Keyring(testKey)[purpose].Active().Secret, purpose)
		}
		return l
	}
	mixed := migrate(identity.Reports{"cp/0": {Reads: 2}})
	assert.False(t, mixed.HasKeyring())
	assert.Equal(t, old.ServiceAccountKey, mixed.ServiceAccountKey, "cp/1 reads nothing else")

	migrated := migrate(identity.Reports{"cp/0": {Reads: 2}, "cp/1": {Reads: 2}})
	assert.Len(t, migrated.Keys, len(keyring.Purposes))
	assert.Empty(t, migrated.ServiceAccountKey, "it would outlive its rotation")
}

func TestNoKeyOfANewClusterFollowsFromAnother(t *testing.T) {
	d := identity.New(identity.Cluster{ServiceAccountKey: []byte("key")}, time.Now(), rand.Reader)
	d.KeepKeys(testKey)
	for purpose, derived := range keyring.Inherit([]byte("key"), testKey) {
		given := purpose == keyring.Ledger || purpose == keyring.ServiceAccount
		assert.Equal(t, given, d.Keys[purpose].Active().ID == derived.Active().ID, purpose)
	}
}

func TestABridgedTokenIsServedEverywhereBeforeItsSecretChanges(t *testing.T) {
	l := newLeader(t, "cp/0", "cp/1")
	old := identity.Foreign{Value: "a.b.c", Subject: identity.Subject{User: "system:serviceaccount:ns:ci", UID: "u"}}
	var err error
	ready := func() (ready bool) {
		l.hook(func(d *identity.Draft) { ready, err = d.Bridge(old, "ns/ci") })
		return ready
	}
	l.down["cp/1"] = true
	assert.False(t, ready())
	assert.False(t, ready())
	l.down["cp/1"] = false
	assert.True(t, ready())

	l.do(func(d *identity.Draft) { d.EndBridges("test", map[string]bool{"ns/ci": true}) })
	assert.Equal(t, states{identity.Active: 1}, l.states(old.User))
	l.do(func(d *identity.Draft) { d.EndBridges("test", nil) })
	assert.False(t, ready())
	assert.ErrorIs(t, err, identity.ErrRevoked)
	assert.Empty(t, l.states(old.User))

	l.hook(func(d *identity.Draft) {
		for i := range identity.MaxBridges + 1 {
			old.Value = token.Value(fmt.Sprint("a.b.", i))
			_, err = d.Bridge(old, "ns/ci")
		}
	})
	assert.ErrorContains(t, err, "the limit of 500 old tokens")
	assert.Equal(t, states{identity.Active: identity.MaxBridges}, l.states(old.User))
}
