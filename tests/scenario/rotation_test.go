package scenario_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/state"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

func TestTheOldTokenWorksUntilTheNewIsSeenOnAnyUnit(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 3}, 2)
	w, other := r.vm.Worker(0), r.vm.Worker(1)
	old, untouched := w.Tokens, other.Tokens
	r.Use(old.All()...)
	dry := r.Leader().Run("rotate-tokens", juju.Params{"unit": "vm/0", "dry-run": true})
	assert.Empty(t, cluster.Changes(dry))
	assert.Equal(t, map[string]string{"count": "3", "units": "vm/0"}, r.act("rotate-tokens", juju.Params{"unit": "vm/0"}))
	r.pass(day)
	r.requireAccepted(old.All()...)

	for _, tok := range old.All() {
		r.CP(1).Review(tok)
	}
	for _, tok := range w.All() {
		r.CP(2).Review(tok)
	}
	r.pass(overlap - time.Second)
	r.requireAccepted(old.All()...)
	r.pass(time.Second)
	r.requireRefused(old.All()...)
	r.requireServed(w)
	assert.Equal(t, untouched, other.Tokens)
}

func TestAPoolRotatesByItselfInOnePublication(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2, Config: map[string]string{"token-ttl": "90d", "token-delivery": "databag"}}, 3)
	old, admin := r.vm.Worker(2).Tokens, r.list(r.Leader(), juju.Params{"unit": "cp/1", "role": "admin"})
	r.pass(45*day - time.Minute)
	require.Equal(t, old, r.vm.Worker(2).Tokens)

	r.Advance(time.Minute)
	publications := 0
	for _, record := range r.UpdateStatus() {
		publications += strings.Count(fmt.Sprint(record.Writes), "creds")
	}
	assert.Equal(t, 1, publications)
	assert.NotEqual(t, old, r.vm.Worker(2).Tokens)
	assert.Len(t, r.list(r.Leader(), juju.Params{"unit": "cp/1", "role": "admin"}), len(admin)+1)
}

func TestARotationSurvivesACrashOrAnElectionAtEveryStep(t *testing.T) {
	long(t)
	t.Parallel()
	for name, disturb := range map[string]func(rig){
		"crash":    func(r rig) { r.Leader().FailCommit() },
		"election": func(r rig) { r.CP((r.Leader().Number + 1) % 2).Elect() },
	} {
		for step, reached := 0, true; reached; step++ {
			r := newRig(t, cluster.Options{Units: 2, Unwatched: true, Config: map[string]string{"token-delivery": "secrets"}}, 1)
			w := r.vm.Worker(0)
			old, hooks, done := w.Tokens, 0, false
			reached = false
			r.MustRun("rotate-tokens", juju.Params{"unit": "vm/0"})
			r.AfterHook(func(*juju.Record) {
				r.requireAccepted(w.All()...)
				if hooks++; hooks == step+1 && !done {
					reached = true
					disturb(r)
				}
			})
			r.Settle()
			r.finishRotation(w)
			r.UpdateStatus()
			done = true
			r.UpdateStatus()
			require.Equal(t, map[string]int{"active": 3}, r.statesOf("vm/0"), "%s after hook %d", name, step)
			r.requireRefused(old.All()...)
		}
	}
}

func TestBadParametersChangeNothingAndNameTheChoices(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{}, 2)
	r.act("rotate-tokens", juju.Params{"unit": "vm/0"})
	for _, action := range []string{"rotate-tokens", "revoke-tokens"} {
		r.fails(r.Leader(), action, nil, "exactly one of unit=")
		r.fails(r.Leader(), action, juju.Params{"unit": "vm/0", "all": true}, "exactly one of unit=")
		r.fails(r.Leader(), action, juju.Params{"unit": "vm/7"}, `unknown unit "vm/7": choose from cp/0, vm/0, vm/1`)
		r.fails(r.Leader(), action, juju.Params{"application": "v"}, "choose from cp, vm")
	}
	r.fails(r.Leader(), "revoke-tokens", juju.Params{"token-id": "000000000000"}, "no token has that id")
	r.fails(r.Leader(), "list-identities", juju.Params{"role": "root"}, "choose from kubelet, proxy")
	r.fails(r.Leader(), "list-identities", juju.Params{"state": "old"}, "choose from pending, active")
	r.fails(r.Leader(), "list-identities", juju.Params{"unit": "vm/7"}, "choose from cp/0")
	r.fails(r.Leader(), "list-identities", juju.Params{"format": "xml"}, "table")

	pasted := r.vm.Worker(0).Kubelet.Reveal()
	assert.NotContains(t, r.Leader().Run("revoke-tokens", juju.Params{"token-id": pasted}).Failure, pasted)
	assert.Contains(t, r.MustRun("revoke-tokens", juju.Params{"all": true, "reason": "leaked " + pasted, "dry-run": true})["note"], "The reason holds a token")
}

func TestAnOfflineWorkerIsOverdueAndRecovers(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{}, 2)
	offline, online := r.vm.Worker(0), r.vm.Worker(1)
	old := offline.Tokens
	r.Use(old.All()...)
	offline.Pause()
	for range 100 {
		r.Use(online.Kubelet)
		r.CP(0).UseOwnTokens()
		r.pass(day)
	}
	r.requireAccepted(old.All()...)
	assert.Equal(t, map[string]int{"overdue": 6}, r.statesOf("vm/0"), "no tokens pile up")
	assert.Contains(t, r.Leader().Status.Message, "overdue tokens: vm/0 ")

	offline.Resume()
	r.Settle()
	r.finishRotation(offline, online)
	r.finishRotation(offline, online)
	r.requireRefused(old.All()...)
	assert.Equal(t, map[string]int{"active": 3}, r.statesOf("vm/0"))
}

func TestRevocationWaitsForNobody(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{}, 1)
	w := r.vm.Worker(0)
	old := w.Tokens
	w.Pause()
	r.act("rotate-tokens", juju.Params{"all": true})
	dry := r.Leader().Run("revoke-tokens", juju.Params{"unit": "vm/0", "dry-run": true})
	assert.Empty(t, cluster.Changes(dry))

	results := r.MustRun("revoke-tokens", juju.Params{"unit": "vm/0"})
	r.requireRefused(old.All()...)
	assert.Equal(t, dry.Results, results)
	assert.Equal(t, []string{"6", "vm/0", ""}, []string{results["count"], results["units"], results["pending"]})
	assert.Contains(t, results["note"], "watch")
	w.Resume()
	r.Settle()
	r.requireServed(w)
}

func TestWithoutReissueAUnitHasNoTokensUntilItIsRotated(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 2)
	r.act("revoke-tokens", juju.Params{"unit": "vm/0", "reissue": false})
	r.CP(1).Elect()
	r.pass(20 * day)
	assert.Empty(t, r.statesOf("vm/0"))
	assert.Contains(t, r.Leader().Status.Message, "no new tokens until rotate-tokens names them: vm/0")
	r.act("rotate-tokens", juju.Params{"unit": "vm/0"})
	r.requireServed(r.vm.Workers()...)
}

func TestOnlyHardExpiryRefusesATokenWhileJujuIsDown(t *testing.T) {
	t.Parallel()
	rules := `[{match: "v*", token-ttl: 12h, token-expiry: hard}]`
	r := newRig(t, cluster.Options{Config: map[string]string{"token-ttl": "1h30m", "pools": rules}}, 1)
	soft := r.AddPool("metal", 1).Worker(0)
	r.Settle()
	hard := r.vm.Worker(0).Tokens
	r.Advance(12*time.Hour - time.Second)
	r.requireAccepted(hard.All()...)
	r.Advance(time.Second)
	r.requireRefused(hard.All()...)
	r.Advance(400 * day)
	r.requireAccepted(soft.All()...)

	late := r.vm.Add()
	r.Settle()
	r.requireServed(r.vm.Worker(0), late)
	for _, e := range r.list(r.Leader(), juju.Params{"unit": late.Name}) {
		assert.Equal(t, r.Now().UTC().Add(12*time.Hour).Format(time.RFC3339), e.Expires, "a full TTL")
	}
}

func TestABadTokenOptionBlocksAndTheLastGoodOnesHold(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2, Config: map[string]string{"token-ttl": "2h", "token-expiry": "hard"}}, 0)
	r.App.SetConfig(map[string]string{"token-ttl": "5m"})
	r.CP(1).Elect()
	w := r.vm.Add()
	r.Settle()
	r.requireServed(w)
	for _, cp := range r.ControlPlanes() {
		assert.Equal(t, hooktool.Blocked, cp.Status.State)
		assert.Regexp(t, "token-ttl.*the minimum is 1h", cp.Status.Message)
	}
	r.Advance(2 * time.Hour)
	r.requireRefused(w.All()...)
}

func TestAYearOfHooksDoesNotGrowTheLedger(t *testing.T) {
	long(t)
	t.Parallel()
	r := rig{Cluster: cluster.Deploy(t, cluster.Options{Units: 2, Unwatched: true, Config: map[string]string{"token-ttl": "7d"}}), t: t}
	r.AddEasyRSA()
	r.vm = r.AddPool("vm", 3)
	r.Settle()

	tokens := map[string]bool{}
	var mostEntries, mostBytes int
	for d := range 365 {
		if d%10 == 5 {
			r.vm.Workers()[0].Remove()
			r.vm.Add()
			r.act("user-create", juju.Params{"name": fmt.Sprintf("guest-%03d", d), "ttl": "8h"})
		}
		for _, w := range r.vm.Workers() {
			r.Use(w.All()...)
			tokens[w.Kubelet.ID()] = true
		}
		for _, cp := range r.ControlPlanes() {
			cp.UseOwnTokens()
		}
		r.pass(day)

		// Between hooks the size also depends on their order: events wait for the slowest unit.
		sealed := r.Peers().AppBag(r.App)["muster-ledger"]
		entries := r.ledgerEntries(sealed)
		if d < 30 {
			mostEntries, mostBytes = max(mostEntries, entries), max(mostBytes, len(sealed))
		}
		require.LessOrEqual(t, entries, mostEntries, "entries at the end of day %d", d)
		// The same entries compress a tenth better or worse, by their dates and numbers.
		require.LessOrEqual(t, len(sealed), mostBytes+mostBytes/5, "bytes at the end of day %d", d)
	}
	require.Greater(t, len(tokens), 200, "the year had its rotations")
	assert.LessOrEqual(t, len(r.CP(0).ReadFile(host.UsageFile)), 8000)
}

func TestARotationsReasonReachesTheTrail(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{}, 1)
	r.AddEasyRSA()
	r.Settle()
	r.act("user-create", juju.Params{"name": "ci", "reason": "builds"})
	r.act("rotate-tokens", juju.Params{"application": "vm", "reason": "ticket 12"})
	r.act("rotate-tokens", juju.Params{"user": "ci", "reason": "ticket 13"})
	for holder, reason := range map[string]string{r.vm.Worker(0).Name: "ticket 12", "ci": "ticket 13"} {
		assert.Contains(t, r.act("list-events", juju.Params{"holder": holder})["events"], reason)
	}
	r.fails(r.Leader(), "rotate-tokens", juju.Params{"all": true, "reason": strings.Repeat("x", 201)}, "shorten it")
}

// ledgerEntries counts the fields and list items of a sealed ledger.
func (r rig) ledgerEntries(sealed string) int {
	r.t.Helper()
	l, err := identity.Open(sealed, state.Named[struct{ Key []byte }]("ledger.json").Get(r.Leader().Host).Key)
	require.NoError(r.t, err)
	oneALine, err := json.MarshalIndent(l, "", "")
	require.NoError(r.t, err)
	return bytes.Count(oneALine, []byte("\n"))
}

func TestAStricterLifetimeLeavesTimeToRotate(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 2)
	online, offline := r.vm.Worker(0), r.vm.Worker(1)
	r.pass(10 * day)
	offline.Pause()

	r.App.SetConfig(map[string]string{"token-ttl": "1d", "token-expiry": "hard"})
	for r.Step() != nil {
		r.requireServed(online, offline)
	}
	r.Advance(29 * time.Minute)
	r.requireServed(online, offline)
	r.Advance(time.Minute)
	r.requireServed(online)
	r.requireRefused(offline.All()...)
}

func TestAnotherHardLifetimeRevivesNoExpiredToken(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Config: map[string]string{"token-ttl": "2d", "token-expiry": "hard"}}, 1)
	expired := r.vm.Worker(0).All()
	r.Advance(3 * day)
	r.App.SetConfig(map[string]string{"token-ttl": "1d"})
	for r.Step() != nil {
		r.requireRefused(expired...)
	}
	r.requireServed(r.vm.Worker(0))
}

func TestRevokingASuccessorDoesNotSpareTheTokenItWasToReplace(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 1)
	w := r.vm.Worker(0)
	old := w.Tokens
	r.CP(1).Pause()
	r.act("rotate-tokens", juju.Params{"unit": "vm/0"})
	r.act("revoke-tokens", juju.Params{"token-id": r.list(r.Leader(), juju.Params{"role": "proxy", "state": "pending"})[0].TokenID})
	r.CP(1).Resume()
	r.Settle()
	r.finishRotation(w)
	r.finishRotation(w)
	r.requireRefused(old.All()...)
	r.requireServed(w)
}

func TestAMetricsTokenThatNothingUsesIsNeverOverdue(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Units: 2}, 2)
	r.vm.RelateTokens()
	r.Settle()
	unused, used := r.vm.Worker(0).Metrics, r.vm.Worker(1).Metrics
	r.pass(15*day - time.Hour)
	r.CP(1).Review(used)
	r.pass(time.Hour)
	r.requireAccepted(unused, used)
	for range 15 {
		r.CP(1).Review(used)
		r.pass(day - time.Second)
	}
	r.requireRefused(unused)
	r.requireAccepted(used, r.vm.Worker(0).Metrics)
}
