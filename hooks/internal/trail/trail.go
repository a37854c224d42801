// Package trail copies the audit trail to each control-plane unit that lacks
// its older lines, so that the trail outlives any one unit.
package trail

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/hooks/internal/phase"
	"github.com/muster-charm/muster/lib/audit"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/sets"
)

// maxPieces is how many a databag has room for.
const maxPieces = 2

// Feature is the trail's handlers.
type Feature struct{}

// Handlers implements reactive.Feature.
func (Feature) Handlers() reactive.Schedule {
	return reactive.Schedule{
		phase.Deliver: {{Name: "copy-audit-trail", When: reactive.All(inHook, model.Staying), Run: reactive.With3(model.PeerRelation, ledger.Served, ledger.Lagging, exchange)}},
	}
}

// Actions implements reactive.Feature.
func (Feature) Actions() []reactive.Action { return nil }

func inHook(u *reactive.Unit) error {
	if u.Env.Hook == "" {
		return reactive.Skip
	}
	return nil
}

// notice is what a unit's peer databag says of its trail. At rest it has only
// the first two fields, which an event does not change.
type notice struct {
	Oldest uint64 `json:"oldest,omitempty"`
	Missed uint64 `json:"missed,omitempty"`
	// Donor is asked for the lines Before a mark.
	Donor  string     `json:"donor,omitempty"`
	Before audit.Mark `json:"before,omitzero"`
	// Pieces are the answers, by the unit that asked.
	Pieces map[string]audit.Piece `json:"pieces,omitempty"`
}

// parseNotice gives the zero notice for a unit that has made none.
func parseNotice(bag hooktool.Bag) (n notice) {
	if json.Unmarshal([]byte(bag[ledger.TrailKey]), &n) != nil {
		return notice{}
	}
	return n
}

// copier is one unit's side of the exchange, in one hook.
type copier struct {
	u       *reactive.Unit
	trail   audit.Trail
	last    notice
	peers   map[string]notice
	lagging []string
}

func exchange(u *reactive.Unit, relation hooktool.RelationID, served *identity.Ledger, lagging []string) error {
	own, err := model.OwnPeerBag(u)
	if err != nil {
		return err
	}
	bags, err := model.JoinedPeers(u)
	if err != nil {
		return err
	}
	c := copier{u: u, trail: audit.At(u.Host.Path(host.AuditFile)), last: parseNotice(own), peers: map[string]notice{}, lagging: lagging}
	for unit, bag := range bags {
		c.peers[unit] = parseNotice(bag)
	}
	next, err := c.fetch()
	if err == nil {
		next.Pieces, err = c.answer(served.Generation)
	}
	if err != nil {
		return err
	}
	text, err := json.Marshal(next)
	if err != nil {
		return errors.Annotate(err, "cannot encode the audit trail for the peers")
	}
	if _, err := u.Juju.UpdateUnitBag(relation, hooktool.Bag{ledger.TrailKey: string(text)}); err != nil || next.Donor == "" {
		return err
	}
	if slices.Contains(lagging, next.Donor) {
		u.Warn("only %s has the older part of the audit trail", next.Donor)
		return nil
	}
	return reactive.Waiting("copying the audit trail from %s; keep that unit until this is done", next.Donor)
}

// fetch takes the piece that this unit asked for, if it has come, and returns what to ask next.
func (c copier) fetch() (notice, error) {
	extent, err := c.trail.Extent()
	if err != nil {
		return notice{}, err
	}
	// The donor may have more of the generation that both trails start in.
	unfinished := c.last.Donor
	if piece, sent := c.peers[c.last.Donor].Pieces[c.u.Env.Unit]; sent && piece.Before == extent.Oldest {
		if err := c.trail.Prepend(piece, c.last.Donor, c.u.Now()); err != nil {
			return notice{}, err
		}
		c.u.Changed("copied older lines of the audit trail from " + c.last.Donor)
		if extent, err = c.trail.Extent(); err != nil {
			return notice{}, err
		}
		if !piece.More {
			unfinished = ""
		}
	}
	next := notice{Oldest: extent.Oldest.Generation, Missed: extent.Missed}
	donors := slices.DeleteFunc(sets.Sorted(c.peers), func(unit string) bool {
		oldest := c.peers[unit].Oldest
		return oldest == 0 || oldest >= next.Oldest && unit != unfinished
	})
	if len(donors) > 0 && !extent.Full {
		next.Donor, next.Before = slices.MinFunc(donors, c.compareDonors), extent.Oldest
	}
	return next, nil
}

// compareDonors puts first a unit that answers, then one with no gap, then the longest trail.
func (c copier) compareDonors(a, b string) int {
	return cmp.Or(c.compareLag(a, b), cmp.Compare(c.peers[a].Missed, c.peers[b].Missed), cmp.Compare(c.peers[a].Oldest, c.peers[b].Oldest))
}

func (c copier) compareLag(a, b string) int {
	return cmp.Compare(slices.Index(c.lagging, a), slices.Index(c.lagging, b))
}

// answer returns a piece for each unit that asks this one, once it has logged all that comes before the mark.
func (c copier) answer(logged uint64) (map[string]audit.Piece, error) {
	pieces, askers := map[string]audit.Piece{}, sets.Sorted(c.peers)
	slices.SortStableFunc(askers, c.compareLag)
	for _, unit := range askers {
		ask := c.peers[unit]
		if ask.Donor != c.u.Env.Unit || ask.Before.Generation > logged || len(pieces) == maxPieces {
			continue
		}
		piece := c.last.Pieces[unit]
		if piece.Before != ask.Before {
			var err error
			if piece, err = c.trail.PieceBefore(ask.Before); err != nil {
				return nil, err
			}
		}
		pieces[unit] = piece
	}
	return pieces, nil
}
