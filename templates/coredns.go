package templates

import "github.com/muster-charm/muster/lib/kube"

// DNS is what varies in the cluster DNS. Each domain must be a valid DNS name.
type DNS struct {
	Domain string
	// EarlierDomains are still in the search paths of older pods.
	EarlierDomains []string
	Image          string
	// Address is the Service's, or "" for any.
	Address string
}

// CoreDNS returns the objects of the cluster DNS.
func CoreDNS(dns DNS) (kube.Set, error) {
	return renderSet("coredns", dns,
		kube.ClusterRoles, kube.ClusterRoleBindings, kube.Deployments, kube.ServiceAccounts, kube.ConfigMaps, kube.Services)
}
