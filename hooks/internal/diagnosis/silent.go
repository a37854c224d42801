package diagnosis

import (
	"cmp"
	"time"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/sets"
	"github.com/muster-charm/muster/lib/state"
	"github.com/muster-charm/muster/lib/words"
)

// patience leaves a worker time to install before it is expected to ask.
const patience = 30 * time.Minute

// silentSince holds when the leader first found each related unit without a request.
var silentSince = state.Named[map[string]time.Time]("silent-units.json")

// nameSilentUnits looks for them only at update-status, which lists the units anyway.
func nameSilentUnits(u *reactive.Unit, l *identity.Ledger) (err error) {
	hasAsked := func(unit string) bool { return l.Holder(identity.Key{Kind: identity.Requirer, Name: unit}) != nil }
	silent := silentSince.Get(u.Host)
	if u.Env.Hook == "update-status" {
		if silent, err = noteSilentUnits(u, silent, hasAsked); err != nil {
			return err
		}
	}
	var overdue []string
	for _, unit := range sets.Sorted(silent) {
		if !hasAsked(unit) && u.Now().Sub(silent[unit]) >= patience {
			overdue = append(overdue, unit)
		}
	}
	if len(overdue) > 0 {
		u.Warn("no request for tokens from %s (diagnose unit=%s)", words.List(overdue, words.InStatus), overdue[0])
	}
	return nil
}

func noteSilentUnits(u *reactive.Unit, before map[string]time.Time, hasAsked func(string) bool) (map[string]time.Time, error) {
	joined, err := joinedUnits(u)
	if err != nil {
		return nil, err
	}
	silent := map[string]time.Time{}
	for _, unit := range joined {
		if !hasAsked(unit) {
			silent[unit] = cmp.Or(before[unit], u.Now().UTC())
		}
	}
	if len(silent) == 0 {
		return nil, silentSince.Clear(u.Host)
	}
	return silent, silentSince.Save(u.Host, silent)
}

func joinedUnits(u *reactive.Unit) (units []string, err error) {
	err = model.EachRelation(u, string(identity.Requirer), func(id hooktool.RelationID) error {
		members, err := u.Juju.Members(id)
		units = append(units, members...)
		return err
	})
	return units, err
}
