package hooks

import "muster/lib/reactive"

// clusterHandlers keep Muster's objects in Kubernetes, and only the leader
// writes them. Admission comes before the bindings, since it is what holds a
// narrow client to its own Node.
var clusterHandlers = []reactive.Handler{
	shareHostname,
	checkAPIServer,
	checkPools,
	registerAdmission,
	applyRBAC,
	bindClients,
	deployDNS,
	labelNodes,
}

var clusterActions = []reactive.Action{listPools, pruneNodes, namespaceList, namespaceCreate, namespaceDelete, applyManifest}
