package dns

import (
	"slices"
	"strings"

	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/reactive"
)

// customConfig is the operator's ConfigMap, which CoreDNS imports and Muster never writes.
const customConfig = "coredns-custom"

// isOperators reports whether an object is neither Muster's nor Muster's to take over.
func (f Feature) isOperators(live kube.Object) bool { return !live.Managed() && !f.Inherited(live) }

// stillServes reports whether an inherited object does all that the operator
// asks for, so that a takeover restarts no DNS pod.
func stillServes(u *reactive.Unit, client *kube.Client, live kube.Object, o options.Cluster) bool {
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
	customised := func() bool {
		custom, _ := client.Live(u.Context(), kube.ConfigMaps.Object(kube.SystemNamespace, customConfig)) // In doubt, change nothing.
		return custom.Exists()
	}
	switch live.Kind {
	case kube.ConfigMaps.Name:
		return slices.Contains(strings.Fields(object.Data.Corefile), o.DNSDomain) && !customised()
	case kube.Deployments.Name:
		return slices.ContainsFunc(object.Spec.Template.Spec.Containers, func(c container) bool {
			return c.Image == o.CoreDNSImage || o.CoreDNSImage == "" && strings.HasPrefix(c.Image, o.ImageRegistry+"/")
		}) && !customised()
	}
	return true
}
