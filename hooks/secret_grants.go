package hooks

import (
	"encoding/json"
	"time"

	"github.com/juju/errors"

	"muster/lib/hooktool"
	"muster/lib/host"
	"muster/lib/identity"
	"muster/lib/reactive"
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

func (g grants) save(u *reactive.Unit) error {
	data, err := json.Marshal(g)
	if err == nil {
		_, err = u.Host.WriteFile(grantsFile, data, 0o600)
	}
	return errors.Annotate(err, "cannot note the secrets that were granted")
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
