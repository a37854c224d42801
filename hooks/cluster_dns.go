package hooks

import (
	"slices"
	"strings"

	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/templates"
)

// builtinDNS gives the address of the kube-dns Service, or "" when there is no
// such Service. While the API server is down it is an error.
var builtinDNS = reactive.NewFact(func(u *reactive.Unit) (string, error) {
	client, err := api.Of(u)
	if err != nil {
		return "", err
	}
	address, err := client.ServiceAddress(u.Context(), kube.SystemNamespace, "kube-dns")
	return address, waitIfUnavailable(err)
})

// deployDNS runs CoreDNS, or removes it when dns-provider is none. It never
// touches a DNS service that an operator installed under the same names.
var deployDNS = reactive.Handler{
	Name: "deploy-dns",
	When: []reactive.Condition{isLeader, notDying},
	Run: withAPI(func(u *reactive.Unit, client *kube.Client) error {
		cluster, err := clusterOptions.Of(u)
		if err != nil {
			return err
		}
		objects, err := templates.CoreDNS(cluster.DNSDomain, cluster.ImageRegistry)
		if err != nil {
			return err
		}
		if cluster.CoreDNS {
			return ensureAll(u, client, objects, func(live kube.Object) bool {
				return isOperators(live) || !live.Managed() && fitsOptions(live, cluster)
			})
		}
		for _, object := range slices.Backward(objects) {
			if err := client.Discard(u.Context(), object, isOperators); err != nil {
				return err
			}
		}
		return nil
	}),
}

// isOperators reports whether neither Muster nor the stock charm's cdk-addons
// made an object.
func isOperators(live kube.Object) bool {
	return !live.Managed() && live.Labels["cdk-addons"] != "true"
}

// fitsOptions reports whether an object that cdk-addons made can stay as it is,
// so that a takeover restarts no DNS pod.
func fitsOptions(live kube.Object, cluster options.Cluster) bool {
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
		return slices.Contains(strings.Fields(object.Data.Corefile), cluster.DNSDomain)
	case "Deployment":
		return slices.ContainsFunc(object.Spec.Template.Spec.Containers, func(c container) bool {
			return strings.HasPrefix(c.Image, cluster.ImageRegistry+"/")
		})
	}
	return true
}
