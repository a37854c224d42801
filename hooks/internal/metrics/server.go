package metrics

import (
	"cmp"
	"encoding/pem"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/component"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/templates"
)

func (f Feature) deployServer(u *reactive.Unit, client *kube.Client, o options.Cluster, extra options.Args) error {
	kubelets, err := reachKubelets(u.Host, extra)
	if err != nil && o.Metrics {
		return err
	}
	set, err := templates.MetricsServer(o.ImageRegistry, kubelets)
	if err != nil {
		return err
	}
	set.Leave = f.isOperators
	if !o.Metrics {
		return cmp.Or(client.Discard(u.Context(), set), f.retireInherited(u, client))
	}
	deployment, err := f.claim(u, client, set)
	if err != nil {
		return err
	}
	if !kube.Available(deployment) {
		return startServer(u, client, set)
	}
	if err := model.Ensure(u, client, set, instead); err != nil {
		return err
	}
	return f.retireInherited(u, client)
}

// startServer is for a Deployment with no pod that serves. An inherited one
// carries on untouched meanwhile. And the API is not registered: with nothing
// behind it, discovery would fail, and no namespace could be deleted.
func startServer(u *reactive.Unit, client *kube.Client, set kube.Set) error {
	registration, err := client.Live(u.Context(), find(set, templates.APIServices))
	if err != nil {
		return err
	}
	if !registration.Exists() {
		set.Objects = slices.DeleteFunc(set.Objects, func(o kube.Object) bool { return o.Kind == templates.APIServices.Name })
	}
	set.Leave = func(live kube.Object) bool { return !live.Managed() && live.Kind != kube.Deployments.Name }
	return model.Ensure(u, client, set, instead)
}

// retireInherited deletes the objects that have no counterpart among Muster's.
func (f Feature) retireInherited(u *reactive.Unit, client *kube.Client) error {
	deployments, err := client.Deployments(u.Context(), kube.SystemNamespace, "k8s-app=metrics-server")
	if err != nil {
		return err
	}
	return client.Discard(u.Context(), kube.Set{
		Objects: append(deployments, kube.ConfigMaps.Object(kube.SystemNamespace, "metrics-server-config")),
		Leave:   func(live kube.Object) bool { return live.Managed() || !f.Inherited(live) },
	})
}

// reachKubelets does as the API server does, so metrics work wherever kubectl logs does.
func reachKubelets(h *host.Host, extra options.Args) (templates.Kubelets, error) {
	kubelets := templates.Kubelets{AddressTypes: cmp.Or(strings.Join(extra.Items("kubelet-preferred-address-types"), ","), component.KubeletAddressTypes)}
	const flag = "kubelet-certificate-authority"
	file := extra.Last(flag)
	if _, overridden := extra[flag]; !overridden {
		if file = host.KubeletCAs; !h.Exists(file) {
			file = host.CACert
		}
	} else if file == "" {
		return kubelets, nil
	}
	text, err := h.ReadFile(file)
	if err != nil {
		return kubelets, errors.Annotate(err, "cannot give metrics-server the kubelets' CA")
	}
	// The file may hold a key too.
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			kubelets.CA += string(pem.EncodeToMemory(block))
		}
	}
	if kubelets.CA == "" {
		return kubelets, errors.Errorf("cannot give metrics-server the kubelets' CA: %s holds no PEM certificate", file)
	}
	return kubelets, nil
}
