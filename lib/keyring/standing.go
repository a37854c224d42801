package keyring

import "time"

// Standing is what anyone may know of a purpose's keys.
type Standing struct {
	// Created is the active key's. It is zero for a key from before the keyring.
	Created time.Time `json:"created,omitzero"`
	Step    Step      `json:"step,omitempty"`
	// Resumes is set while a rotation is in its purpose's Lead or Grace.
	Resumes time.Time `json:"resumes,omitzero"`
}

// Standings returns the standing of each purpose.
func (r Ring) Standings() map[Name]Standing {
	all := map[Name]Standing{}
	for name, s := range r {
		standing := Standing{Created: s.Active().Created, Step: s.Rotation.Step}
		if !s.Rotation.Done.IsZero() {
			standing.Resumes = s.Rotation.Done.Add(s.Pause(name.Purpose()))
		}
		all[name] = standing
	}
	return all
}
