// Package options turns the charm's configuration into checked, typed values.
//
// The options of tokens and those of the cluster are parsed apart, so that a
// mistake in one never stops the other. Every error is an *Error.
package options

import "fmt"

// Raw is the configuration as config-get returns it.
type Raw struct {
	TokenTTL        string `json:"token-ttl"`
	TokenExpiry     string `json:"token-expiry"`
	RotationOverlap string `json:"rotation-overlap"`
	TokenDelivery   string `json:"token-delivery"`
	Pools           string `json:"pools"`

	Channel          string `json:"channel"`
	ServiceCIDR      string `json:"service-cidr"`
	DNSDomain        string `json:"dns_domain"`
	DNSProvider      string `json:"dns-provider"`
	CoreDNSImage     string `json:"coredns-image"`
	ImageRegistry    string `json:"image-registry"`
	DefaultCNI       string `json:"default-cni"`
	IgnoreMissingCNI bool   `json:"ignore-missing-cni"`
	AllowPrivileged  string `json:"allow-privileged"`
	ExtraSANs        string `json:"extra_sans"`
	LoadBalancerIPs  string `json:"loadbalancer-ips"`

	AuthnWebhookEndpoint       string `json:"authn-webhook-endpoint"`
	AuthorizationMode          string `json:"authorization-mode"`
	AuthorizationWebhookConfig string `json:"authorization-webhook-config-file"`
	AuditPolicy                string `json:"audit-policy"`
	AuditWebhookConfig         string `json:"audit-webhook-config"`

	EncryptSecrets bool `json:"encrypt-secrets"`

	Labels                     string `json:"labels"`
	RegisterWithTaints         string `json:"register-with-taints"`
	Sysctl                     string `json:"sysctl"`
	APIExtraArgs               string `json:"api-extra-args"`
	ControllerManagerExtraArgs string `json:"controller-manager-extra-args"`
	SchedulerExtraArgs         string `json:"scheduler-extra-args"`
	KubeletExtraArgs           string `json:"kubelet-extra-args"`
	ProxyExtraArgs             string `json:"proxy-extra-args"`
	KubeletExtraConfig         string `json:"kubelet-extra-config"`
	ProxyExtraConfig           string `json:"proxy-extra-config"`

	DefaultStorage        string `json:"default-storage"`
	EnableDashboardAddons bool   `json:"enable-dashboard-addons"`
	EnableMetrics         bool   `json:"enable-metrics"`
	EnableNvidiaPlugin    string `json:"enable-nvidia-plugin"`
	HAClusterDNS          string `json:"ha-cluster-dns"`
	HAClusterVIP          string `json:"ha-cluster-vip"`
	IgnoreKubeSystemPods  string `json:"ignore-kube-system-pods"`
}

// Error says which option is invalid. Its cause includes the cure, and never
// quotes a value that may hold a credential.
type Error struct {
	Option string
	Cause  error
}

func (e *Error) Error() string { return fmt.Sprintf("cannot use option %s: %v", e.Option, e.Cause) }

func (e *Error) Unwrap() error { return e.Cause }

// Faults returns an error for each option that is invalid.
func Faults(raw Raw) []*Error {
	_, faults := ParseTokens(raw, Tokens{})
	p := &parser{faults: faults}
	parseCluster(p, raw)
	return append(p.faults, addonFaults(raw)...)
}

// parser keeps the errors of a run of options.
type parser struct{ faults []*Error }

func (p *parser) check(option string, err error) {
	if err != nil {
		p.faults = append(p.faults, &Error{Option: option, Cause: err})
	}
}

// field returns what parse makes of an option's text, and leaves any error in p.
func field[T any](p *parser, option, text string, parse func(string) (T, error)) T {
	value, err := parse(text)
	p.check(option, err)
	return value
}
