package hooks

import (
	"encoding/json"
	"time"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
)

const (
	grantsFile = host.StateDir + "/grants.json"
	// grantPause is how long grants are left untried after some were not committed.
	grantPause = 2 * time.Minute
)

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

// failedGrants returns the last grants if they were not committed, and else the zero value.
func failedGrants(u *reactive.Unit, committed uint64) grants {
	var g grants
	if data, err := u.Host.ReadFile(grantsFile); err != nil || json.Unmarshal(data, &g) != nil || g.Generation != committed {
		return grants{}
	}
	return g
}

// newGrants collects the grants of this hook.
var newGrants = reactive.NewFact(func(*reactive.Unit) (*grants, error) { return &grants{}, nil })

// noteGrants is the last thing that a hook does, so that one which dies before
// its commit holds up no grant.
func noteGrants(u *reactive.Unit) error {
	g, _ := newGrants.Of(u)
	if len(g.Labels) == 0 {
		return nil
	}
	g.Time = u.Now().UTC()
	data, err := json.Marshal(g)
	if err == nil {
		_, err = u.Host.WriteFile(grantsFile, data, 0o600)
	}
	if err != nil {
		return u.Juju.Log(hooktool.Warning, "cannot note the secrets that were granted: "+err.Error())
	}
	return nil
}

// mayGrant reports whether this hook can risk granting a unit its secret.
func mayGrant(u *reactive.Unit, failed grants, id hooktool.RelationID, h *identity.Holder) bool {
	paused := u.Now().Sub(failed.Time).Abs() < grantPause
	departing := u.Env.Relation == id && inRelationHook(u, "departed")
	return !paused && !departing && !goalOf(u).leaving(h)
}

// grantee is the unit, or "" for its whole application: Juju cannot grant a
// secret to one unit in another model.
func grantee(h *identity.Holder) string {
	if identity.IsRemote(h.Application()) {
		return ""
	}
	return h.Name
}
