package delivery

import (
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/sets"
	"github.com/muster-charm/muster/lib/state"
	"github.com/muster-charm/muster/lib/words"
)

// grantNote says on disk that a hook has granted secrets.
type grantNote struct {
	// Generation is the ledger's before the hook. A committed grant moves it on.
	Generation uint64 `json:"generation"`
	// Labels names each unit's secret.
	Labels map[string]string `json:"labels"`
}

var lastGrants = state.Named[grantNote]("grants.json")

// grants decides which secrets one hook grants.
//
// Juju checks a grant only after the hook has exited, and a bad one fails the
// hook. So all that can be known is checked first. No hook tool shows that a
// relation has just begun to end, and Juju retries the hook before those that
// would tell of it. A relation with a refused grant is therefore left alone until
// this unit has handled every event.
type grants struct {
	u     *reactive.Unit
	draft *ledger.Draft
	// uncommitted are the labels that the last hook granted, if its commit failed.
	uncommitted map[string]string
	// held are the units whose grant stood all the same.
	held map[string]bool
	// doubted are the relations on which this hook grants nothing.
	doubted map[int]bool
	note    grantNote
}

// resumeGrants finds out what became of the last hook's grants.
func resumeGrants(u *reactive.Unit, d *ledger.Draft, committed uint64) (*grants, error) {
	g := &grants{u: u, draft: d, held: map[string]bool{}, doubted: map[int]bool{}, note: grantNote{committed, map[string]string{}}}
	if last := lastGrants.Get(u.Host); last.Generation == committed {
		g.uncommitted = last.Labels
	}
	for _, h := range d.Holders {
		if label := g.uncommitted[h.Name]; label != "" && d.WantsSecret(h) {
			if err := g.review(h, label); err != nil {
				return nil, err
			}
		}
		if h.Secret.Refused && !model.IsIdle(u) {
			g.doubted[h.Relation] = true
		}
	}
	return g, nil
}

// review tells a refused grant from a commit that failed before or after it.
func (g *grants) review(h *identity.Holder, label string) error {
	switch info, err := g.u.Juju.SecretInfo(label); {
	case errors.Is(err, errors.NotFound):
	case err != nil:
		return err
	case slices.Contains(info.Grantees, granteeTag(h)):
		g.held[h.Name] = true
	default:
		g.draft.Deliver(h, identity.Secret{Label: label, URI: h.Secret.URI, Refused: true})
		g.doubted[h.Relation] = true
	}
	return nil
}

// allow reports whether this hook can risk granting a unit its secret. It notes
// a unit that can never be granted one.
func (g *grants) allow(id hooktool.RelationID, h *identity.Holder) bool {
	u := g.u
	if u.Env.Action != "" {
		return false // A failed commit would undo a revocation, and nothing retries an action.
	}
	safe := !g.doubted[h.Relation] && (u.Env.Relation != id || !model.InRelationHook(u, "departed"))
	goal := model.GoalOf(u)
	related := goal.Relations[id.Endpoint]
	if _, local := related[h.Application()]; local {
		return safe && !goal.Leaving(h)
	}
	if len(goal.Units) == 0 {
		return safe && !h.Secret.Refused // goal-state has failed, and the unit may be anywhere.
	}
	// It shows a consumed offer by its URL, and nothing of a relation that has gone.
	if slices.ContainsFunc(sets.Sorted(related), func(key string) bool { return strings.Contains(key, ".") }) {
		g.draft.Consume(h)
	}
	return false
}

func (g *grants) grant(id hooktool.RelationID, h *identity.Holder, secret identity.Secret) error {
	g.note.Labels[h.Name] = secret.Label
	if g.held[h.Name] && g.uncommitted[h.Name] == secret.Label {
		return nil
	}
	return g.u.Juju.GrantSecret(secret.URI, id, h.Name)
}

// finish leaves the note to the very end of the hook, so that one which dies
// before its commit holds up no grant.
func (g *grants) finish() {
	var refused []string
	for _, h := range g.draft.Holders {
		if h.Secret.Refused && !h.Consumed {
			refused = append(refused, h.Name)
		}
	}
	if len(refused) > 0 {
		g.u.Warn("Juju would not grant %s a secret; waiting for update-status to try again (if that does not help, set token-delivery=databag)",
			words.List(refused, words.InStatus))
	}
	if len(g.note.Labels) == 0 && len(g.uncommitted) == 0 {
		return
	}
	g.u.Finally(func() {
		if err := lastGrants.Save(g.u.Host, g.note); err != nil {
			_ = g.u.Juju.Log(hooktool.Warning, "cannot note the secrets that were granted: "+err.Error()) // There is nowhere else to say it.
		}
	})
}

func granteeTag(h *identity.Holder) string { return "unit-" + strings.ReplaceAll(h.Name, "/", "-") }
