package ledger

import (
	"encoding/json"
	"time"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/webhook"
)

// lastUseKey is where a unit's peer databag lists token ids by the day of their last use.
const lastUseKey = "muster-last-use"

// localUsage is what this unit's webhook has noted. A file that cannot be read
// counts as no use, which can only make an old token last longer.
func localUsage(u *reactive.Unit) map[string]webhook.Use {
	usage, err := usageFile(u)
	if err != nil {
		return nil
	}
	return usage
}

var usageFile = reactive.Fact(func(u *reactive.Unit) (map[string]webhook.Use, error) {
	return webhook.ReadUsage(u.Host.Path(host.UsageFile))
})

// awaitedUses returns the first uses on this unit that a rotation is waiting for.
func awaitedUses(u *reactive.Unit, l *identity.Ledger) map[string]time.Time {
	return l.AwaitedUses(func(id string) (time.Time, bool) {
		use, used := localUsage(u)[id]
		return use.First, used
	})
}

// disusedTokens returns the retiring tokens that this unit has never been shown,
// and those that it has not been shown lately.
func disusedTokens(u *reactive.Unit, l *identity.Ledger) (unused, idle []string) {
	return l.Disused(u.Now(), func(id string) (time.Time, bool) {
		usage, err := usageFile(u)
		return usage[id].Last, err == nil
	})
}

// lastUseToShare returns the value for lastUseKey, and whether to write it now.
// A write wakes the peers, whose hooks use tokens in turn; sharing only the
// day, and only at update-status, is what ends that echo.
func lastUseToShare(u *reactive.Unit) (string, bool) {
	if u.Env.Hook != "update-status" {
		return "", false
	}
	l, err := Served(u)
	if err != nil {
		return "", false
	}
	usage := localUsage(u)
	if len(usage) == 0 {
		return "", false
	}
	byDay := map[string][]string{}
	for r := range Records(u, l) {
		if use, used := usage[r.ID()]; used {
			day := use.Last.UTC().Format(time.DateOnly)
			byDay[day] = append(byDay[day], r.ID())
		}
	}
	text, err := json.Marshal(byDay)
	return string(text), err == nil
}

// LastUses merges the peers' days with this unit's exact times, by token id.
func LastUses(u *reactive.Unit) (map[string]time.Time, error) {
	bags, err := Peers(u)
	if err != nil {
		return nil, err
	}
	last := map[string]time.Time{}
	note := func(id string, at time.Time) {
		if at.After(last[id]) {
			last[id] = at
		}
	}
	for _, bag := range bags {
		var byDay map[string][]string
		_ = json.Unmarshal([]byte(bag[lastUseKey]), &byDay) // A unit that has seen no use has no such key.
		for text, ids := range byDay {
			day, _ := time.Parse(time.DateOnly, text)
			for _, id := range ids {
				note(id, day)
			}
		}
	}
	for id, use := range localUsage(u) {
		note(id, use.Last)
	}
	return last, nil
}
