// Package phase names the time slots of a hook. Package hooks has their order.
package phase

import "github.com/muster-charm/muster/lib/reactive"

// The phases. Those up to Share depend on no later one, so that revocation
// works on the worst day.
const (
	// Revoke ends the tokens that the ledger has dropped, before anything can fail.
	Revoke reactive.Phase = "revoke"
	// Prepare looks at the unit itself and at the options.
	Prepare reactive.Phase = "prepare"
	// Tokens serves the committed ledger, and on the leader drafts the next.
	Tokens reactive.Phase = "tokens"
	// Share tells the peers of that.
	Share reactive.Phase = "share"
	// Ask asks other charms for what the services need, and says what is missing.
	Ask reactive.Phase = "ask"
	// Services keeps this unit's files and services as they should be.
	Services reactive.Phase = "services"
	// Cluster keeps Muster's objects in Kubernetes.
	Cluster reactive.Phase = "cluster"
	// Offer tells other charms about the services.
	Offer reactive.Phase = "offer"
	// Deliver gives the workers their settings and tokens.
	Deliver reactive.Phase = "deliver"

	// Remove is the only phase of the stop and remove hooks.
	Remove reactive.Phase = "remove"
)
