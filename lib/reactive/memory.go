package reactive

import (
	"encoding/json"
	"slices"

	"github.com/muster-charm/muster/lib/hooktool"
)

// memoryKey is where the unit's state holds its memory. Juju commits that with
// the databags, so a hook that is killed leaves no phase marked as finished.
const memoryKey = "muster-phases"

// memory is how each phase last ended.
type memory map[Phase]phaseMemory

type phaseMemory struct {
	// Footprint is empty if the phase has work left.
	Footprint Footprint `json:"footprint,omitempty"`
	Notes     notes     `json:"notes,omitzero"`
}

// loadMemory gives nothing for what it cannot decode, and then no phase is skipped.
func loadMemory(u *Unit) (memory, error) {
	text, err := u.Juju.State(memoryKey)
	var m memory
	if json.Unmarshal([]byte(text), &m) != nil {
		return nil, err
	}
	return m, err
}

func (m memory) save(u *Unit) error {
	text, err := json.Marshal(m)
	if err != nil || len(text) > hooktool.MaxStateValue {
		text = []byte("{}")
	}
	return u.Juju.SetState(memoryKey, string(text))
}

// has reports whether some phase ended with this trouble.
func (m memory) has(trouble string) bool {
	for _, phase := range m {
		if slices.Contains(phase.Notes.Blocked, trouble) {
			return true
		}
	}
	return false
}
