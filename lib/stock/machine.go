package stock

import (
	"bytes"
	"net/url"
	"slices"
	"strings"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/kubeconfig"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/tokenfile"
)

const (
	// AddonsKubeconfig is the copy of the admin token that cdk-addons uses.
	AddonsKubeconfig = "/root/snap/cdk-addons/common/kubeconfig"

	webhookConfig  = host.StockWebhookDir + "/auth-webhook-conf.yaml"
	apiServerArgs  = "/var/snap/kube-apiserver/current/args"
	defaultAddress = "127.0.0.1:5000"
)

// HasServed reports whether the machine has the files of a control plane that
// got as far as starting its API server.
func HasServed(h *host.Host) bool {
	hasLogins := h.Exists(host.AdminKubeconfig) || h.Exists(host.TokenFile)
	return hasLogins && (h.Exists(host.StockWebhookDir) || h.Exists(host.ServiceAccountKey)) || apiServerReads(h, webhookConfig)
}

// apiServerReads reports whether the snap's arguments name a file.
func apiServerReads(h *host.Host, path string) bool {
	args, _ := h.ReadFile(apiServerArgs) // No arguments name none.
	return bytes.Contains(args, []byte(path))
}

// MusterHasServed reports whether the machine has a token of Muster's, which
// tells a unit that lost its state from one that the stock charm ran.
func MusterHasServed(h *host.Host) bool {
	file, _ := tokenfile.Read(h.Path(host.TokenFile)) // No file has no rows.
	return h.Exists(host.GuardFile) || AdminToken(h).IsMuster() ||
		slices.ContainsFunc(file.Rows, func(row tokenfile.Row) bool { return row.Token.IsMuster() })
}

// UsesSecrets reports whether the machine's stock charm is from 1.19 or later,
// and so keeps tokens in Secrets.
func UsesSecrets(h *host.Host) bool {
	return h.Exists(host.StockWebhookDir) || strings.Contains(AdminToken(h).Reveal(), "::")
}

// AdminToken returns the token in /root/.kube/config, or "" if there is none.
// Up to 1.18 that file holds a password instead.
func AdminToken(h *host.Host) token.Value { return readKubeconfig(h, host.AdminKubeconfig).Token }

// WebhookAddress returns where the stock API server sends its token reviews.
// Releases before 1.29 use the unit's ingress address.
func WebhookAddress(h *host.Host) string {
	if server, err := url.Parse(readKubeconfig(h, webhookConfig).Server); err == nil && server.Port() != "" {
		return server.Host
	}
	return defaultAddress
}

// LostEncryptionKey reports whether the API server was told to decrypt Secrets
// with a file that is now missing. It could not be started again.
func LostEncryptionKey(h *host.Host) bool {
	return apiServerReads(h, host.EncryptionConfig) && !h.Exists(host.EncryptionConfig)
}

// readKubeconfig returns the zero Config for a file that is missing or damaged.
func readKubeconfig(h *host.Host, path string) kubeconfig.Config {
	text, _ := h.ReadFile(path)
	config, _ := kubeconfig.Parse(text)
	return config
}
