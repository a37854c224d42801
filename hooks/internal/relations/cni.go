package relations

import (
	"cmp"
	"io/fs"
	"path"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/cni"
)

// networkPlugins is what the related network charms have said.
type networkPlugins struct {
	byApplication map[string]cni.Network
	// fault is a status that names a plugin whose data is bad.
	fault error
}

var relatedPlugins = reactive.Fact(func(u *reactive.Unit) (networkPlugins, error) {
	ids, err := model.Relations(u, cni.Endpoint)
	if err != nil {
		return networkPlugins{}, err
	}
	plugins := networkPlugins{byApplication: map[string]cni.Network{}}
	for _, id := range ids {
		application, err := subordinateApplication(u, id)
		if err != nil {
			return networkPlugins{}, err
		}
		network, err := subordinateAnswer(u, []hooktool.RelationID{id}, cni.Parse)
		if reactive.Fatal(err) {
			return networkPlugins{}, err
		}
		if !errors.Is(err, errors.NotYetAvailable) {
			plugins.fault = cmp.Or(plugins.fault, err)
		}
		if err != nil {
			network = lastAnswers.Get(u.Host).Networks[application]
		}
		if application != "" {
			plugins.byApplication[application] = network
		}
	}
	return plugins, nil
})

// subordinateApplication saves a hook-tool call once the subordinate has joined.
func subordinateApplication(u *reactive.Unit, id hooktool.RelationID) (string, error) {
	units, err := u.Juju.Members(id)
	if model.UnlessGone(err) != nil {
		return "", err
	}
	if len(units) > 0 {
		return path.Dir(units[0]), nil
	}
	application, err := u.Juju.RemoteApplication(id)
	return application, model.UnlessGone(err)
}

// PodNetwork gives the default plugin's network, or the zero value while there
// is none. Nothing may wait for it: calico answers only once the API server runs.
var PodNetwork = reactive.Fact(func(u *reactive.Unit) (cni.Network, error) {
	plugins, err := relatedPlugins(u)
	if err != nil {
		return cni.Network{}, err
	}
	o, err := model.Options(u)
	return cni.Choose(plugins.byApplication, o.DefaultCNI), reactive.FatalOnly(err)
})

// NetworkNames gives the name of each related network application, and that of
// its file, which names the plugin whatever the application is called.
func NetworkNames(u *reactive.Unit) (names []string, err error) {
	plugins, err := relatedPlugins(u)
	for application, network := range plugins.byApplication {
		names = append(names, application, network.ConfFile)
	}
	return names, err
}

func offerCNI(u *reactive.Unit, o options.Cluster) error {
	admin, err := u.Host.ReadFile(host.AdminKubeconfig)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return errors.Annotate(err, "cannot read the admin kubeconfig")
	}
	cilium, err := Cilium(u)
	if err != nil {
		return err
	}
	return model.EachRelation(u, cni.Endpoint, func(id hooktool.RelationID) error {
		own, err := u.Juju.UnitBag(id, u.Env.Unit)
		if err != nil {
			return err
		}
		bag := cni.Offer(admin, o.ServiceCIDRs.String(), o.ImageRegistry)
		if cilium && own[cni.HashKey] != "" {
			delete(bag, cni.HashKey) // A plugin reads the kubeconfig afresh in each hook.
		}
		_, err = u.Juju.UpdateUnitBag(id, bag)
		return err
	})
}

func chooseCNI(u *reactive.Unit, o options.Cluster, plugins networkPlugins) error {
	file := cni.Choose(plugins.byApplication, o.DefaultCNI).ConfFile
	if err := linkDefaultCNI(u.Host, file); err != nil {
		return errors.Annotatef(err, "cannot set the default network in %s", cniConfDir)
	}
	_, related := plugins.byApplication[o.DefaultCNI]
	switch {
	case file != "" || o.IgnoreMissingCNI || plugins.fault != nil:
		return plugins.fault
	case len(plugins.byApplication) == 0:
		return missingRelation(u, cni.Endpoint, cmp.Or(o.DefaultCNI, "calico"))
	case o.DefaultCNI != "" && !related:
		return reactive.Blocked("option default-cni names %[1]s, which is not related: juju integrate %[2]s:%[3]s %[1]s",
			o.DefaultCNI, u.Env.Application(), cni.Endpoint)
	}
	return reactive.Waiting("waiting for the network plugin on %s", cni.Endpoint)
}
