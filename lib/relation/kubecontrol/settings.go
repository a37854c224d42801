package kubecontrol

import (
	"slices"
	"strconv"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/relation/internal/wire"
	"github.com/muster-charm/muster/lib/relation/kubedns"
)

// Settings is everything that the control plane tells a worker apart from its
// credentials. Every unit must publish the same: a worker takes each key from
// an arbitrary unit.
type Settings struct {
	APIEndpoints  []string
	ClusterName   string
	DefaultCNI    string
	DNS           kubedns.Service
	ExternalCloud bool
	Registry      string
	// Labels and Taints are those of the control plane's nodes.
	Labels, Taints []string
}

// Bag returns the databag keys, in the bytes that the existing charm writes.
// The order of a list makes no difference.
func (s Settings) Bag() hooktool.Bag {
	hasDNS := "False"
	if s.DNS.Address != "" {
		hasDNS = "True"
	}
	return hooktool.Bag{
		"api-endpoints":     sortedSet(s.APIEndpoints),
		"cluster-tag":       s.ClusterName,
		"default-cni":       wire.JSON(s.DefaultCNI),
		"domain":            s.DNS.Domain,
		"enable-kube-dns":   hasDNS,
		"has-xcp":           strconv.FormatBool(s.ExternalCloud),
		"labels":            sortedSet(s.Labels),
		"port":              strconv.Itoa(s.DNS.Port),
		"registry-location": s.Registry,
		"sdn-ip":            s.DNS.Address,
		"taints":            sortedSet(s.Taints),
	}
}

func sortedSet(items []string) string {
	return wire.List(slices.Compact(slices.Sorted(slices.Values(items))))
}
