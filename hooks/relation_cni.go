package hooks

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/cni"
)

const (
	cniConfDir = "/etc/cni/net.d"
	// defaultCNILink sorts before every plugin's own file, and a runtime takes the first.
	defaultCNILink = "01-default"
)

// networkPlugins is what the related network charms have said.
type networkPlugins struct {
	byApplication map[string]cni.Network
	// fault is a status that names a plugin whose data is bad.
	fault error
}

var relatedPlugins = reactive.NewFact(func(u *reactive.Unit) (networkPlugins, error) {
	ids, err := liveRelations(u, cni.Endpoint)
	if err != nil {
		return networkPlugins{}, err
	}
	plugins := networkPlugins{byApplication: map[string]cni.Network{}}
	for _, id := range ids {
		application, err := subordinateApplication(u, id)
		if err != nil {
			return networkPlugins{}, err
		}
		network, err := firstAnswer(u, []hooktool.RelationID{id}, cni.Parse)
		if reactive.Fatal(err) {
			return networkPlugins{}, err
		}
		if !errors.Is(err, errors.NotYetAvailable) {
			plugins.fault = cmp.Or(plugins.fault, err)
		}
		if err != nil {
			network = lastAnswers(u.Host).Networks[application]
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
	if unlessGone(err) != nil {
		return "", err
	}
	if len(units) > 0 {
		return path.Dir(units[0]), nil
	}
	application, err := u.Juju.RemoteApplication(id)
	return application, unlessGone(err)
}

// podNetwork gives the default plugin's network, or the zero value while there
// is none. Nothing may wait for it: calico answers only once the API server runs.
var podNetwork = reactive.NewFact(func(u *reactive.Unit) (cni.Network, error) {
	plugins, err := relatedPlugins.Of(u)
	if err != nil {
		return cni.Network{}, err
	}
	cluster, err := clusterOptions.Of(u)
	return cni.Choose(plugins.byApplication, cluster.DefaultCNI), fatalOnly(err)
})

var offerCNI = reactive.Handler{
	Name: "offer-cni",
	When: []reactive.Condition{notDying, hasRelation(cni.Endpoint), clusterOptions.Known},
	Run: func(u *reactive.Unit) error {
		cluster, err := clusterOptions.Of(u)
		if err != nil {
			return err
		}
		admin, err := u.Host.ReadFile(host.AdminKubeconfig)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return errors.Annotate(err, "cannot read the admin kubeconfig")
		}
		return offer(u, cni.Endpoint, cni.Offer(admin, cluster.ServiceCIDRs.String(), cluster.ImageRegistry))
	},
}

var chooseCNI = reactive.Handler{
	Name: "choose-cni",
	When: []reactive.Condition{notDying, clusterOptions.Known},
	Run: func(u *reactive.Unit) error {
		cluster, err := clusterOptions.Of(u)
		if err != nil {
			return err
		}
		plugins, err := relatedPlugins.Of(u)
		if err != nil {
			return err
		}
		file := cni.Choose(plugins.byApplication, cluster.DefaultCNI).ConfFile
		if err := linkDefaultCNI(u.Host, file); err != nil {
			return errors.Annotatef(err, "cannot set the default network in %s", cniConfDir)
		}
		_, related := plugins.byApplication[cluster.DefaultCNI]
		switch {
		case file != "" || cluster.IgnoreMissingCNI || plugins.fault != nil:
			return plugins.fault
		case len(plugins.byApplication) == 0:
			return missingRelation(u, cni.Endpoint, cmp.Or(cluster.DefaultCNI, "calico"))
		case cluster.DefaultCNI != "" && !related:
			return reactive.Blocked("option default-cni names %[1]s, which is not related: juju integrate %[2]s:%[3]s %[1]s",
				cluster.DefaultCNI, u.Env.Application(), cni.Endpoint)
		}
		return reactive.Waiting("waiting for the network plugin on %s", cni.Endpoint)
	},
}

// linkDefaultCNI makes file the one that the runtime reads, or with "" leaves
// the choice to the runtime. It removes only links.
func linkDefaultCNI(h *host.Host, file string) error {
	dir, link := h.Path(cniConfDir), ""
	// A file of the link's own name is the default already.
	if file != "" && !strings.HasPrefix(file, defaultCNILink+".") {
		link = defaultCNILink + path.Ext(file)
		if err := replaceLink(path.Join(dir, link), file); err != nil {
			return err
		}
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if name := entry.Name(); name != link && entry.Type() == fs.ModeSymlink && strings.HasPrefix(name, defaultCNILink+".") {
			if _, err := h.Remove(path.Join(cniConfDir, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// replaceLink points link at target in one step, unless it does already.
func replaceLink(link, target string) error {
	if current, err := os.Readlink(link); err == nil && current == target {
		return nil
	}
	dir := path.Dir(link)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	temp := path.Join(dir, "."+path.Base(link)+".new")
	if err := os.RemoveAll(temp); err != nil {
		return err
	}
	if err := os.Symlink(target, temp); err != nil {
		return err
	}
	return os.Rename(temp, link)
}
