package hooks

import (
	"slices"

	"muster/lib/reactive"
)

// handlers is what every hook runs, in order. Tokens come first and depend on
// nothing else, so that revocation works on the worst day. They are handed out
// last, once the rights that go with them exist.
var handlers = slices.Concat(
	[]reactive.Handler{
		noteDying,
		checkOptions,
	},
	takeoverFirst,
	[]reactive.Handler{
		serveTokens,
		advanceLedger,
		reportToPeers,
		removeDeadKubeconfigs,
	},
	relationRequests,
	machineHandlers,
	clusterHandlers,
	takeoverLast,
	relationOffers,
	[]reactive.Handler{
		publishCredentials,
		withdrawCredentials,
		removeOldSecretRevision,
		summariseTokens,
		repeatNotices,
	},
)

// Actions returns every action of the charm.
func Actions() []reactive.Action {
	return slices.Concat(
		[]reactive.Action{
			listIdentities,
			rotateTokens,
			revokeTokens,
			importTokens,
			getKubeconfig,
			userCreate,
			userDelete,
			userList,
			cisBenchmark,
		},
		takeoverActions,
		machineActions,
		clusterActions,
	)
}
