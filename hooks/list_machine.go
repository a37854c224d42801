package hooks

import "muster/lib/reactive"

// machineHandlers keep this unit's own services running. What tokens need comes
// first, and depends on no option, relation or resource.
var machineHandlers = []reactive.Handler{
	installCommand,
	writeServiceTokens,
	runWebhook,
	forwardForeignTokens,
	unpackKubernetes,
	runAPIServer,
	grantRestart,
	runControllerManager,
	runScheduler,
	unpackCNIPlugins,
	setSysctls,
	runKubelet,
	runProxy,
	pruneBinaries,
	publishVersion,
	openAPIPort,
	// The use of its token starts the overlap of a rotation, so this is last.
	writeAdminKubeconfigs,
}

var removalHandlers = []reactive.Handler{stopServices, deleteSecrets}

var machineActions = []reactive.Action{restartAction, upgradeAction}
