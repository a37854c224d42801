package label

import (
	"cmp"
	"slices"
	"strings"

	"github.com/juju/errors"
)

// Effect is what a taint does to pods that do not tolerate it.
type Effect string

// The effects that Kubernetes knows.
const (
	NoSchedule       Effect = "NoSchedule"
	PreferNoSchedule Effect = "PreferNoSchedule"
	NoExecute        Effect = "NoExecute"
)

// Taint repels pods from a Node. It marshals as the Kubernetes API and the
// kubelet's configuration file spell it.
type Taint struct {
	Key    string `json:"key" yaml:"key"`
	Value  string `json:"value,omitempty" yaml:"value,omitempty"`
	Effect Effect `json:"effect" yaml:"effect"`
}

// ParseTaint reads key[=value]:Effect.
func ParseTaint(text string) (Taint, error) {
	pair, effect, ok := strings.Cut(text, ":")
	if !ok {
		return Taint{}, errors.Errorf("taint %q has no effect: write key[=value]:Effect, such as gpu=true:NoSchedule", text)
	}
	key, value, _ := strings.Cut(pair, "=")
	if err := checkPair(key, value); err != nil {
		return Taint{}, errors.Annotatef(err, "taint %q", text)
	}
	switch e := Effect(effect); e {
	case NoSchedule, PreferNoSchedule, NoExecute:
		return Taint{Key: key, Value: value, Effect: e}, nil
	}
	return Taint{}, errors.Errorf("taint %q: the effect must be NoSchedule, PreferNoSchedule or NoExecute", text)
}

// String returns the form that ParseTaint reads.
func (t Taint) String() string {
	if t.Value == "" {
		return t.Slot()
	}
	return t.Key + "=" + t.Value + ":" + string(t.Effect)
}

// Slot returns key:Effect. A Node holds at most one taint in each slot.
func (t Taint) Slot() string {
	return t.Key + ":" + string(t.Effect)
}

// Taints is a list of taints, sorted by slot, with one taint in each.
type Taints []Taint

// ParseTaints reads taints separated by white space. The last in a slot wins.
func ParseTaints(text string) (Taints, error) {
	var taints Taints
	for field := range strings.FieldsSeq(text) {
		taint, err := ParseTaint(field)
		if err != nil {
			return nil, err
		}
		taints = taints.With(taint)
	}
	return taints, nil
}

// With returns a copy of ts in which each of more has taken its slot.
func (ts Taints) With(more ...Taint) Taints {
	out := slices.Clone(ts)
	for _, taint := range more {
		i, taken := slices.BinarySearchFunc(out, taint, func(a, b Taint) int {
			return cmp.Compare(a.Slot(), b.Slot())
		})
		if taken {
			out[i] = taint
		} else {
			out = slices.Insert(out, i, taint)
		}
	}
	return out
}

// Strings returns each taint as text. It is never nil.
func (ts Taints) Strings() []string {
	out := make([]string, len(ts))
	for i, taint := range ts {
		out[i] = taint.String()
	}
	return out
}
