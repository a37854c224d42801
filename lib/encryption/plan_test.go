package encryption_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster-charm/muster/lib/encryption"
)

func settledOn(key encryption.Ref) encryption.Plan {
	p := encryption.NewPlan(key, 1)
	p.Used = true
	return p
}

func holding(keys ...encryption.Ref) encryption.Holding {
	return encryption.Holding{Writes: keys[0], Reads: append(keys, encryption.Clear)}
}

// world is a cluster whose units hear of plans, restart and report in any order.
type world struct {
	plans   []encryption.Plan
	seen    map[string]int
	running map[string]encryption.Holding
	reports encryption.Reports
	wanted  encryption.Ref
	// stored are the keys that Secrets really are under.
	stored    map[encryption.Ref]bool
	rewritten uint64
}

func (w *world) plan() encryption.Plan { return w.plans[len(w.plans)-1] }

func (w *world) lead() {
	survey := encryption.Survey{Reports: w.reports, Wanted: w.wanted, Rewritten: w.rewritten}
	w.plans = append(w.plans, w.plan().Advance(survey, uint64(len(w.plans)+1)))
}

// restart gives a server no key but those that the plan needs.
func (w *world) restart(t *rapid.T, unit string) {
	p := w.plans[w.seen[unit]]
	w.running[unit] = holding(append([]encryption.Ref{p.Write}, p.Needs()...)...)
	w.stored[p.Write] = true
	w.check(t)
}

func (w *world) report(unit string) {
	w.reports[unit] = &encryption.Report{Holding: w.running[unit]}
	if p := w.plans[w.seen[unit]]; p.FollowedBy(w.running[unit]) {
		w.reports[unit].Step = p.Step
	}
}

func (w *world) rewrite() {
	if p := w.plan(); !p.Rewriting() || len(w.reports.Behind(p)) > 0 {
		return
	}
	w.stored, w.rewritten = map[encryption.Ref]bool{}, w.plan().Step
	for _, h := range w.running {
		w.stored[h.Writes] = true
	}
}

func (w *world) check(t *rapid.T) {
	for unit, h := range w.running {
		for key := range w.stored {
			require.Contains(t, h.Reads, key, unit)
		}
	}
}

func TestEveryServerReadsEverySecretInAnyOrderOfEvents(t *testing.T) {
	keys := []encryption.Ref{old.Ref(), fresh.Ref(), vault.Ref(), encryption.Clear}
	rapid.Check(t, func(t *rapid.T) {
		w := &world{
			plans: []encryption.Plan{encryption.NewPlan(keys[0], 1)}, wanted: keys[0],
			seen: map[string]int{}, running: map[string]encryption.Holding{}, reports: encryption.Reports{}, stored: map[encryption.Ref]bool{},
		}
		var units []string
		for i := range rapid.IntRange(2, 3).Draw(t, "units") {
			units = append(units, fmt.Sprint("cp/", i))
			w.reports[units[i]] = nil
		}
		hook := func(unit string, restarts, commits bool) {
			w.seen[unit] = len(w.plans) - 1
			if restarts {
				w.restart(t, unit)
			}
			if commits {
				w.report(unit)
			}
		}
		for range 150 {
			switch event := rapid.IntRange(0, 19).Draw(t, "event"); {
			case event == 0:
				w.wanted = rapid.SampledFrom(keys).Draw(t, "wanted")
			case event < 6:
				w.lead()
			case event < 9:
				w.rewrite()
			default:
				hook(rapid.SampledFrom(units).Draw(t, "unit"), event%3 != 0, event != 10)
			}
		}
		for range 6 {
			w.lead()
			for _, unit := range units {
				hook(unit, true, true)
			}
			w.rewrite()
		}
		require.Equal(t, []encryption.Ref{w.wanted}, w.plan().Needs())
		require.Equal(t, map[encryption.Ref]bool{w.wanted: true}, w.stored)
	})
}

func TestAPlanTakesInWhatServersAlreadyDo(t *testing.T) {
	runs := func(keys ...encryption.Ref) *encryption.Report { return &encryption.Report{Holding: holding(keys...)} }
	for name, c := range map[string]struct {
		plan    encryption.Plan
		reports encryption.Reports
		want    []string
	}{
		"a new leader knows nothing of older units": {
			encryption.Plan{}, encryption.Reports{"cp/0": nil, "cp/1": {}}, nil},
		"an older unit holds up the first key": {
			encryption.Plan{}, encryption.Reports{"cp/0": nil, "cp/1": runs(encryption.Clear)}, []string{"identity", "muster-fresh"}},
		"a unit without the inherited file takes no key off the others": {
			encryption.Plan{}, encryption.Reports{"cp/0": runs(encryption.Clear), "cp/1": runs(vault.Ref())}, []string{"key1", "muster-fresh"}},
		"a lone unit waits for nobody": {
			encryption.Plan{}, encryption.Reports{"cp/0": runs(encryption.Clear)}, []string{"muster-fresh"}},
		"a restored ledger keeps the key that was in use": {
			settledOn(fresh.Ref()), encryption.Reports{"cp/0": runs(old.Ref()), "cp/1": runs(old.Ref())}, []string{"muster-old", "muster-fresh"}},
		"an older plan does not bring its key back": {
			settledOn(old.Ref()), encryption.Reports{"cp/0": runs(fresh.Ref()), "cp/1": runs(fresh.Ref())}, []string{"muster-fresh"}},
	} {
		p := c.plan.Advance(encryption.Survey{Reports: c.reports, Wanted: fresh.Ref()}, 9)
		assert.Equal(t, c.want, titles(slices.DeleteFunc([]encryption.Ref{p.Write, p.Next}, func(r encryption.Ref) bool { return r == "" })), name)
		for _, r := range c.reports {
			if r != nil && r.Started() {
				assert.Contains(t, p.Stored, r.Writes, name)
			}
		}
	}
}

func TestAServerIsConfiguredWithEveryKeyOrNotAtAll(t *testing.T) {
	sealed := encryption.Outside{Related: true, Fault: errors.New("Vault is sealed"), Path: vault.Path}
	stock, ring := parse(t, "secrets", key1+","+identity), []encryption.Key{fresh}
	own, afterVault := parse(t, "secrets", kms), settledOn(fresh.Ref())
	afterVault.Vaulted = true
	for name, c := range map[string]struct {
		unit    encryption.Unit
		reads   []string
		refusal string
	}{
		"a new unit, before there is a plan": {unit: encryption.Unit{}, refusal: "has yet to list"},
		"an old unit, before there is a plan": {
			unit: encryption.Unit{Running: holding(encryption.Clear), Ring: ring, UseRing: true}, reads: []string{"identity", "muster-fresh"}},
		"under a key that the plan lacks": {
			unit: encryption.Unit{Plan: settledOn(fresh.Ref()), Running: holding(old.Ref()), Ring: ring}, refusal: "has yet to list"},
		"an inherited key stays": {
			unit: encryption.Unit{Plan: settledOn(vault.Ref()), Inherited: stock, Ring: ring, UseRing: true}, reads: []string{"key1", "identity"}},
		"until a rotation": {
			unit:  encryption.Unit{Plan: settledOn(vault.Ref()), Inherited: stock, Ring: ring, UseRing: true, Rotated: true},
			reads: []string{"key1", "muster-fresh", "identity"}},
		"without the inherited file": {
			unit: encryption.Unit{Plan: settledOn(vault.Ref()), Ring: ring, UseRing: true}, refusal: "it lacks the aescbc key key1"},
		"the operator's KMS outlasts their flag": {
			unit:  encryption.Unit{Plan: settledOn(own.Holding().Writes), Running: own.Holding(), Last: own, Ring: ring, UseRing: true},
			reads: []string{"hsm", "muster-fresh", "identity"}},
		"backups from before Vault still open": {
			unit: encryption.Unit{Plan: settledOn(vault.Ref()), Ring: ring, Outside: vault}, reads: []string{"key1", "muster-fresh", "identity"}},
		"Vault's key goes with Vault": {
			unit: encryption.Unit{Plan: afterVault, Inherited: stock, Ring: ring, UseRing: true}, reads: []string{"muster-fresh", "identity"}},
		"no first start without Vault": {
			unit: encryption.Unit{Plan: settledOn(fresh.Ref()), Ring: ring, Outside: sealed}, refusal: "sealed"},
		"no start in clear without Vault": {
			unit: encryption.Unit{Plan: settledOn(encryption.Clear), Running: holding(encryption.Clear), Outside: sealed}, refusal: "sealed"},
		"a server keeps Vault's key while Vault is sealed": {
			unit:  encryption.Unit{Plan: settledOn(vault.Ref()), Running: stock.Holding(), Last: stock, Outside: sealed},
			reads: []string{"key1", "identity"}},
	} {
		config, err := c.unit.Configure()
		if c.refusal != "" {
			assert.ErrorContains(t, err, c.refusal, name)
			continue
		}
		require.NoError(t, err, name)
		written, err := encryption.Parse(config.Text)
		require.NoError(t, err, name)
		assert.Equal(t, c.reads, titles(written.Holding().Reads), name)
	}
}

func TestARestoredPlanKeepsAKeyOfVaultsThatNoServerHas(t *testing.T) {
	made := encryption.Outside{Secret: []byte("made by the new cluster")}.Ref()
	reports := encryption.Reports{"cp/0": {Holding: holding(made)}}
	p := settledOn(vault.Ref()).Advance(encryption.Survey{Reports: reports, Wanted: made}, 2)
	reports["cp/0"].Step = p.Step
	assert.Equal(t, []string{"cp/0"}, reports.Behind(p))
	assert.Contains(t, p.Advance(encryption.Survey{Reports: reports, Wanted: made, Rewritten: p.Step}, 3).Stored, vault.Ref())
}
