package options

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/muster-charm/muster/lib/sets"
)

// Kept holds the last valid value of each option that has had one, by name.
type Kept map[string]json.RawMessage

// Choice is what becomes of the options that the operator has set.
type Choice struct {
	// InForce has the last valid value in place of each one that is refused. An
	// option that has never had one stays as it was typed.
	InForce Raw
	// Refused has an error for each option that is not taken.
	Refused []error
	// Kept is what to remember for the next time.
	Kept Kept
}

// Choose checks the options one by one, so that no mistake resets a neighbour.
func (k Kept) Choose(typed Raw, check func(Raw) []*Error) Choice {
	c, values := Choice{InForce: typed}, valuesOf(typed)
	faults := check(typed)
	for i := 0; i < len(faults); i++ {
		if culprit, found := k.culprit(faults[i], values, check); found {
			c.Refused = append(c.Refused, fmt.Errorf("%w; %s keeps its last valid value", faults[i], culprit))
			values[culprit] = k[culprit]
			c.InForce = values.raw()
			faults, i = check(c.InForce), -1
		}
	}
	c.Kept = values
	for _, fault := range faults {
		c.Refused = append(c.Refused, fault)
		delete(c.Kept, fault.Option)
	}
	return c
}

// culprit finds the changed option that a fault comes from. It is the one that
// the fault names, or else one that that option needs.
func (k Kept) culprit(fault *Error, values Kept, check func(Raw) []*Error) (string, bool) {
	changed := func(name string) bool { return k[name] != nil && !bytes.Equal(k[name], values[name]) }
	if k[fault.Option] == nil || changed(fault.Option) {
		return fault.Option, changed(fault.Option)
	}
	for _, name := range sets.Sorted(values) {
		if !changed(name) {
			continue
		}
		without := maps.Clone(values)
		without[name] = k[name]
		if !slices.ContainsFunc(check(without.raw()), func(e *Error) bool { return e.Option == fault.Option }) {
			return name, true
		}
	}
	return "", false
}

func valuesOf(raw Raw) (values Kept) {
	text, _ := json.Marshal(raw) // Raw has only strings, numbers and booleans.
	_ = json.Unmarshal(text, &values)
	return values
}

func (k Kept) raw() (raw Raw) {
	text, _ := json.Marshal(k) // Each value has been decoded before.
	_ = json.Unmarshal(text, &raw)
	return raw
}
