package model_test

import (
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/tokenfile"
	"github.com/muster-charm/muster/tests/charms"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

const (
	day     = 24 * time.Hour
	ttl     = 30 * day
	overlap = 10 * time.Minute
	// timeToRestate is how long a rename can wait after a restore.
	timeToRestate = 10 * time.Minute
)

// world is a cluster, and what the test expects of it.
type world struct {
	*cluster.Cluster
	t       *rapid.T
	pools   []*cluster.Pool
	far     *cluster.Pool
	workers []*worker
	units   []*unit
	people  []*fate
	// fates has every token that any token file has held, oldest first.
	fates   []*fate
	byToken map[token.Value]*fate

	// revoking picks the tokens of the action that is running, if it revokes any.
	revoking     func(*fate) bool
	quarantining bool
	crashes      []crashedRevocation
	// hard says that hard expiry has been in force at some time.
	hard bool
	// rollingBack says that workers may have been sent back to old tokens.
	rollingBack bool
	// restored is when the last restore was over.
	restored time.Time
	// typed are the options as last set. inForce are those whose safe value the
	// leader has seen, with no other valid one since.
	typed, inForce map[string]string
	// rested says that the cluster has been at rest, with valid options.
	rested bool
	// suspended says that the cross-model relation is so, and interrupted that it
	// has been since the last rest.
	suspended, interrupted bool

	// replacedKeys are the ids of the keys that an action has asked to be rid of.
	replacedKeys map[string]bool

	backup    *juju.Snapshot
	staleFile []byte
}

// fate is one token, and what may and must become of it.
type fate struct {
	tokenfile.Row
	// mayEnd says that something has given cause to end the token.
	mayEnd bool
	// revoked says that an action has committed its end.
	revoked bool
	// replaced says that an action has asked for its rotation.
	replaced bool
	// successor says that its holder had a working token to lose.
	successor bool
	// usedOn are the units that accepted it before it had a successor.
	usedOn []*unit
}

// crashedRevocation can have ended tokens that were committed, but in no file
// yet. Other units serve those until they hear of it, and its own unit never does.
type crashedRevocation struct {
	by      *unit
	at      time.Time
	selects func(*fate) bool
}

type worker struct {
	*charms.Worker
	pool *cluster.Pool
	// uid is its name as the control plane sees it.
	uid         string
	held        charms.Tokens
	quarantined bool
	// mayBeQuarantined says that an action to that end has crashed.
	mayBeQuarantined bool
}

// unit is a control-plane unit.
type unit struct {
	*cluster.ControlPlane
	// accepted and ended are the tokens that it has accepted, and later refused.
	accepted, ended map[*fate]bool
	// mayLag says that time has passed since the cluster was last at rest.
	mayLag bool
	// damaged says that the test has spoilt its token file.
	damaged bool
	file    []byte
	writes  int
	// keys are those that it has, and droppedKeys the ids of those that it once had.
	keys        keysOnDisk
	droppedKeys map[string]bool
	// full is about its disk, and commitFails about its next hook or action.
	full, toolBroken, commitFails bool
}

func (u *unit) failCommit() {
	u.FailCommit()
	u.commitFails = true
}

func newWorld(t *rapid.T) *world {
	w := &world{t: t, byToken: map[token.Value]*fate{}, inForce: map[string]string{}, replacedKeys: map[string]bool{}}
	w.typed = pick(t, "options", []map[string]string{
		{}, {"token-delivery": "secrets", "token-expiry": "hard"}, {"token-delivery": "secrets"}, {"token-delivery": "secerts"},
	})
	w.hard = w.typed["token-expiry"] == "hard"
	if w.typed["token-delivery"] != "" {
		w.inForce["token-delivery"] = "secrets"
	}
	w.Cluster = cluster.Deploy(t, cluster.Options{
		Units:     rapid.IntRange(1, maxUnits).Draw(t, "units"),
		Seed:      rapid.Uint64().Draw(t, "order"),
		Config:    w.typed,
		Unwatched: true,
	})
	for _, cp := range w.ControlPlanes() {
		w.track(cp)
	}
	metal, vm, far := w.AddPool("metal", 0), w.AddPool("vm", 0), w.AddRemotePool("far", 0)
	metal.Schemas, vm.Schemas, far.Schemas = []int{0}, []int{0, 1}, nil
	w.pools, w.far = []*cluster.Pool{metal, vm, far}, far
	w.AfterHook(w.checkHook)
	w.addWorker(metal)
	w.addWorker(vm)
	if rapid.Bool().Draw(t, "far worker") {
		w.addWorker(far)
	}
	if rapid.IntRange(0, 9).Draw(t, "first hooks") < 9 {
		w.Settle()
		if w.typed["token-delivery"] != "secerts" {
			w.noteRest()
		}
	}
	return w
}

func (w *world) track(cp *cluster.ControlPlane) {
	u := &unit{ControlPlane: cp, accepted: map[*fate]bool{}, ended: map[*fate]bool{}, droppedKeys: map[string]bool{}}
	cp.Host.BeforeStep = func(string, string) error {
		u.writes++
		return nil
	}
	w.units = append(w.units, u)
}

func (w *world) addWorker(pool *cluster.Pool) {
	added := pool.Add()
	w.workers = append(w.workers, &worker{Worker: added, pool: pool, uid: pool.Relation.NameOf(added.Unit)})
}

func (w *world) stayingUnits() []*unit {
	return where(w.units, func(u *unit) bool { return !u.Dying() && !u.Gone() })
}

func (w *world) runningUnits() []*unit {
	return where(w.stayingUnits(), func(u *unit) bool { return !u.Paused() })
}

func (w *world) stayingWorkers() []*worker {
	return where(w.workers, func(k *worker) bool { return !k.Dying() && !k.Gone() })
}

func (w *world) fatesOf(k *worker) []*fate {
	return where(w.fates, func(f *fate) bool { return f.UID == k.uid })
}

// mayHaveEnded reports whether a unit has any cause to refuse a token.
func (w *world) mayHaveEnded(f *fate) bool {
	return f.mayEnd || w.mayHaveExpired(f) || slices.ContainsFunc(w.crashes, func(c crashedRevocation) bool {
		return c.selects(f) && !f.Issued.After(c.at) && !c.by.accepted[f]
	})
}

// present makes a request with a token, and reports whether the unit accepts it.
func (w *world) present(u *unit, tok token.Value) bool {
	_, accepted := u.Review(tok)
	if f := w.byToken[tok]; accepted && f != nil && !w.hasSuccessor(f) {
		f.usedOn = append(f.usedOn, u)
	}
	return accepted
}

func (w *world) hasSuccessor(f *fate) bool {
	later := w.fates[slices.Index(w.fates, f)+1:]
	return slices.ContainsFunc(later, func(next *fate) bool { return next.UID == f.UID && next.Role == f.Role })
}

// replacedUnused reports whether a token has a successor, and no unit knows of a use of it.
func (w *world) replacedUnused(f *fate) bool {
	return w.hasSuccessor(f) && !slices.ContainsFunc(f.usedOn, func(u *unit) bool { return !u.Dying() && !u.Gone() })
}

// mayHaveExpired reports whether the clock alone can have ended a token.
func (w *world) mayHaveExpired(f *fate) bool {
	if f.Role == "user" {
		return !f.Expires.IsZero() && !w.Now().Before(f.Expires)
	}
	return w.hard && w.Now().Sub(f.Issued) >= ttl
}

func where[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !keep(item) })
}

// pick draws one of the choices, and skips the event when there is none.
func pick[T any](t *rapid.T, what string, choices []T) T {
	if len(choices) == 0 {
		t.Skip("no ", what)
	}
	choice := choices[rapid.IntRange(0, len(choices)-1).Draw(t, what+" number")]
	t.Logf("%s: %v", what, choice)
	return choice
}
