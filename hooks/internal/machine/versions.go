package machine

import (
	"encoding/json"
	"fmt"
	"math"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/service"
	"github.com/muster-charm/muster/lib/sets"
)

// releaseKey holds, in a unit's peer databag, the channel or the version that it runs.
const releaseKey = "muster-release"

func reportRelease(u *reactive.Unit, peers hooktool.RelationID, release service.Release) error {
	text, _ := json.Marshal(service.Release{Channel: release.Channel, Version: release.Version}) // It is plain data.
	_, err := u.Juju.UpdateUnitBag(peers, hooktool.Bag{releaseKey: string(text)})
	return err
}

// othersReleases gives what each of the other units runs.
func othersReleases(u *reactive.Unit) (map[string]service.Release, error) {
	bags, err := model.AllUnits(u)
	releases := map[string]service.Release{}
	for unit, bag := range bags {
		var release service.Release
		if unit != u.Env.Unit && json.Unmarshal([]byte(bag[releaseKey]), &release) == nil {
			releases[unit] = release
		}
	}
	return releases, err
}

// firstRelease gives what a new unit is to start on, so that it does not get ahead of the others.
func firstRelease(u *reactive.Unit, offered service.Release) (service.Release, error) {
	others, err := othersReleases(u)
	if err != nil {
		return offered, err
	}
	oldest, oldestMinor, offeredRuns := offered, math.MaxInt, false
	for _, unit := range sets.Sorted(others) {
		if minor, numbered := service.MinorNumber(others[unit].Minor()); numbered && minor < oldestMinor {
			oldest, oldestMinor = others[unit], minor
		}
		offeredRuns = offeredRuns || others[unit].Minor() == offered.Minor()
	}
	switch {
	case oldest.Minor() == offered.Minor():
		return offered, nil
	case oldest.Channel != "":
		u.RunAgain()
		return oldest, nil
	case offeredRuns: // Juju hands out only the newest tarball.
		return offered, nil
	}
	return offered, reactive.Waiting("waiting for another unit to move from Kubernetes %s to %s: to start on %[1]s, attach its tarball", oldest.Minor(), offered.Minor())
}

// unsupportedMove says why Kubernetes does not support the plan's move, if it
// does not: it is a downgrade, skips a minor version, or leaves a unit two behind.
func (p releasePlan) unsupportedMove(u *reactive.Unit, manager *service.Manager) (why string, err error) {
	if p.Installed.IsZero() || p.Wanted.Minor() == p.Installed.Minor() {
		return "", nil
	}
	if _, numbered := service.MinorNumber(p.Wanted.Minor()); !numbered {
		return "may be any number of versions from " + p.Installed.Minor() + ": name a numbered track", nil
	}
	from := p.Installed
	if _, numbered := service.MinorNumber(from.Minor()); !numbered {
		version, err := manager.Version(from)
		if err != nil {
			return "", err
		}
		from = service.Release{Version: version}
	}
	switch steps := p.Wanted.MinorsAhead(from); {
	case steps < 0:
		return fmt.Sprintf("is a downgrade from %s to %s: set it back", from.Minor(), p.Wanted.Minor()), nil
	case steps > 1:
		return fmt.Sprintf("skips a minor version from %s to %s: take each in turn", from.Minor(), p.Wanted.Minor()), nil
	}
	others, err := othersReleases(u)
	for _, unit := range sets.Sorted(others) {
		if p.Wanted.MinorsAhead(others[unit]) > 1 {
			return fmt.Sprintf("is two minor versions ahead of %s, which runs %s: upgrade that unit first", unit, others[unit].Minor()), err
		}
	}
	return "", err
}
