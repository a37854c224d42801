package hooks

import "muster/lib/reactive"

// untilTakenOver is all that a hook runs while takeOverUnit fails with cause.
func untilTakenOver(cause error) []reactive.Handler {
	return []reactive.Handler{noteDying, {Name: "take-over", Run: func(*reactive.Unit) error { return cause }}}
}

// takeoverFirst runs before the token file is served.
var takeoverFirst = []reactive.Handler{honourStockSecrets}

// takeoverLast runs once the API server has had its turn to restart.
var takeoverLast = []reactive.Handler{
	removeStockWebhook,
	announceTakeover,
	ignoreStockSecrets,
	keepStockPeerKeys,
	renewAddonsKubeconfig,
	deleteDeadSecrets,
	summariseTakeover,
	summariseRollback,
}

var takeoverActions = []reactive.Action{prepareRollback}
