package hooks

import "muster/lib/reactive"

// clusterHandlers keep Muster's objects in Kubernetes, and only the leader
// writes them. Admission comes before the bindings, since it is what holds a
// narrow client to its own Node. Nodes are labelled before anything can make a pod.
var clusterHandlers = []reactive.Handler{
	shareHostname,
	checkAPIServer,
	checkPools,
	registerAdmission,
	labelNodes,
	applyRBAC,
	bindClients,
	deployDNS,
}

var clusterActions = []reactive.Action{listPools, pruneNodes, namespaceList, namespaceCreate, namespaceDelete, applyManifest}
