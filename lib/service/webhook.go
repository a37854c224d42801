package service

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/webhook"
	"github.com/muster-charm/muster/templates"
)

const (
	webhookService = "muster-webhook.service"
	webhookSocket  = "muster-webhook.socket"
)

// InstallMuster puts a copy of the running binary on PATH. Reading both files
// is slow, so without thorough a program of the right size is taken to be the same.
func InstallMuster(h *host.Host, thorough bool) error {
	running, err := os.Stat(h.Executable)
	if err != nil {
		return errors.Annotate(err, "cannot install muster")
	}
	if copied, err := os.Stat(h.Path(host.Binary)); err == nil && !thorough && copied.Size() == running.Size() && copied.Mode() == 0o755 {
		return nil
	}
	return errors.Annotate(h.CopyFile(host.Binary, h.Executable, 0o755), "cannot install muster")
}

// EnsureWebhook leaves the token webhook running from the installed binary.
// Only its service restarts for a new binary or key. The socket stays open
// meanwhile, so requests wait instead of failing.
func (m *Manager) EnsureWebhook(moreCertificates ...string) error {
	h := m.host
	address := host.LocalAddress(h.Ports.Webhook)

	// The copy is only ever written with new content, so its time identifies it.
	binary, err := os.Stat(h.Path(host.Binary))
	if err != nil {
		return errors.Annotate(err, "cannot start the webhook")
	}
	certificates := host.Certificates()
	for i, file := range certificates {
		certificates[i] = h.Path(file)
	}
	command := ServeCommand(h, Flags{
		"expiry-files":   strings.Join(append(certificates, moreCertificates...), ":"),
		"changes-file":   h.Path(host.ChangesFile),
		"keys-file":      h.Path(host.KeysFile),
		"usage-file":     h.Path(host.UsageFile),
		"pools-file":     h.Path(host.PoolsFile),
		"joined-dir":     h.Path(host.JoinedDir),
		"kubeconfig":     h.Path(host.AdminKubeconfig),
		"tls-cert":       h.Path(host.WebhookCert),
		"tls-key":        h.Path(host.WebhookKey),
		"listen":         address,
		"metrics-listen": host.LocalAddress(h.Ports.Metrics),
	})
	daemon := setup{
		name:  webhookService,
		facts: []string{fmt.Sprint(binary.Size(), binary.ModTime().UnixNano())},
		files: []File{
			Public(unitDir+webhookSocket, templates.WebhookSocket(address)),
			Public(unitDir+webhookService, templates.WebhookUnit(command)),
		},
		reads: []string{host.WebhookCert},
	}

	listening := m.units[webhookSocket].running()
	if listening && daemon.current(h) {
		return m.keepRunning(webhookService)
	}
	commands := [][]string{{"daemon-reload"}, {"enable", webhookSocket, webhookService}}
	if !listening {
		// systemd refuses to open a socket whose service is running.
		commands = append(commands, []string{"stop", webhookService}, []string{"start", webhookSocket})
	}
	return daemon.apply(h, func() error {
		return m.systemctl(append(commands, []string{"restart", webhookService})...)
	})
}

// SetForwardURL says where the webhook sends the tokens that it does not know, if anywhere.
func SetForwardURL(h *host.Host, url string) error {
	return WriteFiles(h, Private(host.ForwardFile, []byte(url)))
}

// ServeCommand returns a webhook's command: the given flags, and those that say which tokens work.
func ServeCommand(h *host.Host, flags Flags) []string {
	flags["token-file"] = h.Path(host.TokenFile)
	flags["guard-file"] = h.Path(host.GuardFile)
	flags["forward-file"] = h.Path(host.ForwardFile)
	flags["stock-kubeconfig"] = h.Path(host.StockKubeconfig)
	revoked := []string{"--revoked-file=" + h.Path(webhook.RevokedInMemory), "--revoked-file=" + h.Path(webhook.RevokedOnDisk)}
	return slices.Concat([]string{h.Path(host.Binary), "serve"}, Spec{Flags: flags}.Args(), revoked)
}
