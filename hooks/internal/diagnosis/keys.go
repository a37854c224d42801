package diagnosis

import (
	"strings"

	"github.com/muster-charm/muster/lib/reactive"
)

// keyStep names a rotation that only needs time to pass, and fails for any other.
func (f Feature) keyStep(u *reactive.Unit) step {
	rotations, pausing, err := f.KeyRotations(u)
	name, text := "no key rotation held up", strings.Join(rotations, "; ")
	switch {
	case err != nil || len(rotations) == 0:
	case pausing:
		name += ": " + text
	default:
		err = failure("%s", "if that lasts, see juju status %s for what keeps the unit from it", text, u.Env.Application())
	}
	return step{name, func() error { return err }}
}
