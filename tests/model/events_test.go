package model_test

import (
	"fmt"
	"os"
	"path"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/tests/juju"
)

const (
	maxUnits   = 3
	maxWorkers = 5
)

// events returns all that can happen. A few hooks run after each, so the next
// one finds the cluster at any point of its work.
func (w *world) events() map[string]func(*rapid.T) {
	events := map[string]func(*rapid.T){
		"join": w.join, "depart": w.depart, "rename": w.rename, "use": w.use,
		"elect": w.elect, "add unit": w.addUnit, "remove unit": w.removeUnit,
		"rotate": w.rotate, "revoke": w.revoke, "create user": w.createUser, "configure": w.configure,
		"kill": w.kill, "pause": w.pause, "advance": w.advance, "update status": w.updateStatus,
		"damage": w.damage, "back up or restore": w.backUpOrRestore,
		"import": w.importRows, "mistype": w.mistype, "fill disk": w.fillDisk, "break tool": w.breakTool,
		"lose leader": w.loseLeader, "suspend": w.suspend, "rotate keys": w.rotateKeys,
	}
	for name, event := range events {
		events[name] = func(t *rapid.T) {
			event(t)
			w.checkTokens(w.stayingUnits())
			for hooks := rapid.IntRange(0, 30).Draw(t, "hooks"); hooks > 0; hooks-- {
				if w.Step() == nil {
					break
				}
			}
		}
	}
	return events
}

func (w *world) join(t *rapid.T) {
	if len(w.stayingWorkers()) >= maxWorkers {
		t.Skip("enough workers")
	}
	w.addWorker(w.pools[rapid.IntRange(0, len(w.pools)-1).Draw(t, "pool")])
}

func (w *world) depart(t *rapid.T) { pick(t, "worker", w.stayingWorkers()).Remove() }

func (w *world) rename(t *rapid.T) {
	pick(t, "worker", w.stayingWorkers()).AskForNode(pick(t, "node", []string{"n1", "N1", "n2"}))
}

func (w *world) use(t *rapid.T) { w.useTokens(pick(t, "unit", w.stayingUnits())) }

// useTokens has every worker and service present the tokens that it holds.
func (w *world) useTokens(server *unit) {
	for _, k := range w.stayingWorkers() {
		for _, tok := range k.All() {
			w.present(server, tok)
		}
	}
	for _, u := range w.stayingUnits() {
		u.UseOwnTokens()
	}
}

func (w *world) elect(t *rapid.T) { pick(t, "unit", w.runningUnits()).Elect() }

func (w *world) addUnit(t *rapid.T) {
	if len(w.stayingUnits()) >= maxUnits {
		t.Skip("enough units")
	}
	w.track(w.AddControlPlane())
}

func (w *world) removeUnit(t *rapid.T) {
	if len(w.stayingUnits()) < 2 {
		t.Skip("the last unit")
	}
	pick(t, "unit", w.stayingUnits()).Remove()
}

// selector draws the units of an action, and returns a test of a unit's name.
func (w *world) selector(t *rapid.T) (juju.Params, func(uid string) bool) {
	k := pick(t, "worker", w.stayingWorkers())
	switch application := path.Dir(k.uid); pick(t, "selector", []string{"unit", "application", "all"}) {
	case "unit":
		return juju.Params{"unit": k.uid}, func(uid string) bool { return uid == k.uid }
	case "application":
		return juju.Params{"application": application}, func(uid string) bool { return path.Dir(uid) == application }
	}
	return juju.Params{"all": true}, func(string) bool { return true }
}

// act runs an action on the leader, and reports whether it was committed.
func (w *world) act(t *rapid.T, action string, params juju.Params) bool {
	if w.App.Leader() == nil || w.App.Leader().Paused() {
		t.Skip("no leader is running")
	}
	record := w.App.Leader().Run(action, params)
	t.Logf("%s %v: %s", record, params, record.Failure)
	return record.Failure == "" && record.Err == nil
}

func (w *world) rotate(t *rapid.T) {
	params, selects := w.selector(t)
	if !w.act(t, "rotate-tokens", params) {
		return
	}
	for _, k := range where(w.workers, func(k *worker) bool { return selects(k.uid) }) {
		k.quarantined = k.quarantined && params["unit"] == nil
		for _, tok := range k.All() {
			if f := w.byToken[tok]; f.UID == k.uid {
				f.replaced = true
			}
		}
	}
}

func (w *world) revoke(t *rapid.T) {
	params, selects := w.selector(t)
	w.revoking = func(f *fate) bool { return selects(f.UID) }
	defer func() { w.revoking = nil }()
	quarantine := false
	if _, oneUnit := params["unit"]; oneUnit {
		quarantine = rapid.Bool().Draw(t, "quarantine")
		params["reissue"] = !quarantine
	} else if rapid.Bool().Draw(t, "by id") {
		id := pick(t, "token id", w.fates).ID
		params, w.revoking = juju.Params{"token-id": id}, func(f *fate) bool { return f.ID == id }
	}
	// The leader ends the tokens ahead of the commit, which makes this crash the one that matters.
	if leader := w.App.Leader(); leader != nil && rapid.IntRange(0, 3).Draw(t, "commit") == 3 {
		pick(t, "leader", where(w.units, (*unit).IsLeader)).failCommit()
	}
	w.quarantining = quarantine
	if w.act(t, "revoke-tokens", params) && quarantine {
		for _, k := range w.workers {
			k.quarantined = k.quarantined || selects(k.uid)
		}
	}
}

func (w *world) createUser(t *rapid.T) {
	if w.EasyRSA == nil {
		w.AddEasyRSA() // A kubeconfig needs the CA.
		return
	}
	params := juju.Params{"name": fmt.Sprint("guest-", len(w.History))}
	if rapid.Bool().Draw(t, "for a day") {
		params["ttl"] = "1d"
	}
	w.act(t, "user-create", params)
}

func (w *world) configure(t *rapid.T) {
	option := pick(t, "option", [][2]string{
		{"token-expiry", "hard"}, {"token-expiry", "soft"},
		{"token-delivery", "auto"}, {"token-delivery", "secrets"}, {"token-delivery", "databag"},
	})
	w.hard = w.hard || option[1] == "hard"
	w.typed[option[0]] = option[1]
	delete(w.inForce, option[0])
	w.App.SetConfig(map[string]string{option[0]: option[1]})
}

func (w *world) kill(t *rapid.T) {
	u := pick(t, "unit", w.runningUnits())
	switch pick(t, "place", []string{"call", "write", "commit"}) {
	case "call":
		u.KillAtCall(rapid.IntRange(1, 45).Draw(t, "call"))
	case "write":
		u.KillAtStep(rapid.IntRange(1, 16).Draw(t, "step"))
	default:
		u.failCommit()
	}
}

// pause stops an agent, or starts one that was stopped.
func (w *world) pause(t *rapid.T) {
	if agent := pick(t, "agent", w.agents()); agent.Paused() {
		agent.Resume()
	} else {
		agent.Pause()
	}
}

func (w *world) agents() []*juju.Unit {
	var agents []*juju.Unit
	for _, u := range w.units {
		agents = append(agents, u.Unit)
	}
	for _, k := range w.workers {
		agents = append(agents, k.Unit)
	}
	return where(agents, func(u *juju.Unit) bool { return !u.Gone() })
}

func (w *world) advance(t *rapid.T) {
	w.Advance(pick(t, "time", []time.Duration{time.Minute, 3 * time.Minute, overlap, 2 * day, ttl / 2, ttl + day}))
	for _, u := range w.units {
		u.mayLag = true
	}
}

func (w *world) updateStatus(t *rapid.T) {
	pick(t, "unit", where(w.runningUnits(), func(u *unit) bool { return !u.toolBroken })).UpdateStatus()
}

// damage deletes a token file, cuts it short, or puts back an old one.
func (w *world) damage(t *rapid.T) {
	u := pick(t, "unit", where(w.stayingUnits(), func(u *unit) bool { return len(u.file) > 0 && !u.damaged }))
	switch how := pick(t, "damage", []string{"delete", "truncate", "restore"}); {
	case how == "delete":
		require.NoError(t, os.Remove(u.Host.Path(host.TokenFile)))
	case how == "truncate":
		u.WriteFile(host.TokenFile, u.file[:rapid.IntRange(0, len(u.file)-1).Draw(t, "length")])
	case w.staleFile == nil:
		w.staleFile = u.file
		return
	default:
		u.WriteFile(host.TokenFile, w.staleFile)
	}
	u.damaged = true
}

// backUpOrRestore rolls Juju's data back, once there is a backup.
func (w *world) backUpOrRestore(*rapid.T) {
	if w.backup == nil {
		w.backup = w.Snapshot()
		return
	}
	w.heal()
	w.rollingBack = true
	w.Restore(w.backup)
	clear(w.typed)
	clear(w.inForce)
	w.heal()
	w.rollingBack, w.restored = false, w.Now()
}

// heal ends every disturbance, and lets the cluster come to rest.
func (w *world) heal() {
	for _, agent := range w.agents() {
		agent.Resume()
	}
	w.endBadDay()
	// An armed kill goes off in the first round.
	w.UpdateStatus()
	for _, u := range w.units {
		u.mayLag = false
	}
	w.Advance(max(2*time.Minute, w.restored.Add(timeToRestate).Sub(w.Now())))
	w.UpdateStatus()
	w.checkAtRest()
	w.noteRest()
}

// finishRotations shows that a rotation ends, once its tokens are used.
func (w *world) finishRotations() {
	const rounds = 3 // One under way, one queued behind it, and one that falls due.
	served := where(w.stayingWorkers(), w.isServed)
	lingers := func(f *fate) bool { return f.replaced && !w.Refuses(f.Token) }
	for _, k := range served {
		for round := 0; len(where(w.fatesOf(k), lingers)) > 0; round++ {
			require.Less(w.t, round, rounds, "the old tokens of %s outlive their rotation", k)
			w.useTokens(w.stayingUnits()[0])
			w.Advance(overlap)
			w.UpdateStatus()
		}
	}
}
