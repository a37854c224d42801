package delivery

import (
	"time"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/state"
)

// grantPause is how long grants are left untried after some were not committed.
const grantPause = 2 * time.Minute

// grants notes on disk that a hook has granted secrets.
//
// A grant on a relation that is ending fails the hook's commit, and no hook tool
// shows that it will. Juju retries that hook before the ones that would tell of
// the end, so the retry has to do without the grant.
type grants struct {
	// Generation is the ledger's before the hook. A committed grant moves it on.
	Generation uint64    `json:"generation"`
	Time       time.Time `json:"time"`
	Labels     []string  `json:"labels"`
}

var lastGrants = state.Named[grants]("grants.json")

// failedGrants returns the last grants if they were not committed, and else the zero value.
func failedGrants(u *reactive.Unit, committed uint64) grants {
	if g := lastGrants.Get(u.Host); g.Generation == committed {
		return g
	}
	return grants{}
}

// noteGrants leaves the note to the very end of the hook, so that one which
// dies before its commit holds up no grant.
func noteGrants(u *reactive.Unit, committed uint64, labels []string) {
	if len(labels) == 0 {
		return
	}
	u.Finally(func() {
		if err := lastGrants.Save(u.Host, grants{Generation: committed, Time: u.Now().UTC(), Labels: labels}); err != nil {
			_ = u.Juju.Log(hooktool.Warning, "cannot note the secrets that were granted: "+err.Error()) // There is nowhere else to say it.
		}
	})
}

// mayGrant reports whether this hook can risk granting a unit its secret.
func mayGrant(u *reactive.Unit, failed grants, id hooktool.RelationID, h *identity.Holder) bool {
	paused := u.Now().Sub(failed.Time).Abs() < grantPause
	departing := u.Env.Relation == id && model.InRelationHook(u, "departed")
	return !paused && !departing && !model.GoalOf(u).Leaving(h)
}

// grantee is the unit, or "" for its whole application: Juju cannot grant a
// secret to one unit in another model.
func grantee(h *identity.Holder) string {
	if identity.IsRemote(h.Application()) {
		return ""
	}
	return h.Name
}
