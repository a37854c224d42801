package stock

import (
	"bytes"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/service"
	"github.com/muster-charm/muster/templates"
)

// WebhookUnit runs the stock charm's token webhook.
const WebhookUnit service.OtherUnit = "cdk.master.auth-webhook.service"

// Webhook reports whether WebhookUnit is installed, and whether ReplaceWebhook wrote it.
func Webhook(h *host.Host) (installed, replaced bool) {
	text, installed := WebhookUnit.Text(h)
	return installed, bytes.HasPrefix(text, []byte("# Written by Muster"))
}

// ReplaceWebhook serves Muster's webhook at the address and with the
// certificate that the stock API server expects. It takes the stock unit's own
// file, so a refresh back to the stock charm undoes it.
func ReplaceWebhook(h *host.Host, m *service.Manager) error {
	if err := service.InstallMuster(h, true); err != nil {
		return err
	}
	command := service.ServeCommand(h, service.Flags{
		"tls-cert": h.Path(host.ServerCert),
		"tls-key":  h.Path(host.ServerKey),
		"listen":   WebhookAddress(h),
	})
	return WebhookUnit.Replace(m, templates.StockWebhookUnit(command))
}

// RemoveWebhook stops the stock webhook or its replacement, and deletes its files.
func RemoveWebhook(m *service.Manager) error {
	return WebhookUnit.Remove(m, host.StockWebhookDir, "/etc/logrotate.d/auth-webhook")
}
