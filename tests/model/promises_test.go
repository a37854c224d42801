package model_test

import (
	"bytes"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/component"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/relation/kubecontrol"
	"github.com/muster-charm/muster/lib/service"
	"github.com/muster-charm/muster/lib/tokenfile"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

// checkHook runs after every hook and action, killed ones too.
func (w *world) checkHook(record *juju.Record) {
	record.Disturbed = record.Disturbed || record.Err != nil && strings.Contains(record.Err.Error(), toolFault)
	if record.Err != nil && !record.Disturbed {
		w.t.Fatalf("%s failed: %v", record, record.Err)
	}
	ran := where(w.stayingUnits(), func(u *unit) bool { return u.Unit == record.Unit })
	for _, u := range ran {
		w.checkUnit(u, record)
		w.checkNothingWeakened(u)
		w.checkKeys(u, record)
		if record.Action == "revoke-tokens" {
			w.checkRevocationWon(u, record)
		}
		u.commitFails = false
	}
	// A dying unit still serves, and may be the only one that does.
	for _, u := range where(w.units, func(u *unit) bool { return u.Unit == record.Unit && u.Dying() }) {
		w.learnFromDying(u)
	}
	if record.Action == "revoke-tokens" {
		for _, f := range where(w.fates, w.revoking) {
			f.mayEnd, f.revoked = true, f.revoked || record.Failure == "" && record.Err == nil
		}
		for _, k := range w.workers {
			k.mayBeQuarantined = k.mayBeQuarantined || record.Err != nil && w.quarantining && w.revoking(&fate{Row: tokenfile.Row{UID: k.uid}})
		}
		if record.Err != nil && len(ran) > 0 {
			w.crashes = append(w.crashes, crashedRevocation{by: ran[0], at: w.Now(), selects: w.revoking})
		}
	}
	if record.Unit.Application == w.App {
		w.checkTokens(ran)
	} else {
		w.checkWorkers(w.stayingUnits(), where(w.workers, func(k *worker) bool { return k.Unit == record.Unit && k.Tokens != k.held }))
	}
	for _, u := range ran {
		if !record.Killed && (record.Action == "" || record.Action == "revoke-tokens" && record.Failure == "") {
			w.checkRevoked(u)
		}
	}
}

func (w *world) checkUnit(u *unit, record *juju.Record) {
	shown := fmt.Sprint(record.Calls, record.Logs, record.Statuses, record.Results, record.Failure, record.Commands, w.Peers().UnitBag(u.Unit))
	if showsSecret(shown, w.fates) {
		w.t.Fatalf("%s shows a token", record)
	}

	u.damaged = u.damaged && (u.full || record.Err != nil || record.Failure != "")
	content, err := u.Host.ReadFile(host.TokenFile)
	if u.damaged || err != nil && u.file == nil || bytes.Equal(content, u.file) {
		return
	}
	require.NoError(w.t, err, "%s lost its token file", u)
	info, err := os.Stat(u.Host.Path(host.TokenFile))
	require.NoError(w.t, err)
	require.Equal(w.t, os.FileMode(0o600), info.Mode())
	file, err := tokenfile.Parse(content)
	require.NoError(w.t, err)
	require.Equal(w.t, bytes.Count(content, []byte("\n")), len(file.Rows), "the token file of %s is not whole", u)

	u.file = content
	counts := map[[2]string]int{}
	for _, row := range file.Rows {
		key := [2]string{row.UID, row.Role}
		counts[key]++
		require.LessOrEqual(w.t, counts[key], 3, "tokens pile up for %v", key)
	}
	w.learn(file.Rows)
}

// learnFromDying reads a file that the unit may have deleted, or left damaged.
func (w *world) learnFromDying(u *unit) {
	content, err := u.Host.ReadFile(host.TokenFile)
	if err != nil {
		return
	}
	if file, err := tokenfile.Parse(content); err == nil {
		w.learn(file.Rows)
	}
}

// learn gives a fate to each token that no file has held before.
func (w *world) learn(rows []tokenfile.Row) {
	for _, row := range rows {
		if w.byToken[row.Token] == nil {
			f := &fate{Row: row}
			w.fates, w.byToken[row.Token] = append(w.fates, f), f
			if row.Role == "user" {
				w.people = append(w.people, f)
			}
		}
	}
}

// showsSecret passes over the imported tokens that are ordinary words.
func showsSecret(text string, fates []*fate) bool {
	return len(where(fates, func(f *fate) bool { return len(f.Token) > 16 && strings.Contains(text, f.Token.Reveal()) })) > 0
}

// checkRevoked holds a unit that has just run a hook to every revocation so far,
// even if the hook failed or the disk is full.
func (w *world) checkRevoked(u *unit) {
	for _, f := range w.fates {
		if f.revoked && u.Accepts(f.Token) {
			w.t.Fatalf("%s accepts the revoked %s token of %s", u, f.Role, f.UID)
		}
	}
}

// checkTokens holds at every moment: what a worker holds works on every unit
// that serves, and what a unit has ended stays so.
func (w *world) checkTokens(units []*unit) {
	w.checkWorkers(units, w.workers)
	for _, u := range units {
		for _, f := range w.fates {
			switch {
			case w.mayHaveExpired(f) || u.damaged && !u.ended[f]:
			case !u.Accepts(f.Token):
				u.ended[f] = u.accepted[f]
			case u.ended[f]:
				w.t.Fatalf("%s accepts the %s token of %s again", u, f.Role, f.UID)
			default:
				u.accepted[f] = true
			}
		}
		for _, f := range w.people {
			if w.mayHaveExpired(f) && u.Accepts(f.Token) {
				w.t.Fatalf("%s accepts the expired token of %s", u, f.User)
			}
		}
	}
}

func (w *world) checkWorkers(units []*unit, workers []*worker) {
	for _, k := range workers {
		w.follow(k)
		for _, u := range units {
			if !u.damaged && !w.rollingBack {
				w.checkHeld(u, k)
			}
		}
	}
}

// serves reports whether a unit has got as far as it must to start an API server.
func serves(u *unit) bool { return u.Host.Exists(component.TokenFile(service.Scheduler)) }

// follow notes the tokens that a worker has taken, and its own causes to lose any.
func (w *world) follow(k *worker) {
	fates := w.fatesOf(k)
	misnamed := func(f *fate) bool { return f.Role == "kubelet" && f.User != k.User() && !w.Refuses(f.Token) }
	if k.Dying() || k.Gone() || k.mayBeQuarantined || k.pool == w.far && w.interrupted || len(where(fates, misnamed)) > 0 {
		for _, f := range fates {
			f.mayEnd = true
		}
	}
	if k.Tokens == k.held {
		return
	}
	before := k.held.All()
	for i, tok := range k.All() {
		f := w.byToken[tok]
		require.NotNil(w.t, f, "%s was given a token that no unit has served", k)
		if f.UID != k.uid {
			// A worker looks its entry up by node name, in a databag that its whole application reads.
			require.Equal(w.t, path.Dir(k.uid), path.Dir(f.UID), "%s was given another application's token", k)
			require.Equal(w.t, k.User(), w.byToken[k.Kubelet].User, "%s was given another node's token", k)
			continue
		}
		if len(before) == 0 || w.mayHaveEnded(w.byToken[before[i]]) {
			w.startWith(f)
		}
		if len(before) > 0 && before[i] != tok {
			old := w.byToken[before[i]]
			f.successor = old.UID == k.uid && !w.mayHaveEnded(old) && !w.rollingBack
		}
	}
	k.held = k.Tokens
}

// startWith has a service that had no working token start with a new one.
func (w *world) startWith(f *fate) {
	for _, u := range w.stayingUnits() {
		if w.present(u, f.Token) {
			return
		}
	}
}

func (w *world) checkHeld(u *unit, k *worker) {
	for _, tok := range k.All() {
		f := w.byToken[tok]
		if f.UID != k.uid {
			continue // It was read under a contested node name, and retires when its owner moves on.
		}
		// A first token does not wait for a unit that lags.
		excused := w.mayHaveEnded(f) || w.replacedUnused(f) || u.mayLag && !f.successor && !u.accepted[f]
		if !excused && !u.Accepts(tok) && serves(u) {
			w.t.Fatalf("%s refuses the %s token that %s holds", u, f.Role, k)
		}
	}
}

// isServed reports whether a worker has working tokens for the name that it asks for.
func (w *world) isServed(k *worker) bool {
	for _, tok := range k.All() {
		if !w.Accepts(tok) {
			return false
		}
	}
	return len(k.All()) == 3 && w.byToken[k.Kubelet].User == k.User() && w.byToken[k.Kubelet].UID == k.uid
}

// checkAtRest holds once every agent has run all its hooks.
func (w *world) checkAtRest() {
	units := w.stayingUnits()
	for _, u := range units {
		require.True(w.t, serves(u), "%s has no tokens of its own", u)
		require.True(w.t, bytes.Equal(u.file, units[0].file), "the token files of %s and %s differ", u, units[0])
		for _, pool := range where(w.pools, func(p *cluster.Pool) bool { return p != w.far || !w.suspended }) {
			require.True(w.t, u.IsLeader() || pool.Relation.UnitBag(u.Unit)[kubecontrol.CredsKey] == "", "the follower %s publishes creds", u)
		}
	}
	for _, f := range w.people {
		require.True(w.t, w.mayHaveEnded(f) || w.Accepts(f.Token), "the token of %s has ended", f.User)
	}
	w.checkHolders()

	writes := func() (total int) {
		for _, u := range units {
			total += u.writes
		}
		return total
	}
	// Last use is shared at update-status, so what one round retires, the next stops listing.
	for round := 0; ; round++ {
		before := writes()
		changes := cluster.Changes(w.UpdateStatus()...)
		if len(changes) == 0 && writes() == before {
			return
		}
		require.Less(w.t, round, 2, "hooks with nothing to do wrote %v, and took %d steps to write files", changes, writes()-before)
	}
}

// checkHolders checks that each node name has one holder, and that nobody else has tokens.
func (w *world) checkHolders() {
	cutOff := func(k *worker) bool { return k.pool == w.far && w.suspended }
	claimants := map[string][]*worker{}
	for _, k := range w.workers {
		if k.Gone() || k.quarantined || cutOff(k) {
			for _, f := range w.fatesOf(k) {
				require.True(w.t, w.Refuses(f.Token), "%s has left or is quarantined, and its %s token works", k, f.Role)
			}
		}
		if !k.Gone() && !cutOff(k) {
			name := strings.ToLower(k.User())
			claimants[name] = append(claimants[name], k)
		}
	}
	for _, k := range where(w.stayingWorkers(), func(k *worker) bool { return !cutOff(k) }) {
		rivals := claimants[strings.ToLower(k.User())]
		served, quarantined := where(rivals, w.isServed), where(rivals, func(k *worker) bool { return k.quarantined || k.mayBeQuarantined })
		require.True(w.t, len(served) == 1 || len(served) == 0 && len(quarantined) > 0, "of %v, which ask for %s, %v are served", rivals, k.User(), served)
		require.Empty(w.t, k.Conflicts, "the units tell %s different things", k)
	}
}
