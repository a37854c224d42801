package keyring_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/keyring"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func key(id string) keyring.Key { return keyring.Key{ID: id, Secret: keyring.Secret("secret " + id)} }

// show gives a set's step and its keys, in the order in which a unit is to trust them.
func show(s keyring.Set) string {
	parts := []string{string(s.Rotation.Step) + ":"}
	for _, k := range s.Trusted() {
		parts = append(parts, k.ID+"="+string(k.State))
	}
	return strings.Join(parts, " ")
}

func TestARotationTakesItsStepsInOrder(t *testing.T) {
	slow := keyring.Purpose{Lead: time.Hour, Grace: 2 * time.Hour}
	stage, promote := "stage: a=active b=staged", "promote: b=active a=retiring"
	for name, test := range map[string]struct {
		purpose keyring.Purpose
		urgent  bool
		hourly  []string
	}{
		"plain":        {keyring.Purpose{}, false, []string{promote, "retire: b=active", ": b=active"}},
		"with pauses":  {slow, false, []string{stage, promote, promote, promote, "retire: b=active", ": b=active"}},
		"urgent":       {slow, true, []string{promote, "retire: b=active", ": b=active"}},
		"kept":         {keyring.Purpose{KeepsRetired: true}, false, []string{promote, "retire: b=active a=retired", ": b=active a=retired"}},
		"kept, urgent": {keyring.Purpose{KeepsRetired: true}, true, []string{promote, "retire: b=active", ": b=active"}},
	} {
		first := keyring.Start(key("a"))
		s := first.Begin(test.urgent, "").Stage(key("b"))
		require.Equal(t, stage, show(s), name)
		for hour, want := range test.hourly {
			before := show(s)
			next := s.Advance(test.purpose, start.Add(time.Duration(hour)*time.Hour))
			assert.Equal(t, want, show(next), "%s, hour %d", name, hour)
			assert.Equal(t, before, show(s), "a set is never changed")
			assert.True(t, next.Serial > s.Serial || show(next) == before)
			s = next
		}
		assert.Equal(t, ": a=active", show(first))
	}
}

func TestAnUrgentRotationLeavesNoOlderSecret(t *testing.T) {
	kept := keyring.Purpose{KeepsRetired: true}
	s := keyring.Start(key("a")).Begin(false, "").Stage(key("b")).Advance(kept, start).Advance(kept, start).Advance(kept, start)
	s = s.Begin(false, "").Stage(key("c")).Advance(kept, start)
	s = s.Begin(true, "").Stage(key("lost")).Stage(key("d"))
	assert.Equal(t, "stage: c=active a=retired b=retiring d=staged", show(s))
	s = s.Advance(kept, start).Advance(kept, start)
	assert.Equal(t, "retire: d=active", show(s))
	assert.Len(t, s.Rotation.Dropped, 3)
	text, err := json.Marshal(s)
	require.NoError(t, err)
	assert.Equal(t, 1, strings.Count(string(text), `"secret"`))
}

func TestMergeNeitherRevivesNorLosesAKey(t *testing.T) {
	old := keyring.Ring{"x": keyring.Start(key("a")), "y": keyring.Start(key("p"))}
	one, other := old.With("x", old["x"].Replace(key("b"), 7)), old.With("y", old["y"].Begin(false, "").Stage(key("q")))
	assert.Greater(t, one["x"].Serial, uint64(7))
	for _, merged := range []keyring.Ring{one.Merge(other), other.Merge(one), old.Merge(one).Merge(other).Merge(old)} {
		assert.Equal(t, "retire: b=active", show(merged["x"]))
		assert.Equal(t, "stage: p=active q=staged", show(merged["y"]))
	}
}

// Other bytes would lock a cluster out of what it encrypted since its refresh.
func TestInheritedKeysNeverChange(t *testing.T) {
	ring := keyring.Inherit(keyring.Secret("signing\n"), bytes.Repeat([]byte{7}, keyring.SecretSize))
	assert.Equal(t, "7c8a55542aebf3fbfed08b270460279aaf5396588d7ce669541c0fd8f813501d", fmt.Sprintf("%x", []byte(ring[keyring.Webhook].Active().Secret)))
	assert.Equal(t, keyring.Secret("signing\n"), ring[keyring.ServiceAccount].Active().Secret)
	assert.Empty(t, ring[keyring.Ledger].Active().Secret)
	assert.True(t, ring.FrontProxyIsDerived())

	other := keyring.Inherit(keyring.Secret("signing\n"), bytes.Repeat([]byte{8}, keyring.SecretSize))
	for _, purpose := range keyring.Names() {
		fromSigningKeyAlone := purpose == keyring.ServiceAccount || purpose == keyring.FrontProxy
		assert.Equal(t, fromSigningKeyAlone, ring[purpose].Active().ID == other[purpose].Active().ID, purpose)
	}
}

func TestASealedRingOpensOnlyWithItsKeyAndNoSecretPrints(t *testing.T) {
	ring := keyring.Ring{"x": keyring.Start(key("a"))}
	sealed, err := ring.Seal(keyring.Secret("one"))
	require.NoError(t, err)
	again, err := ring.Seal(keyring.Secret("one"))
	require.NoError(t, err)
	assert.Equal(t, sealed, again)
	assert.Equal(t, ring, keyring.Open(sealed, keyring.Secret("one")))
	assert.Nil(t, keyring.Open(sealed, keyring.Secret("another")))
	assert.Nil(t, keyring.Open(sealed[:5], keyring.Secret("one")))
	assert.Equal(t, "<secret> <secret> <secret>", fmt.Sprintf("%v %[1]s %#[1]v", key("a").Secret))
}
