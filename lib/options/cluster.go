package options

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/label"
)

// Privileged says whether the API server accepts privileged containers.
type Privileged string

// The values of allow-privileged.
const (
	PrivilegedAuto   Privileged = "auto"
	PrivilegedAlways Privileged = "true"
	PrivilegedNever  Privileged = "false"
)

// Allowed decides, given whether the CNI or the runtime needs such containers.
func (p Privileged) Allowed(needed bool) bool {
	return p == PrivilegedAlways || p == PrivilegedAuto && needed
}

// Cluster holds the options that shape Kubernetes and its services.
type Cluster struct {
	Channel          Channel
	ServiceCIDRs     CIDRs
	DNSDomain        string
	CoreDNS          bool // run the built-in cluster DNS
	Metrics          bool // run the metrics add-ons
	CoreDNSImage     string
	ImageRegistry    string
	DefaultCNI       string
	IgnoreMissingCNI bool
	AllowPrivileged  Privileged

	// Each is a list of IP addresses and DNS names.
	ExtraSANs       []string
	LoadBalancerIPs []string
	HAAddresses     []string // ha-cluster-vip and ha-cluster-dns
	// OwnBalancer is the first of LoadBalancerIPs with its port, as in a URL, or "".
	OwnBalancer string

	AuthnWebhookEndpoint string
	AuthorizationModes   []string
	// Each is the content of a file, or empty for none.
	AuthorizationWebhookConfig string
	AuditPolicy                string
	AuditWebhookConfig         string

	Labels label.Set
	Taints label.Taints
	Sysctl map[string]string

	APIServerArgs         Args
	ControllerManagerArgs Args
	SchedulerArgs         Args
	KubeletArgs           Args
	ProxyArgs             Args
	KubeletConfig         ExtraConfig
	ProxyConfig           ExtraConfig
}

// CIDRs is one address range, or one of each IP family with the primary first.
type CIDRs []netip.Prefix

// String joins the ranges with commas, as Kubernetes flags take them.
func (c CIDRs) String() string {
	ranges := make([]string, len(c))
	for i, prefix := range c {
		ranges[i] = prefix.String()
	}
	return strings.Join(ranges, ",")
}

// ParseCluster checks the options that shape Kubernetes. What it accepts is
// also accepted by the workers that are sent it.
func ParseCluster(raw Raw) (Cluster, error) {
	p := &parser{}
	c := parseCluster(p, raw)
	if len(p.faults) > 0 {
		return Cluster{}, p.faults[0]
	}
	return c, nil
}

func parseCluster(p *parser, raw Raw) Cluster {
	fronts := field(p, "loadbalancer-ips", raw.LoadBalancerIPs, parseBalancers)
	c := Cluster{
		Channel:          field(p, "channel", raw.Channel, parseChannel),
		ServiceCIDRs:     field(p, "service-cidr", raw.ServiceCIDR, parseServiceCIDRs),
		DNSDomain:        field(p, "dns_domain", raw.DNSDomain, parseDomain),
		CoreDNS:          field(p, "dns-provider", raw.DNSProvider, oneOf("auto", "core-dns", "none")) != "none",
		CoreDNSImage:     field(p, "coredns-image", raw.CoreDNSImage, parseImage),
		ImageRegistry:    field(p, "image-registry", raw.ImageRegistry, parseRegistry),
		DefaultCNI:       field(p, "default-cni", raw.DefaultCNI, parseApplication),
		Metrics:          raw.EnableMetrics,
		IgnoreMissingCNI: raw.IgnoreMissingCNI,
		AllowPrivileged:  field(p, "allow-privileged", raw.AllowPrivileged, oneOf(PrivilegedAuto, PrivilegedAlways, PrivilegedNever)),

		ExtraSANs:       field(p, "extra_sans", raw.ExtraSANs, parseSANs),
		LoadBalancerIPs: fronts.hosts,
		OwnBalancer:     fronts.first,
		HAAddresses: slices.Concat(
			field(p, "ha-cluster-vip", raw.HAClusterVIP, parseAddresses),
			field(p, "ha-cluster-dns", raw.HAClusterDNS, parseAddresses)),

		AuthnWebhookEndpoint:       field(p, "authn-webhook-endpoint", raw.AuthnWebhookEndpoint, parseHTTPSURL),
		AuthorizationModes:         field(p, "authorization-mode", raw.AuthorizationMode, parseAuthorizationModes),
		AuthorizationWebhookConfig: field(p, "authorization-webhook-config-file", raw.AuthorizationWebhookConfig, parseWebhookConfig),
		AuditPolicy:                field(p, "audit-policy", raw.AuditPolicy, parseAuditPolicy),
		AuditWebhookConfig:         field(p, "audit-webhook-config", raw.AuditWebhookConfig, parseWebhookConfig),

		Labels: field(p, "labels", raw.Labels, label.ParseSet),
		Taints: field(p, "register-with-taints", raw.RegisterWithTaints, label.ParseTaints),
		Sysctl: field(p, "sysctl", raw.Sysctl, parseSysctl),

		APIServerArgs:         field(p, "api-extra-args", raw.APIExtraArgs, parseAPIServerArgs),
		ControllerManagerArgs: field(p, "controller-manager-extra-args", raw.ControllerManagerExtraArgs, parseArgs),
		SchedulerArgs:         field(p, "scheduler-extra-args", raw.SchedulerExtraArgs, parseArgs),
		KubeletArgs:           field(p, "kubelet-extra-args", raw.KubeletExtraArgs, parseArgs),
		ProxyArgs:             field(p, "proxy-extra-args", raw.ProxyExtraArgs, parseArgs),
		KubeletConfig:         field(p, "kubelet-extra-config", raw.KubeletExtraConfig, ParseExtraConfig),
		ProxyConfig:           field(p, "proxy-extra-config", raw.ProxyExtraConfig, ParseExtraConfig),
	}
	p.check("api-extra-args", c.addExtraAuthorizers())
	p.check("authorization-mode", c.checkAuthorizers())
	if !strings.EqualFold(raw.EnableNvidiaPlugin, "false") {
		p.check("enable-nvidia-plugin", errors.New("it is retired: set it to false, and deploy the NVIDIA GPU operator"))
	}
	return c
}

func parseAuthorizationModes(text string) ([]string, error) {
	parse := oneOf("Node", "RBAC", "Webhook", "ABAC", "AlwaysAllow", "AlwaysDeny")
	var modes []string
	for part := range strings.SplitSeq(text, ",") {
		mode, err := parse(part)
		if err != nil {
			return nil, err
		}
		if slices.Contains(modes, mode) {
			return nil, errors.Errorf("%s is listed twice: list it once", mode)
		}
		modes = append(modes, mode)
	}
	return modes, nil
}

// addExtraAuthorizers moves the modes of an extra argument in with the option's.
// Those that the argument names come last, in its order.
func (c *Cluster) addExtraAuthorizers() error {
	const flag = "authorization-mode"
	items := c.APIServerArgs.Items(flag)
	delete(c.APIServerArgs, flag)
	if len(items) == 0 {
		return nil
	}
	added, err := parseAuthorizationModes(strings.Join(items, ","))
	others := slices.DeleteFunc(c.AuthorizationModes, func(mode string) bool { return slices.Contains(added, mode) })
	c.AuthorizationModes = append(others, added...)
	return errors.Annotate(err, flag)
}

// checkAuthorizers refuses a mode without its file, with which the API server does not start.
func (c Cluster) checkAuthorizers() error {
	switch {
	case c.APIServerArgs.Last("authorization-config") != "":
	case slices.Contains(c.AuthorizationModes, "Webhook") && c.AuthorizationWebhookConfig == "" &&
		c.APIServerArgs.Last("authorization-webhook-config-file") == "":
		return errors.New("the Webhook mode has no configuration: set the option authorization-webhook-config-file, or drop the mode")
	case slices.Contains(c.AuthorizationModes, "ABAC") && c.APIServerArgs.Last("authorization-policy-file") == "":
		return errors.New("the ABAC mode has no policy: add authorization-policy-file=PATH to api-extra-args, or drop the mode")
	}
	return nil
}
