package model_test

import (
	"encoding/json"
	"regexp"
	"slices"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

// This file has the event and the checks of one promise: every key can be replaced.

// keysOnDisk are the keys in a unit's ledger.json, by purpose.
type keysOnDisk map[string]struct {
	Keys []struct{ ID, State string }
}

func (keys keysOnDisk) has(purpose, id string) bool {
	return slices.ContainsFunc(keys[purpose].Keys, func(key struct{ ID, State string }) bool { return key.ID == id })
}

// keyRefusal matches the only reasons, but for a crash, for which rotate-keys may fail.
var keyRefusal = regexp.MustCompile(`^$|another rotation is under way|which lags|after a restore|being removed|waiting for the (leader|peer relation)|no space left`)

func (w *world) rotateKeys(t *rapid.T) {
	key := pick(t, "key", []string{"ledger", "service-account", "front-proxy", "all"})
	if !w.act(t, "rotate-keys", juju.Params{"key": key, "now": rapid.Bool().Draw(t, "now")}) {
		return
	}
	// Whatever any unit holds now is older than this rotation's key, or is that of one which it overtakes.
	for _, u := range w.stayingUnits() {
		for purpose, set := range u.keys {
			for _, k := range set.Keys {
				w.replacedKeys[k.ID] = w.replacedKeys[k.ID] || key == purpose || key == "all"
			}
		}
	}
}

// checkKeys holds after every hook of a control-plane unit.
func (w *world) checkKeys(u *unit, record *juju.Record) {
	if record.Action == "rotate-keys" && !record.Killed && !u.commitFails && !u.toolBroken {
		require.Regexp(w.t, keyRefusal, record.Failure)
	}
	text, err := u.Host.ReadFile(host.StateDir + "/ledger.json")
	if err != nil {
		return
	}
	var own struct{ Keys keysOnDisk }
	require.NoError(w.t, json.Unmarshal(text, &own))
	for purpose, set := range u.keys {
		for _, key := range set.Keys {
			u.droppedKeys[key.ID] = !own.Keys.has(purpose, key.ID)
		}
	}
	u.keys = own.Keys
	for purpose, set := range u.keys {
		for _, key := range set.Keys {
			require.False(w.t, u.droppedKeys[key.ID], "%s has a retired %s key again", u, purpose)
		}
	}
	// A unit finds the ledger's own key in Juju, which the promises about tokens check.
	for _, user := range where(w.stayingUnits(), serves) {
		for purpose, set := range user.keys {
			for _, other := range where(w.stayingUnits(), serves) {
				for _, key := range set.Keys {
					require.True(w.t, key.State != "active" || purpose == "ledger" || other.keys.has(purpose, key.ID),
						"%s uses a %s key that %s does not trust", user, purpose, other)
				}
			}
		}
	}
}

// finishKeyRotations shows that each rotation ends, on every unit, without the key that it was to replace.
func (w *world) finishKeyRotations() {
	const pauses = 2 // One before the new key is used, and one after.
	units := w.stayingUnits()
	waiting := func(key cluster.Key) bool { return key.WaitingFor != "" }
	keys := units[0].Keys()
	for round := 0; slices.ContainsFunc(keys, waiting); round++ {
		require.Less(w.t, round, pauses, "a rotation does not end: %v", keys)
		w.Advance(2 * day)
		w.UpdateStatus()
		keys = units[0].Keys()
	}
	for _, key := range keys {
		require.True(w.t, key.State == "retired" || key.State == "active" && !w.replacedKeys[key.ID], "%v outlives its rotation", key)
	}
	for _, u := range units[1:] {
		require.Equal(w.t, keys, u.Keys(), "%s and %s list other keys", units[0], u)
	}
}
