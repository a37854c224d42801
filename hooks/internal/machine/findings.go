package machine

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/rollout"
	"github.com/muster-charm/muster/lib/service"
	"github.com/muster-charm/muster/lib/sets"
	"github.com/muster-charm/muster/lib/state"
)

// findingsKey holds a unit's refusals in its peer databag, and the findings in the application's.
const findingsKey = "muster-trials"

// findings are what the units have learnt of the options by starting their
// services. The leader writes them in the hook in which it passes a turn on, so
// the next unit knows what came of the last.
type findings struct {
	// Good holds the options with which the leader's services are ready, for a new unit to start on.
	Good     map[service.Name]options.Kept `json:"good,omitempty"`
	Refusals []refusal                     `json:"refusals,omitempty"`
}

// refusal tells the other units of options that a service did not start with.
type refusal struct {
	Unit    string       `json:"unit"`
	Service service.Name `json:"service"`
	Options []string     `json:"options"`
	Values  string       `json:"values"`
	Cause   string       `json:"cause"`
}

func (r refusal) status() error {
	return setback{Options: r.Options, Cause: r.Cause, Sure: true}.status(r.Service, r.Unit)
}

var sharedFindings = reactive.Fact(func(u *reactive.Unit) (known findings, err error) {
	bag, err := model.SharedBag(u)
	_ = json.Unmarshal([]byte(bag[findingsKey]), &known) // A new cluster has none.
	return known, err
})

func ownFindings(u *reactive.Unit) findings {
	own := findings{Good: map[service.Name]options.Kept{}}
	for _, name := range service.Daemons() {
		past := historyOf(name).Get(u.Host)
		if past.Good != nil {
			own.Good[name] = past.Good.Options
		}
		if r := past.Refused; r.Sure {
			own.Refusals = append(own.Refusals, refusal{u.Env.Unit, name, r.Options, r.Values, r.Cause})
		}
	}
	return own
}

// encode gives "" for no findings, which takes the key out of a databag.
func (f findings) encode() string {
	if len(f.Good)+len(f.Refusals) == 0 {
		return ""
	}
	text, _ := json.Marshal(f) // It is plain data.
	return string(text)
}

func reportRefusals(u *reactive.Unit, peers hooktool.RelationID) error {
	_, err := u.Juju.UpdateUnitBag(peers, hooktool.Bag{findingsKey: findings{Refusals: ownFindings(u).Refusals}.encode()})
	return err
}

// gatherFindings lets each unit withdraw its own refusals. Those of a unit that
// has gone stand until the options change.
func gatherFindings(u *reactive.Unit, peers model.Bags) (findings, error) {
	last, err := sharedFindings(u)
	if err != nil {
		return last, err
	}
	raw, err := model.RawOptions(u)
	if err != nil {
		return last, err
	}
	own := ownFindings(u)
	next := findings{Good: map[service.Name]options.Kept{}, Refusals: own.Refusals}
	maps.Copy(next.Good, last.Good)
	maps.Copy(next.Good, own.Good)
	for _, unit := range sets.Sorted(peers) {
		var theirs findings
		_ = json.Unmarshal([]byte(peers[unit][findingsKey]), &theirs) // Most units have none.
		next.Refusals = append(next.Refusals, theirs.Refusals...)
	}
	next.Refusals = append(next.Refusals, slices.DeleteFunc(slices.Clone(last.Refusals), func(r refusal) bool {
		present := r.Unit == u.Env.Unit || len(peers[r.Unit]) > 0
		return present || r.Values != digestOf(raw.Only(optionsOf[r.Service]...))
	})...)
	return next, nil
}

// noteStanding leaves the daemon what it needs for the metrics of changes.
func noteStanding(u *reactive.Unit, turn *restartTurn) error {
	standing := rollout.Standing{Pending: turn.request.ID != ""}
	for _, name := range service.Daemons() {
		if past := historyOf(name).Get(u.Host); past.Refused.Sure || past.Undone.Sure {
			standing.Undone = append(standing.Undone, string(name))
		}
	}
	record := state.Record[rollout.Standing]{Path: host.ChangesFile}
	if !standing.Pending && len(standing.Undone) == 0 {
		return record.Clear(u.Host)
	}
	return record.Save(u.Host, standing)
}
