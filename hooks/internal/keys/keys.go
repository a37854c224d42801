// Package keys replaces the keys that Muster makes.
//
// The leader moves a rotation on in the ledger, a step at a time. Each unit
// reports the step that it has applied, and the features that use a key say
// when that is.
package keys

import (
	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/lib/reactive"
)

// Feature is the handlers and actions for keys, and what they need of others.
type Feature struct {
	// Users are the features that use keys.
	Users []ledger.KeyUser
}

// Handlers implements reactive.Feature.
func (f Feature) Handlers() reactive.Schedule { return nil }

// Actions implements reactive.Feature.
func (f Feature) Actions() []reactive.Action { return nil }
