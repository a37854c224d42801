package cluster

import (
	"slices"
	"strings"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/templates"
)

var dnsAddress reactive.Result[string]

// DNSAddress gives the leader the address of the kube-dns Service, or "" when
// there is no such Service. While the API server is down it is an error.
func DNSAddress(u *reactive.Unit) (string, error) { return dnsAddress.Of(u) }

func findDNS(u *reactive.Unit, client *kube.Client) error {
	address, err := client.ServiceAddress(u.Context(), kube.SystemNamespace, "kube-dns")
	if err == nil {
		dnsAddress.Set(u, address)
	}
	return err
}

// deployDNS runs CoreDNS, or removes it when dns-provider is none. It never
// touches a DNS service that an operator installed under the same names.
func (f Feature) deployDNS(u *reactive.Unit, client *kube.Client, o options.Cluster) error {
	set, err := templates.CoreDNS(o.DNSDomain, o.ImageRegistry)
	if err != nil {
		return err
	}
	if !o.CoreDNS {
		set.Leave = f.isOperators
		return client.Discard(u.Context(), set)
	}
	set.Leave = func(live kube.Object) bool { return f.isOperators(live) || !live.Managed() && fitsOptions(live, o) }
	return model.Ensure(u, client, set, "to run a DNS of your own, set dns-provider=none")
}

// isOperators reports whether an object is neither Muster's nor Muster's to take over.
func (f Feature) isOperators(live kube.Object) bool {
	return !live.Managed() && !f.InheritedObject(live)
}

// fitsOptions reports whether an inherited object can stay as it is,
// so that a takeover restarts no DNS pod.
func fitsOptions(live kube.Object, o options.Cluster) bool {
	type container struct{ Image string }
	var object struct {
		Data struct{ Corefile string }
		Spec struct {
			Template struct {
				Spec struct{ Containers []container }
			}
		}
	}
	if live.Decode(&object) != nil {
		return false
	}
	switch live.Kind {
	case "ConfigMap":
		return slices.Contains(strings.Fields(object.Data.Corefile), o.DNSDomain)
	case "Deployment":
		return slices.ContainsFunc(object.Spec.Template.Spec.Containers, func(c container) bool {
			return strings.HasPrefix(c.Image, o.ImageRegistry+"/")
		})
	}
	return true
}
