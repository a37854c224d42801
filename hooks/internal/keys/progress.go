package keys

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/keyring"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/sets"
	"github.com/muster-charm/muster/lib/words"
)

// progressKey holds a report in a unit's peer databag, and the outcomes in the
// application's. Both are there only while a rotation is under way.
const progressKey = "muster-keys"

// report is what a unit tells the leader.
type report struct {
	// Applied is the revision of each set that the unit last ran with.
	Applied map[keyring.Name]string `json:"applied"`
	Server  bool                    `json:"server,omitempty"`
}

// outcome is what came of the leader's last try to finish a step.
type outcome struct {
	Step     keyring.Step `json:"step"`
	Revision string       `json:"revision"`
	// WaitingFor is empty once the step is done.
	WaitingFor string `json:"waiting-for,omitempty"`
}

// progress is how far the rotations have come.
type progress struct {
	// reports has an entry for each control-plane unit.
	reports  map[string]report
	outcomes map[keyring.Name]outcome
}

// progressOf has this unit's report as the hook has left it so far.
func progressOf(u *reactive.Unit) (progress, error) {
	return reactive.Gather(u, func(g *reactive.Gathering) progress {
		p := progress{reports: map[string]report{u.Env.Unit: decode[report](reactive.Get(g, model.OwnPeerBag)[progressKey])}}
		for unit, bag := range reactive.Get(g, ledger.Peers) {
			p.reports[unit] = decode[report](bag[progressKey])
		}
		if o := reactive.Get(g, ledger.Open); o.Ledger != nil {
			// A unit that is not in the ledger runs nothing yet, and one that is gone has no databag.
			p.reports = only(p.reports, o.Ledger.ControlPlane())
		}
		p.outcomes = decode[map[keyring.Name]outcome](reactive.Get(g, model.SharedBag)[progressKey])
		return p
	})
}

func only(reports map[string]report, units []string) map[string]report {
	kept := make(map[string]report, len(units))
	for _, unit := range units {
		kept[unit] = reports[unit]
	}
	return kept
}

// decode takes damaged text for none, which holds a rotation up until it is written again.
func decode[T any](text string) (value T) {
	if json.Unmarshal([]byte(text), &value) != nil {
		var none T
		return none
	}
	return value
}

func encode(value any) string {
	text, _ := json.Marshal(value) // It is all plain data.
	return string(text)
}

func (p progress) anyServer() bool {
	return slices.ContainsFunc(sets.Sorted(p.reports), func(unit string) bool { return p.reports[unit].Server })
}

// behind returns the units that have yet to apply a set.
func (p progress) behind(purpose keyring.Name, s keyring.Set) []string {
	return slices.DeleteFunc(sets.Sorted(p.reports), func(unit string) bool { return p.reports[unit].Applied[purpose] == s.Revision() })
}

var stepWords = map[keyring.Step]string{keyring.Stage: "trust the new key", keyring.Promote: "use the new key", keyring.Retire: "drop the old key"}

// hindrance says what keeps a step from being done, or gives "".
func (p progress) hindrance(purpose keyring.Name, s keyring.Set) string {
	last, behind := p.outcomes[purpose], p.behind(purpose, s)
	switch {
	case s.Rotation.Step == keyring.Queue && purpose != keyring.Ledger:
		return "the ledger's new key, which is to protect this one"
	case s.Rotation.Step == keyring.Queue:
		return "the leader to put a new key in Juju's secret"
	case len(behind) > 0:
		return fmt.Sprintf("%s to %s", words.List(behind, words.InStatus), stepWords[s.Rotation.Step])
	case last.Step != s.Rotation.Step || last.Revision != s.Revision():
		return leadersNextHook
	}
	return last.WaitingFor
}

const leadersNextHook = "the leader's next hook"

// waitingFor says what a rotation waits for, which is always something.
func (p progress) waitingFor(purpose keyring.Name, s keyring.Set) string {
	if hindrance := p.hindrance(purpose, s); hindrance != "" {
		return hindrance
	}
	if s.Rotation.Done.IsZero() {
		return leadersNextHook
	}
	end := s.Rotation.Done.Add(s.Pause(purpose.Purpose())).UTC().Format(time.RFC3339)
	if s.Rotation.Step == keyring.Stage {
		return "the new key to spread, until " + end
	}
	return "what the old key signed to be renewed, until " + end
}

// wait is a rotation that is under way.
type wait struct {
	Purpose keyring.Name
	For     string
	// Pausing says that all is done but for time to pass.
	Pausing bool
}

func (w wait) String() string {
	return fmt.Sprintf("the rotation of the %s key waits for %s", w.Purpose, w.For)
}

// waits returns the rotations that are under way, as Juju has committed them.
func waits(u *reactive.Unit) (all []wait, err error) {
	o, err := ledger.Open(u)
	ring := o.Keys()
	if err != nil || len(ring.Rotating()) == 0 {
		return nil, err
	}
	p, err := progressOf(u)
	for _, purpose := range ring.Rotating() {
		s := ring[purpose]
		all = append(all, wait{purpose, p.waitingFor(purpose, s), !s.Rotation.Done.IsZero() && p.hindrance(purpose, s) == ""})
	}
	return all, err
}

// Rotations describes the rotations that are under way, and says whether they only need time to pass.
func Rotations(u *reactive.Unit) (lines []string, pausing bool, err error) {
	all, err := waits(u)
	for _, w := range all {
		lines = append(lines, w.String())
	}
	return lines, !slices.ContainsFunc(all, func(w wait) bool { return !w.Pausing }), err
}

func summarise(u *reactive.Unit) error {
	all, err := waits(u)
	if len(all) > 1 {
		u.Warn("%s, and list-keys shows %d more", all[0], len(all)-1)
	} else if len(all) == 1 {
		u.Warn("%s", all[0])
	}
	return reactive.FatalOnly(err)
}
