package templates

import (
	"bytes"
	"embed"
	"strings"
	"text/template"
)

//go:embed units
var unitFiles embed.FS

// KubernetesUnit returns the systemd unit that runs a Kubernetes service.
func KubernetesUnit(name string, command []string) []byte {
	return renderUnit("kubernetes.service", struct{ Name, Command string }{name, commandLine(command)})
}

// CommandDropIn returns the drop-in that outranks any other command for a unit.
func CommandDropIn(command []string) []byte { return renderUnit("command.conf", commandLine(command)) }

// RenewalUnit returns the systemd unit that renews a joined node's tokens once.
func RenewalUnit(command []string) []byte {
	return renderUnit("muster-renew.service", commandLine(command))
}

// RenewalTimer returns the systemd unit that starts RenewalUnit.
func RenewalTimer() []byte { return renderUnit("muster-renew.timer", nil) }

// SnapDropIn returns the drop-in that keeps a snap's daemon restarting.
func SnapDropIn() []byte { return renderUnit("always-restart.conf", nil) }

// EnvironmentDropIn returns the drop-in that gives a unit the variables in a file.
func EnvironmentDropIn(path string) []byte {
	return renderUnit("environment.conf", strings.ReplaceAll(path, "%", "%%"))
}

// WebhookUnit returns the systemd unit that runs the token webhook.
func WebhookUnit(command []string) []byte {
	return renderUnit("muster-webhook.service", commandLine(command))
}

// StockWebhookUnit returns the systemd unit that stands in for the stock charm's webhook.
func StockWebhookUnit(command []string) []byte {
	return renderUnit("stock-webhook.service", commandLine(command))
}

// FetchKeyUnit returns the systemd unit that gets the API server's key from Vault.
func FetchKeyUnit(command []string) []byte {
	return renderUnit("muster-fetch-key.service", commandLine(command))
}

// WebhookSocket returns the systemd unit that holds the webhook's port.
func WebhookSocket(address string) []byte { return renderUnit("muster-webhook.socket", address) }

// renderUnit panics on a fault in an embedded template, which no input can cause.
func renderUnit(name string, data any) []byte {
	var out bytes.Buffer
	if err := template.Must(template.ParseFS(unitFiles, "units/"+name)).Execute(&out, data); err != nil {
		panic(err)
	}
	return out.Bytes()
}

// systemdEscapes undoes everything that systemd would make of a quoted word:
// C escapes, specifiers and variables.
var systemdEscapes = strings.NewReplacer(
	`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "\t", `\t`, "%", "%%", "$", "$$")

// commandLine returns an ExecStart value, one word to a line, from which
// systemd gets exactly these words.
func commandLine(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = `"` + systemdEscapes.Replace(word) + `"`
	}
	return strings.Join(quoted, " \\\n  ")
}
