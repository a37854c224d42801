package keyring

import (
	"slices"
	"time"
)

// Step is what a rotation is waiting for every unit to do.
type Step string

// The steps, in order.
const (
	// Queue comes before the new key is made. That waits until the ledger which
	// is to carry it is sealed under its own new key.
	Queue Step = "queue"
	// Stage has every unit trust the new key.
	Stage Step = "stage"
	// Promote has every unit use it.
	Promote Step = "promote"
	// Retire has no unit trust the old one.
	Retire Step = "retire"
)

// Rotation is the replacement of a set's active key. The zero value is none.
type Rotation struct {
	Step Step `json:"step"`
	// Urgent leaves out the purpose's Lead and Grace, and keeps no retired key.
	Urgent bool   `json:"urgent,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Done is when the step was found done, if the next one has to wait.
	Done time.Time `json:"done,omitzero"`
	// Dropped are the keys that Retire took out of the set, without their secrets.
	Dropped []Key `json:"dropped,omitempty"`
}

// Rotating reports whether a rotation is under way.
func (s Set) Rotating() bool { return s.Rotation.Step != "" }

// next returns a copy to be changed.
func (s Set) next(step Step) Set {
	s.Serial++
	s.Keys = slices.Clone(s.Keys)
	s.Rotation = Rotation{Step: step, Urgent: s.Rotation.Urgent, Reason: s.Rotation.Reason}
	return s
}

// Begin queues a rotation. It takes the place of one that has got as far as Promote.
func (s Set) Begin(urgent bool, reason string) Set {
	s.Rotation = Rotation{Urgent: urgent, Reason: reason}
	return s.next(Queue)
}

// Stage adds the new key, in place of any that was staged and has been lost.
func (s Set) Stage(key Key) Set {
	s = s.next(Stage)
	key.State = Staged
	s.Keys = append(slices.DeleteFunc(s.Keys, func(k Key) bool { return k.State == Staged }), key)
	return s
}

// Pause returns how long the purpose waits after the current step is done.
func (s Set) Pause(p Purpose) time.Duration {
	switch {
	case s.Rotation.Urgent:
		return 0
	case s.Rotation.Step == Stage:
		return p.Lead
	case s.Rotation.Step == Promote:
		return p.Grace
	}
	return 0
}

// Advance is for a step that is done. It takes the next, once the pause between them is over.
func (s Set) Advance(p Purpose, now time.Time) Set {
	if pause := s.Pause(p); pause > 0 && s.Rotation.Done.IsZero() {
		s = s.next(s.Rotation.Step)
		s.Rotation.Done = now
		return s
	} else if pause > 0 && now.Before(s.Rotation.Done.Add(pause)) {
		return s
	}
	switch s.Rotation.Step {
	case Stage:
		return s.promote()
	case Promote:
		return s.retire(p.KeepsRetired && !s.Rotation.Urgent)
	case Retire:
		s = s.next("")
		s.Rotation = Rotation{}
	}
	return s
}

func (s Set) promote() Set {
	s = s.next(Promote)
	for i, key := range s.Keys {
		switch key.State {
		case Active:
			s.Keys[i].State = Retiring
		case Staged:
			s.Keys[i].State = Active
		}
	}
	return s
}

func (s Set) retire(keep bool) Set {
	old := s.Keys
	s = s.next(Retire)
	s.Keys = nil
	for _, key := range old {
		switch {
		case key.State == Active:
			s.Keys = append(s.Keys, key)
		case keep:
			key.State = Retired
			s.Keys = append(s.Keys, key)
		default:
			key.State, key.Secret = Retiring, nil
			s.Rotation.Dropped = append(s.Rotation.Dropped, key)
		}
	}
	return s
}

// Replace makes a key the only one at once, in a set that is known to be older
// than one with the given serial.
func (s Set) Replace(key Key, serial uint64) Set {
	s.Serial = serial
	return s.Begin(true, "a restore brought back an older key").Stage(key).promote().retire(false)
}
