package component

import (
	"net/url"
	"slices"
	"strings"

	"github.com/muster-charm/muster/lib/proxy"
	"github.com/muster-charm/muster/lib/service"
)

// ProxyFor returns the proxy settings of a program with this configuration.
// Inside lists what it reaches directly, besides Services, pods and nodes.
func (c Cluster) ProxyFor(configuration string, inside ...string) proxy.Settings {
	inside = append(inside, ".svc", ".svc."+c.Options.DNSDomain, ".pod."+c.Options.DNSDomain, c.Options.ServiceCIDRs.String(), c.PodCIDR)
	return c.ModelProxy.Within(inside, configuration)
}

// APIServerEnvironment returns the variables of the API server.
func (c Cluster) APIServerEnvironment(in APIServer) map[string]string {
	inside := []string{in.AdvertiseAddress}
	args := c.Options.APIServerArgs
	// An override is written as /events#https://a:2379;https://b:2379.
	members := strings.Join(slices.Concat([]string{in.Etcd.ConnectionString}, args["etcd-servers"], args["etcd-servers-overrides"]), ",")
	for member := range strings.FieldsFuncSeq(members, func(r rune) bool { return strings.ContainsRune(",#;", r) }) {
		if u, err := url.Parse(member); err == nil {
			inside = append(inside, u.Hostname())
		}
	}
	configuration := slices.Concat(service.Extra(c.Options.APIServerArgs).Args(),
		[]string{c.Options.AuditWebhookConfig, c.Options.AuthorizationWebhookConfig})
	return c.ProxyFor(strings.Join(configuration, " "), inside...).Environment()
}

// Environment returns the variables of one of the API server's neighbours.
func (c Cluster) Environment(spec service.Spec) map[string]string {
	if spec.Name == service.Proxy {
		return nil // It calls only the API server, on loopback.
	}
	return c.ProxyFor(strings.Join(spec.Extra.Args(), " ")).Environment()
}
