package ledger

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
)

// UnitFootprint changes with all that a peer or worker hook can bring and this
// unit's services depend on: leadership, what the peers have written, and the
// ledger but for other holders' tokens.
func UnitFootprint(u *reactive.Unit) (reactive.Footprint, error) {
	return footprint(u, func(*identity.Ledger) []string { return nil })
}

// ClusterFootprint is UnitFootprint, and also changes with the related applications,
// the pools of joined nodes, and what their Secrets are to hold.
func ClusterFootprint(u *reactive.Unit) (reactive.Footprint, error) {
	return footprint(u, func(l *identity.Ledger) []string {
		names := append(l.Applications(), l.Joining.Pools...)
		for _, h := range l.Joiners() {
			t, _ := h.JoinToken()
			names = append(names, h.Invitation.Secret+"="+t.ID())
		}
		return names
	})
}

func footprint(u *reactive.Unit, applications func(*identity.Ledger) []string) (reactive.Footprint, error) {
	type inputs struct {
		Leader, Staying bool
		Shared          hooktool.Bag
		Peers           model.Bags
		Ledger          *identity.Ledger
		Applications    []string
	}
	in, err := reactive.Gather(u, func(g *reactive.Gathering) inputs {
		return inputs{
			Ledger:  reactive.Get(g, Current),
			Shared:  without(reactive.Get(g, model.SharedBag), ledgerKey),
			Peers:   maps.Clone(reactive.Get(g, Peers)),
			Leader:  reactive.Get(g, func(u *reactive.Unit) (bool, error) { return u.Juju.IsLeader() }),
			Staying: model.Staying(u) == nil,
		}
	})
	if err != nil {
		return "", err
	}
	for unit, bag := range in.Peers {
		in.Peers[unit] = without(bag, ReportKey, lastUseKey, TrailKey)
	}
	in.Applications, in.Ledger = applications(in.Ledger), in.Ledger.Frame()
	digest := sha256.New()
	err = json.NewEncoder(digest).Encode(in)
	return reactive.Footprint(hex.EncodeToString(digest.Sum(nil))), errors.Trace(err)
}

func without(bag hooktool.Bag, names ...string) hooktool.Bag {
	bag = maps.Clone(bag)
	for _, name := range names {
		delete(bag, name)
	}
	return bag
}
