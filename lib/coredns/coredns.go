// Package coredns decides what the cluster's own DNS service is to be. It touches nothing.
package coredns

import (
	"net/netip"
	"slices"
)

// tags holds, newest first, the release that kubeadm pairs with a Kubernetes 1.x
// and those after it. The default registry has 1.11.1, without a "v", but no 1.11.3.
var tags = []struct {
	since int
	tag   string
}{{35, "v1.13.1"}, {34, "v1.12.1"}, {33, "v1.12.0"}, {0, "1.11.1"}}

// Image returns the image for Kubernetes 1.minor.
func Image(registry string, minor int) string {
	i := 0
	for minor < tags[i].since {
		i++
	}
	return registry + "/coredns/coredns:" + tags[i].tag
}

// FirstAddress is the tenth of a range of Services. The API server hands out the
// lowest addresses last, so no other Service takes it while DNS is away.
func FirstAddress(services netip.Prefix) string {
	address := services.Addr()
	for range 10 {
		address = address.Next()
	}
	return address.String()
}

// maxDomains is the present domain and three earlier ones.
const maxDomains = 4

// History is what pods have been told. A pod keeps its resolv.conf for life.
type History struct {
	// Address is the last that the Service kube-dns was seen to have.
	Address string `json:"address,omitempty"`
	// Domains are the cluster's domains, newest first.
	Domains []string `json:"domains,omitempty"`
	// FirstRelease is the Kubernetes, such as 1.34, with which Muster began here.
	FirstRelease string `json:"first-release,omitempty"`
}

// WithDomain returns the history of a cluster that now has this domain.
func (h History) WithDomain(domain string) History {
	earlier := slices.DeleteFunc(slices.Clone(h.Domains), func(d string) bool { return d == domain })
	h.Domains = append([]string{domain}, earlier[:min(len(earlier), maxDomains-1)]...)
	return h
}
