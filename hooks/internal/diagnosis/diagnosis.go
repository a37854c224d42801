// Package diagnosis says why a unit or a machine has not joined, or what ails the control plane.
package diagnosis

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/hooks/internal/phase"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/service"
)

// Feature is the diagnosis's handlers and actions, and what they need of others.
type Feature struct {
	API      reactive.Input[*kube.Client]
	Services reactive.Input[*service.Manager]
	// KeyRotations describes those under way, and says whether they only need time to pass.
	KeyRotations func(*reactive.Unit) (lines []string, pausing bool, err error)
}

// Handlers implements reactive.Feature.
func (Feature) Handlers() reactive.Schedule {
	return reactive.Schedule{
		phase.Deliver: {{Name: "name-silent-units", When: model.Leading, Run: reactive.With(ledger.Served, nameSilentUnits)}},
	}
}

// Actions implements reactive.Feature.
func (f Feature) Actions() []reactive.Action {
	return []reactive.Action{reactive.NewAction("diagnose", f.diagnose)}
}

// step is one thing that must hold. Its error gives the cause and the cure.
type step struct {
	name  string
	check func() error
}

type diagnoseParams struct {
	Unit string `json:"unit"`
	Node string `json:"node"`
}

func (f Feature) diagnose(u *reactive.Unit, p diagnoseParams) (reactive.Results, error) {
	if p.Unit != "" && p.Node != "" {
		return nil, errors.New("cannot diagnose both a unit and a node: give one, or neither for the control plane")
	}
	if p == (diagnoseParams{}) {
		return report(u.Env.Unit+" and its control plane", f.controlPlaneSteps(u), false)
	}
	o, err := ledger.Open(u)
	if err != nil {
		return nil, err
	}
	j := journey{api: f.API, u: u, opened: o, ledger: o.Alive()}
	if err := ledger.RefuseTokens(u, j.ledger); err != nil {
		return nil, err
	}
	if m, is := j.asJoining(p); is {
		return report("node "+j.nodeName, m.steps(), true)
	}
	if err := j.pick(p); err != nil {
		return nil, err
	}
	return report(j.unit, j.steps(), true)
}

// report takes the steps in order. If each builds on the last, it stops at the first that fails.
func report(subject string, steps []step, chained bool) (reactive.Results, error) {
	lines, healthy := []string{subject + ":"}, true
	for _, s := range steps {
		err := s.check()
		if reactive.Fatal(err) {
			return nil, err
		}
		if err == nil {
			lines = append(lines, "ok      "+s.name)
			continue
		}
		lines, healthy = append(lines, fmt.Sprintf("FAILED  %s: %v", s.name, err)), false
		if chained {
			break
		}
	}
	return reactive.Results{"healthy": strconv.FormatBool(healthy), "report": strings.Join(lines, "\n") + "\n"}, nil
}

// failure sets the cure on a line of its own.
func failure(cause, cure string, args ...any) error {
	return errors.Errorf(cause+"\n        Cure: "+cure, args...)
}
