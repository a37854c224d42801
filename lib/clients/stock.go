package clients

import (
	"fmt"
	"regexp"

	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/pools"
)

// Target names an object by its resource, as RBAC, admission and the audit log do.
type Target struct {
	Group     string `json:"apiGroup"`
	Resource  string `json:"resource"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// stockObject is an object that a stock charm writes from a worker.
type stockObject struct {
	Target
	// open are the fields that a worker may set, as patterns for leaves.
	open []string
	// needed are leaves that the object must have.
	needed []string
	// widest, for a role, are all the rules that it may have.
	widest []kube.Rule
}

const (
	ingressNamespacePrefix = "ingress-nginx-"
	ingressBindingPrefix   = "nginx-ingress-clusterrole-nisa-binding-"
	certificateSecret      = "default-ssl-certificate"

	networking   = "networking.k8s.io"
	coordination = "coordination.k8s.io"

	pod       = "spec template spec "
	container = pod + "containers 0 "
)

// ingressClass is the one object that the ingresses of all pools share.
var ingressClass = Target{networking, "ingressclasses", "", "nginx-ingress-controller"}

// ingressObjects are those of the worker application that calls itself name.
func ingressObjects(name string) []stockObject {
	if name == "" {
		return nil
	}
	namespace, account := ingressNamespacePrefix+name, "nginx-ingress-serviceaccount-"+name
	role, clusterRole := "nginx-ingress-role-"+name, "nginx-ingress-clusterrole-"+name
	binds := func(kind, role string) []string {
		return []string{
			"roleRef apiGroup", exactly("roleRef kind", kind), exactly("roleRef name", role),
			exactly("subjects 0 kind", "ServiceAccount"), exactly("subjects 0 namespace", namespace), exactly("subjects 0 name", account),
		}
	}
	data := []string{"data"}
	return []stockObject{
		{Target: Target{"", "namespaces", "", namespace}, open: []string{exactly("spec finalizers 0", "kubernetes")}},
		// Kubernetes fills a Secret of another type with an account's token.
		{Target: Target{"", "secrets", namespace, certificateSecret}, open: []string{"data", exactly("type", "Opaque")}},
		{Target: Target{"", "configmaps", namespace, "nginx-configuration"}, open: data},
		{Target: Target{"", "configmaps", namespace, "tcp-services"}, open: data},
		{Target: Target{"", "configmaps", namespace, "udp-services"}, open: data},
		{Target: Target{"", "serviceaccounts", namespace, account}},
		{Target: Target{kube.RBACGroup, "clusterroles", "", clusterRole}, open: []string{"rules"}, widest: ingressEverywhere},
		{Target: Target{kube.RBACGroup, "roles", namespace, role}, open: []string{"rules"}, widest: ingressAtHome},
		{Target: Target{kube.RBACGroup, "rolebindings", namespace, "nginx-ingress-role-nisa-binding-" + name}, open: binds("Role", role)},
		{Target: Target{kube.RBACGroup, "clusterrolebindings", "", ingressBindingPrefix + name}, open: binds("ClusterRole", clusterRole)},
		{
			Target: Target{"apps", "daemonsets", namespace, "nginx-ingress-controller-" + name},
			needed: []string{leaf(pod+"nodeSelector "+pools.StockLabel, name), leaf(container+"securityContext capabilities drop 0", "ALL")},
			open: []string{
				"spec (selector|updateStrategy|revisionHistoryLimit)",
				`spec template metadata (creationTimestamp|labels app\.kubernetes\.io/(name|part-of)|annotations prometheus\.io/(port|scrape))`,
				pod + "(hostNetwork|dnsPolicy|restartPolicy|terminationGracePeriodSeconds|nodeSelector juju-application|securityContext={})",
				exactly(pod+"serviceAccount", account), exactly(pod+"serviceAccountName", account), exactly(pod+"schedulerName", "default-scheduler"),
				container + "(name|image|imagePullPolicy|args|ports|livenessProbe|readinessProbe|terminationMessage(Path|Policy)|resources={})",
				container + `env \d+ (name|valueFrom fieldRef)`,
				container + "securityContext (runAsUser|capabilities drop)", exactly(container+"securityContext capabilities add 0", "NET_BIND_SERVICE"),
			},
		},
		{Target: ingressClass, open: []string{exactly("spec controller", "k8s.io/ingress-nginx")}},
	}
}

// ingressMetadata is open on each of those. Any other label could have a role
// aggregated, or a namespace's pod security lifted.
func ingressMetadata(name string) []string {
	return []string{
		"apiVersion", "kind", "status", "metadata (name|namespace|uid|creationTimestamp)",
		`metadata labels (app\.kubernetes\.io/(name|part-of)|kubernetes\.io/metadata\.name|juju-application|cdk-restart-on-ca-change)`,
		"metadata labels " + regexp.QuoteMeta(ingressLabel(name)),
		`metadata annotations (kubectl\.kubernetes\.io/last-applied-configuration|ingressclass\.kubernetes\.io/is-default-class)`,
	}
}

// ingressLabel is on each object that the application has applied.
func ingressLabel(name string) string { return fmt.Sprintf("cdk-%s-ingress", name) }

// What ingress-nginx needs in the whole cluster, and in its own namespace.
var (
	ingressEverywhere = []kube.Rule{
		rule("", "configmaps endpoints namespaces pods secrets", "list watch"),
		rule("", "nodes services", "get list watch"),
		rule("", "events", "create patch"),
		rule(coordination, "leases", "list watch"),
		rule("discovery.k8s.io", "endpointslices", "get list watch"),
		rule(networking, "ingressclasses ingresses", "get list watch"),
		rule(networking, "ingresses/status", "update"),
	}
	ingressAtHome = append([]kube.Rule{
		rule("", "configmaps endpoints namespaces pods secrets", "get"),
		rule("", "configmaps", "create update"),
		rule(coordination, "leases", "create get update"),
		rule("extensions", "ingresses", "get list watch"),
		rule("extensions", "ingresses/status", "update"),
	}, ingressEverywhere...)
)

// calicoObjects are applied by each of calico's units. The one on the control
// plane makes the changes, and a worker's repeats them, but for two values that
// follow from its machine's subnet.
var calicoObjects = func() []stockObject {
	const controllers, node = "calico-kube-controllers", "calico-node"
	const hash = `spec template metadata annotations juju\.is/manifest-hash`
	objects := []stockObject{
		{Target: Target{"policy", "poddisruptionbudgets", kube.SystemNamespace, controllers}},
		{Target: Target{"", "secrets", kube.SystemNamespace, "calico-etcd-secrets"}},
		{Target: Target{"", "configmaps", kube.SystemNamespace, "calico-config"}},
		{Target: Target{"apps", "deployments", kube.SystemNamespace, controllers}, open: []string{hash}},
		{Target: Target{"apps", "daemonsets", kube.SystemNamespace, node}, open: []string{hash, container + `env \d+ value="cidr=[0-9a-f.:]+/\d+"`}},
	}
	for _, account := range []string{controllers, node, "calico-cni-plugin"} {
		objects = append(objects,
			stockObject{Target: Target{"", "serviceaccounts", kube.SystemNamespace, account}},
			stockObject{Target: Target{kube.RBACGroup, "clusterroles", "", account}},
			stockObject{Target: Target{kube.RBACGroup, "clusterrolebindings", "", account}})
	}
	return objects
}()
