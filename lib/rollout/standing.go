package rollout

// Standing is how a unit's changes stand after its last hook. The daemon reports it as metrics.
type Standing struct {
	// Undone names the services that run without a change that they did not start with.
	Undone []string `json:"undone,omitempty"`
	// Pending is true while the unit waits for a turn, or holds one.
	Pending bool `json:"pending,omitempty"`
}
