package model_test

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster-charm/muster/lib/relation/kubecontrol"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/tokenfile"
	"github.com/muster-charm/muster/tests/juju"
)

// This file has the events and checks of two promises: revocation always wins,
// and a mistake never weakens.

// hostileFiles have @T for a strong token and @N for a number of their own.
var hostileFiles = []string{
	"secret,bob@N,@N\n",
	"access_token,eve@N,@N\n",
	"Password,Login,UID,Groups\n@T,ann@N,@N,dev\n",
	"@T,big@N,@N," + strings.Repeat("g", tokenfile.MaxLineBytes-60) + "\n",
	"Email,Token,UID,Groups\nann@example.com,@T,@N,system:masters\n",
	"Tokens,production,2026\n---,---,---\n@T,cy@N,@N\n",
	"token,user,uid,groups,expires_at\nXq3v9LmT0pWc7RkZ2sYb8HdJ,flo@N,@N,dev,2020-01-31T12:00:00Z\n",
}

// noLogins are what those files seem to have in the token's place, and the expired token.
var noLogins = []token.Value{"Password", "Email", "ann@example.com", "Tokens", "---", "token", "Xq3v9LmT0pWc7RkZ2sYb8HdJ"}

// typos are refused values of the options whose effect the test can see.
var typos = [][2]string{{"token-delivery", "secerts"}, {"token-expiry", "hrad"}, {"token-ttl", "3Od"}, {"pools", "- match: ["}}

// sideTools are hook tools that a revocation has no need of.
var sideTools = []string{"config-get", "goal-state", "network-get", "secret-add", "secret-set", "secret-grant", "status-set", "action-set", "juju-log"}

// toolFault has only short words, as the charm masks a long one that it has sent the tool.
const toolFault = "Juju is too busy"

func (w *world) importRows(t *rapid.T) {
	n := fmt.Sprint(len(w.History))
	file := hostileFiles[rapid.IntRange(0, len(hostileFiles)-1).Draw(t, "file")]
	if w.App.Leader() != nil {
		w.Leader().WriteFile("/tmp/rows.csv", []byte(strings.NewReplacer("@T", "k7Rw2ZpL9vQx4TbN6mHc"+n, "@N", n).Replace(file)))
	}
	w.act(t, "import-tokens", juju.Params{"path": "/tmp/rows.csv"})
}

// mistype leaves inForce as it is.
func (w *world) mistype(t *rapid.T) {
	typo := pick(t, "typo", typos)
	w.typed[typo[0]] = typo[1]
	w.App.SetConfig(map[string]string{typo[0]: typo[1]})
}

// fillDisk fills a unit's disk, or frees one that is full.
func (w *world) fillDisk(t *rapid.T) {
	u := pick(t, "unit", w.stayingUnits())
	if u.full = !u.full; u.full {
		u.FillDisk()
	} else {
		u.FreeDisk()
	}
}

func (w *world) breakTool(t *rapid.T) {
	u := pick(t, "unit", w.stayingUnits())
	u.BreakTool(pick(t, "tool", sideTools), toolFault)
	u.toolBroken = true
}

// loseLeader stops the leader's agent, and has another unit take its place.
func (w *world) loseLeader(t *rapid.T) {
	next := pick(t, "unit", where(w.runningUnits(), func(u *unit) bool { return !u.IsLeader() }))
	if leader := w.App.Leader(); leader != nil {
		leader.Pause()
	}
	next.Elect()
}

// suspend suspends the cross-model relation, or resumes it. Healing does neither.
func (w *world) suspend(*rapid.T) {
	if w.suspended = !w.suspended; w.suspended {
		w.far.Relation.Suspend()
		w.interrupted = true
	} else {
		w.far.Relation.Resume()
	}
}

// endBadDay mends the machines, and the options that have had no valid value.
func (w *world) endBadDay() {
	for _, u := range w.units {
		u.full, u.toolBroken = false, false
		u.FreeDisk()
		for _, tool := range sideTools {
			u.MendTool(tool)
		}
	}
	if w.rested {
		return
	}
	if w.typed["token-delivery"] == "secerts" {
		w.typed["token-delivery"] = "secrets"
		w.App.SetConfig(map[string]string{"token-delivery": "secrets"})
	}
	if w.typed["token-expiry"] == "hrad" {
		w.App.ResetConfig("token-expiry")
	}
	w.App.ResetConfig("pools")
}

// noteRest follows a time in which every unit has run all its hooks.
func (w *world) noteRest() {
	w.rested, w.interrupted = true, w.suspended
	for option, safe := range map[string]string{"token-delivery": "secrets", "token-expiry": "hard"} {
		if w.typed[option] == safe {
			w.inForce[option] = safe
		}
	}
}

// noSuchToken matches the only reasons, but for a crash, for which a revocation may fail.
var noSuchToken = regexp.MustCompile(`^$|unknown (unit|application)|no token has that id|being removed|waiting for the (leader to share|peer relation)`)

func (w *world) checkRevocationWon(u *unit, record *juju.Record) {
	if !record.Killed && !u.commitFails && !noSuchToken.MatchString(record.Failure) {
		w.t.Fatalf("%s was held up: %s", record, record.Failure)
	}
}

// checkNothingWeakened holds after every hook of a control-plane unit.
func (w *world) checkNothingWeakened(u *unit) {
	for _, text := range noLogins {
		require.False(w.t, u.Accepts(text), "%s accepts %s", u, text.Reveal())
	}
	for _, pool := range w.pools {
		if w.inForce["token-delivery"] == "secrets" && pool != w.far {
			require.False(w.t, showsSecret(pool.Relation.UnitBag(u.Unit)[kubecontrol.CredsKey], w.fates), "%s has put a token in a databag", u)
		}
	}
	if w.inForce["token-expiry"] == "hard" && !u.damaged && u.file != nil {
		for _, row := range u.Rows() {
			require.False(w.t, row.Role != "user" && row.Expires.IsZero(), "on %s, the %s token of %s has lost its expiry", u, row.Role, row.UID)
		}
	}
}
