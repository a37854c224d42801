package kube

import (
	"context"
	"net/netip"
	"net/url"
	"strings"

	"github.com/juju/errors"
)

// ServiceCIDRs is the kind that gives Services their ranges, from Kubernetes 1.33.
var ServiceCIDRs = Kind{"networking.k8s.io/v1", "ServiceCIDR"}

type serviceCIDRSpec struct {
	CIDRs []netip.Prefix `json:"cidrs"`
}

// ServiceCIDR returns an object that adds a range, and is named for it.
func ServiceCIDR(prefix netip.Prefix) Object {
	name := "muster-" + strings.NewReplacer(".", "-", ":", "-", "/", "-").Replace(prefix.String())
	return objectOf(struct {
		header
		Spec serviceCIDRSpec `json:"spec"`
	}{ServiceCIDRs.named("", name), serviceCIDRSpec{[]netip.Prefix{prefix}}})
}

// FirstServiceRanges returns the ranges of the ServiceCIDR that the first API
// server made, which no later flag widens. An older cluster has none.
func (c *Client) FirstServiceRanges(ctx context.Context) ([]netip.Prefix, error) {
	var first struct {
		Spec serviceCIDRSpec `json:"spec"`
	}
	err := c.get(ctx, "/apis/"+ServiceCIDRs.APIVersion+"/servicecidrs/kubernetes", &first)
	if errors.Is(err, errors.NotFound) {
		return nil, nil
	}
	return first.Spec.CIDRs, errors.Annotate(err, "cannot read the ServiceCIDR kubernetes")
}

// ServiceAddresses returns the cluster IPs of every Service, by namespace/name.
func (c *Client) ServiceAddresses(ctx context.Context) (map[string][]netip.Addr, error) {
	type service struct {
		Meta `json:"metadata"`
		Spec struct {
			ClusterIPs []string `json:"clusterIPs"`
		} `json:"spec"`
	}
	services, err := list[service](ctx, c, "/api/v1/services", url.Values{})
	addresses := map[string][]netip.Addr{}
	for _, s := range services {
		for _, text := range s.Spec.ClusterIPs {
			if address, err := netip.ParseAddr(text); err == nil { // A headless Service has "None".
				name := s.Namespace + "/" + s.Name
				addresses[name] = append(addresses[name], address)
			}
		}
	}
	return addresses, errors.Annotate(err, "cannot list the Services")
}
