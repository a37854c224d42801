package hooks

import "github.com/muster-charm/muster/lib/reactive"

// handlers is what every hook runs, in order.
var handlers = []reactive.Handler{
	noteDying,
	checkOptions,

	// Tokens come first and depend on nothing below, so that revocation works
	// on the worst day.
	honourStockSecrets,
	serveTokens,
	advanceLedger,
	reportToPeers,
	removeDeadKubeconfigs,

	// Ask for what the services need, and say what is missing.
	requestBalancers,
	requestCertificates,
	checkCertificates,
	checkEtcd,
	offerRuntime,
	rememberSubordinates,

	// Keep this unit's services running. The first three need no option,
	// relation or resource.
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
	writeAdminKubeconfigs, // After the services: the use of its token starts a rotation's overlap.

	// Keep Muster's objects in Kubernetes. Admission comes before the bindings,
	// since it is what holds a narrow client to its own Node, and Nodes are
	// labelled before anything can make a pod.
	shareHostname,
	checkAPIServer,
	checkPools,
	registerAdmission,
	labelNodes,
	applyRBAC,
	bindClients,
	deployDNS,

	// Tidy up after the stock charm, once the API server has had its turn to restart.
	removeStockWebhook,
	announceTakeover,
	ignoreStockSecrets,
	keepStockPeerKeys,
	renewAddonsKubeconfig,
	deleteDeadSecrets,
	summariseTakeover,
	summariseRollback,

	// Tell other charms about the services.
	offerCNI,
	chooseCNI,
	checkBalancers,
	checkDNSProvider,
	announceAPIServer,
	planKubeControl,
	offerKubeControl,
	offerMetrics,
	noteUnsupported,

	// Hand out tokens last, once the rights that go with them exist.
	publishCredentials,
	withdrawCredentials,
	wakeDoubtedUnits,
	removeOldSecretRevision,
	summariseTokens,
	repeatNotices,
}

// removalHandlers take the place of handlers in the stop and remove hooks.
var removalHandlers = []reactive.Handler{stopServices, deleteSecrets}

// untilTakenOver is all that a hook runs while takeOverUnit fails with cause.
func untilTakenOver(cause error) []reactive.Handler {
	return []reactive.Handler{noteDying, {Name: "take-over", Run: func(*reactive.Unit) error { return cause }}}
}

// Actions returns every action of the charm.
func Actions() []reactive.Action {
	return []reactive.Action{
		listIdentities, rotateTokens, revokeTokens, importTokens,
		getKubeconfig, userCreate, userDelete, userList,
		listPools, pruneNodes,
		namespaceList, namespaceCreate, namespaceDelete, applyManifest,
		restartAction, upgradeAction, prepareRollback, cisBenchmark,
	}
}
