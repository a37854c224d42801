// Package clients decides what a pool's client tokens may do. It touches nothing.
//
// By default a worker may do what the stock charms on its machine do, and no
// more. RBAC cannot say that alone, since it cannot limit a create to a name or
// an object to a content. So each pool gets a role that names the stock charms'
// objects, and admission has Check look at every write that the role lets through.
package clients

import (
	"slices"
	"strings"

	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/pools"
)

const tailoredRolePrefix = "muster:node:"

// networksRunByWorkers are the network charms whose changes to the cluster can
// come from a worker alone, and include roles and pods on the control plane.
var networksRunByWorkers = []string{"cilium", "kube-ovn", "canal", "tigera", "calico-enterprise"}

// Rights are those of one application's client tokens.
type Rights struct {
	Application string
	// Role is their ClusterRole. Why explains a wide one that no rule has asked for.
	Role, Why string
	// Name is what the application calls itself, or "" if that is not known.
	Name string
	// Ingress and Calico say what a Tailored role allows, beside labelling a Node.
	Ingress, Calico bool
}

// For works out an application's rights. Each of networks is the name of a
// related network application, or of its file of CNI settings.
func For(application string, pool pools.Pool, isNodePool bool, networks []string) Rights {
	related := func(charm string) bool {
		return slices.ContainsFunc(networks, func(network string) bool { return strings.Contains(network, charm) })
	}
	r := Rights{Application: application, Role: pool.ClientRole, Name: pool.Name}
	switch i := slices.IndexFunc(networksRunByWorkers, related); {
	case pool.ClientRole != pools.AutoRole:
	case !isNodePool:
		r.Role, r.Why = pools.AdminRole, "its units are not nodes, and such charms install cluster-wide software"
	case i >= 0:
		r.Role, r.Why = pools.AdminRole, networksRunByWorkers[i]+" changes the whole cluster from workers"
	default:
		r.Role, r.Ingress, r.Calico = tailoredRolePrefix+application, pool.AllowsIngress(), related("calico")
	}
	return r
}

// Tailored reports whether the role is the one that Muster makes for this pool.
func (r Rights) Tailored() bool { return r.Role == tailoredRolePrefix+r.Application }

// Summary tells the operator what the rights are, and why.
func (r Rights) Summary() string {
	switch {
	case r.Why != "":
		return "everything, as " + r.Why
	case !r.Tailored():
		return "that role's, as a rule says"
	}
	may := []string{"label its own Nodes"}
	switch {
	case r.Ingress && r.Name != "":
		may = append(may, "run its ingress, which can read every Secret")
	case r.Ingress:
		may = append(may, "run its ingress once a rule gives the application's name")
	}
	if r.Calico {
		may = append(may, "repeat calico's writes, which shows etcd's key")
	}
	return strings.Join(may, "; ")
}

func (r Rights) group() string { return identity.ClientGroupPrefix + r.Application }
