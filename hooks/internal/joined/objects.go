package joined

import (
	"encoding/json"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/templates"
)

// openJoining defines claims, and says who may make one and what admits it. The
// claims outlast the daemon, so that they hold again if it comes back.
func openJoining(u *reactive.Unit, client *kube.Client, certificates []byte, noDaemon bool) error {
	set, err := templates.Joining("https://"+host.LocalAddress(u.Host.Ports.Webhook)+"/admit", certificates)
	if err != nil {
		return err
	}
	if noDaemon {
		set.Leave = kube.Object.DefinesKind
		return client.Discard(u.Context(), set)
	}
	return model.Ensure(u, client, set, "say who may join with create-join-token and revoke-tokens")
}

func (f Feature) settings(u *reactive.Unit) (claim.Settings, error) {
	return reactive.Gather(u, func(g *reactive.Gathering) claim.Settings {
		dns := reactive.Get(g, f.DNS)
		s := claim.Settings{
			ClusterDomain: dns.Domain, ClusterCIDR: reactive.Get(g, f.Network).CIDR,
			ExternalCloud: reactive.Get(g, model.ExternalCloud),
		}
		if dns.Address != "" {
			s.ClusterDNS = []string{dns.Address}
		}
		return s
	})
}

func publishSettings(u *reactive.Unit, client *kube.Client, settings claim.Settings) error {
	text, err := json.Marshal(settings)
	if err != nil {
		return errors.Annotate(err, "cannot encode the settings of joined nodes")
	}
	object := kube.ConfigMapObject(claim.SettingsNamespace, claim.SettingsName, map[string]string{claim.SettingsKey: string(text)})
	return model.Ensure(u, client, kube.Set{Name: "join-settings", Objects: []kube.Object{object}}, "it follows the charm's options and relations")
}
