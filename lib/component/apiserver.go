package component

import (
	"bytes"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/keyring"
	"github.com/muster-charm/muster/lib/keys"
	"github.com/muster-charm/muster/lib/kubeconfig"
	"github.com/muster-charm/muster/lib/relation/etcd"
	"github.com/muster-charm/muster/lib/relation/tlscerts"
	"github.com/muster-charm/muster/lib/service"
)

const (
	authnWebhookFile = host.StateDir + "/authn-webhook.yaml"
	authzWebhookFile = host.StateDir + "/authz-webhook.yaml"
	clientCAFile     = host.StateDir + "/client-ca.crt"
	frontProxyCAFile = host.StateDir + "/front-proxy-ca.crt"
	frontProxyCert   = host.StateDir + "/front-proxy-client.crt"
	frontProxyKey    = host.StateDir + "/front-proxy-client.key"
	auditPolicyFile  = host.CDKDir + "/audit/audit-policy.yaml"
	auditWebhookFile = host.CDKDir + "/audit/audit-webhook-config.yaml"

	cipherSuites = "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256," +
		"TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384," +
		"TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256"
)

// EncryptionFlag names the API server's encryption configuration.
const EncryptionFlag = "encryption-provider-config"

// KubeletAddressTypes are the kinds of a Node's address by which to reach its kubelet, best first.
const KubeletAddressTypes = "InternalIP,Hostname,InternalDNS,ExternalDNS,ExternalIP"

// APIServer is what only the API server needs.
type APIServer struct {
	Certificates tlscerts.Set
	Etcd         etcd.Cluster
	Keys         keyring.Ring
	// WebhookCerts are the certificates that this unit's webhook may present.
	WebhookCerts     []byte
	AdvertiseAddress string
	// NeedsPrivileged is true if the CNI or the runtime runs privileged containers.
	NeedsPrivileged bool
	// JoinedNodes is true once the cluster has had a join token.
	JoinedNodes bool
}

// APIServer returns the API server's Spec. It holds the keys and certificates
// that the other services read too.
func (c Cluster) APIServer(in APIServer) (service.Spec, error) {
	derived, err := frontProxy(in.Keys[keyring.FrontProxy])
	if err != nil {
		return service.Spec{}, err
	}
	kubelets, err := kubeletCAs(in)
	if err != nil {
		return service.Spec{}, err
	}
	policy, err := withoutTokenBodies(c.Options.AuditPolicy)
	if err != nil {
		return service.Spec{}, err
	}
	var authzWebhook []byte
	if slices.Contains(c.Options.AuthorizationModes, "Webhook") {
		authzWebhook = []byte(c.Options.AuthorizationWebhookConfig)
	}
	authnWebhook := kubeconfig.Config{
		Server: "https://" + host.LocalAddress(c.Host.Ports.Webhook) + "/authenticate",
		CA:     in.WebhookCerts,
		User:   string(service.APIServer),
	}

	spec := service.Spec{Name: service.APIServer, Flags: c.apiServerFlags(in)}
	// A file without content is removed, and its flags are left out.
	add := func(file service.File, flags ...string) {
		spec.Files = append(spec.Files, file)
		for _, flag := range flags {
			if len(file.Data) > 0 {
				spec.Flags[flag] = c.Host.Path(file.Path)
			}
		}
	}
	add(service.Public(host.CACert, in.Certificates.CA), "kubelet-certificate-authority")
	add(service.Public(host.KubeletCAs, kubelets), "kubelet-certificate-authority")
	add(service.Private(host.ServerKey, in.Certificates.ServerKey), "tls-private-key-file")
	add(service.Public(host.ServerCert, in.Certificates.ServerCert), "tls-cert-file")
	add(service.Private(host.ClientKey, in.Certificates.ClientKey), "kubelet-client-key")
	add(service.Public(host.ClientCert, in.Certificates.ClientCert), "kubelet-client-certificate")
	add(service.Public(host.EtcdCA, in.Etcd.CA), "etcd-cafile")
	add(service.Private(host.EtcdKey, in.Etcd.Key), "etcd-keyfile")
	add(service.Public(host.EtcdCert, in.Etcd.Cert), "etcd-certfile")
	signing := in.Keys[keyring.ServiceAccount]
	add(service.Private(host.ServiceAccountKey, signing.Active().Secret), "service-account-key-file", "service-account-signing-key-file")
	add(service.Private(verifyingKeysFile, verifyingKeys(signing)), "service-account-key-file")
	// The shared CA signs any name for any worker, so its certificates are no logins.
	add(service.Public(clientCAFile, derived.ClientCA), "client-ca-file")
	add(service.Public(frontProxyCAFile, derived.FrontProxyCA), "requestheader-client-ca-file")
	add(service.Private(frontProxyKey, derived.FrontProxy.Key), "proxy-client-key-file")
	add(service.Public(frontProxyCert, derived.FrontProxy.Cert), "proxy-client-cert-file")
	add(service.Private(authnWebhookFile, authnWebhook.YAML()), "authentication-token-webhook-config-file")
	add(service.Private(authzWebhookFile, authzWebhook), "authorization-webhook-config-file")
	add(service.Private(auditPolicyFile, policy), "audit-policy-file")
	add(service.Private(auditWebhookFile, []byte(c.Options.AuditWebhookConfig)), "audit-webhook-config-file")
	return withExtra(spec, c.Options.APIServerArgs), nil
}

func (c Cluster) apiServerFlags(in APIServer) service.Flags {
	flags := service.Flags{
		"advertise-address":   in.AdvertiseAddress,
		"tls-cipher-suites":   cipherSuites,
		"min-request-timeout": "300",
		"profiling":           "false",
		"v":                   "4",
		// Without this, open watches make every restart take a minute.
		"shutdown-send-retry-after": "true",

		"service-cluster-ip-range": c.Options.ServiceCIDRs.String(),
		"allow-privileged":         strconv.FormatBool(c.Options.AllowPrivileged.Allowed(in.NeedsPrivileged)),
		"enable-admission-plugins": "NodeRestriction",
		"authorization-mode":       strings.Join(c.Options.AuthorizationModes, ","),
		"storage-backend":          "etcd3",
		"etcd-servers":             in.Etcd.ConnectionString,

		"anonymous-auth":                       "false",
		"service-account-issuer":               "https://kubernetes.default.svc",
		"authentication-token-webhook-version": "v1",
		// The server remembers a good token for ten seconds in any case. This
		// cache would add to that, and would remember refusals too.
		"authentication-token-webhook-cache-ttl": "0s",

		"kubelet-preferred-address-types":    KubeletAddressTypes,
		"enable-aggregator-routing":          "true",
		"requestheader-allowed-names":        keys.FrontProxyName,
		"requestheader-username-headers":     "X-Remote-User",
		"requestheader-group-headers":        "X-Remote-Group",
		"requestheader-extra-headers-prefix": "X-Remote-Extra-",

		"audit-log-path":      c.Host.Path(host.APIAuditLog),
		"audit-log-maxage":    "30",
		"audit-log-maxsize":   "100",
		"audit-log-maxbackup": "10",
	}
	maps.Copy(flags, c.serving(c.Host.Ports.APIServer))
	return flags
}

// TrustsSharedCA reports whether the API server was last given the shared CA as its client CA.
func TrustsSharedCA(h *host.Host) bool {
	shared, err := h.ReadFile(host.CACert)
	return err == nil && h.Holds(clientCAFile, shared, 0o644)
}

// PinsAnotherWebhook reports whether the API server was last given only webhook
// certificates other than this one, and so can check no token.
func PinsAnotherWebhook(h *host.Host, cert []byte) bool {
	text, err := h.ReadFile(authnWebhookFile)
	if err != nil {
		return false
	}
	config, err := kubeconfig.Parse(text)
	return err == nil && !bytes.Contains(config.CA, cert)
}
