// Package unsupported names in the status whatever the operator asks for and
// does not get, and what to use in its place.
package unsupported

import (
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/hooks/internal/phase"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/reactive"
)

// endpoints are declared only so that Juju allows a refresh from the stock charm.
var endpoints = []struct{ name, advice string }{
	{"ceph-client", "deploy ceph-csi"},
	{"keystone-credentials", "name a Keystone webhook in authn-webhook-endpoint"},
	{"openstack", "deploy openstack-cloud-controller and cinder-csi"},
}

// Feature is the handlers that say so, and what they need of others.
type Feature struct {
	API reactive.Input[*kube.Client]
	// Inherited reports whether an earlier charm installed an object.
	Inherited func(kube.Object) bool
}

// Handlers implements reactive.Feature.
func (f Feature) Handlers() reactive.Schedule {
	return reactive.Schedule{
		phase.Cluster: {{Name: "note-inherited-dashboard", When: model.Leading, Run: model.UsingAPI(reactive.With(f.API, f.noteDashboard))}},
		phase.Offer:   {{Name: "note-unsupported", When: model.Staying, Run: reactive.With(model.RawOptions, noteUnsupported)}},
	}
}

// Actions implements reactive.Feature.
func (Feature) Actions() []reactive.Action { return nil }

func noteUnsupported(u *reactive.Unit, raw options.Raw) error {
	for _, endpoint := range endpoints {
		if related, err := model.IsRelated(u, endpoint.name); err != nil {
			return err
		} else if related {
			u.Warn("ignoring unsupported relations: %s (%s)", endpoint.name, endpoint.advice)
		}
	}
	if raw.EnableDashboardAddons {
		u.Warn("ignoring unsupported options: enable-dashboard-addons (set it to false, and install Headlamp)")
	}
	return nil
}

func (f Feature) noteDashboard(u *reactive.Unit, client *kube.Client) error {
	const name = "kubernetes-dashboard"
	live, err := client.Live(u.Context(), kube.Deployments.Object(name, name))
	if err == nil && f.Inherited(live) {
		u.Warn("the Kubernetes Dashboard is archived, and gets no updates: delete namespace %s, and install Headlamp", name)
	}
	return err
}
