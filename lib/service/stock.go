package service

import (
	"bytes"
	"slices"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/templates"
)

const (
	stockWebhook       = "cdk.master.auth-webhook.service"
	stockWebhookRotate = "/etc/logrotate.d/auth-webhook"
)

// StockWebhook reports whether the stock webhook's unit is installed, and
// whether ReplaceStockWebhook wrote it.
func StockWebhook(h *host.Host) (installed, replaced bool) {
	text, err := h.ReadFile(unitDir + stockWebhook)
	return err == nil, bytes.HasPrefix(text, []byte("# Written by Muster"))
}

// StockWebhookRuns reports false only if systemd says that the unit is down.
func (m *Manager) StockWebhookRuns() bool {
	out, err := m.host.Run("systemctl", "show", "--property=Id,ActiveState", stockWebhook)
	return err != nil || parseUnitStates(string(out))[stockWebhook].running()
}

// ReplaceStockWebhook serves Muster's webhook at the address and with the
// certificate that the stock API server expects. It takes the stock unit's own
// file, so a refresh back to the stock charm undoes it.
func (m *Manager) ReplaceStockWebhook(address string) error {
	if err := InstallMuster(m.host, true); err != nil {
		return err
	}
	command := serveCommand(m.host, Flags{
		"tls-cert": m.host.Path(host.ServerCert),
		"tls-key":  m.host.Path(host.ServerKey),
		"listen":   address,
	})
	if err := WriteFiles(m.host, Public(unitDir+stockWebhook, templates.StockWebhookUnit(command))); err != nil {
		return err
	}
	return m.systemctl([]string{"daemon-reload"}, []string{"enable", stockWebhook}, []string{"restart", stockWebhook})
}

// RemoveStockWebhook stops the stock webhook or its replacement, and deletes its files.
func (m *Manager) RemoveStockWebhook() error {
	if installed, _ := StockWebhook(m.host); installed {
		if err := m.systemctl([]string{"disable", "--now", stockWebhook}); err != nil {
			return err
		}
	}
	if err := WriteFiles(m.host, File{Path: host.StockWebhookDir}, File{Path: stockWebhookRotate}, File{Path: unitDir + stockWebhook}); err != nil {
		return err
	}
	return m.systemctl([]string{"daemon-reload"})
}

// Disown forgets what Muster has installed and started, for a unit that the
// stock charm has run since.
func (m *Manager) Disown() error {
	gone := []File{{Path: installedRelease.Path}}
	for _, name := range Daemons() {
		gone = append(gone, File{Path: stampPath(string(name))})
	}
	return WriteFiles(m.host, gone...)
}

// RunsStockService reports whether a service still runs as the stock charm started it.
func (m *Manager) RunsStockService() bool {
	return slices.ContainsFunc(Daemons(), func(name Name) bool { return m.Running(name) && !m.Configured(name) })
}

// OutsideSnaps returns the first service that has a unit of Muster's own, which
// the stock charm would not know to stop.
func (m *Manager) OutsideSnaps() (Name, bool) {
	daemons := Daemons()
	if i := slices.IndexFunc(daemons, func(name Name) bool { return m.units[tarball{}.unit(name)].loaded }); i >= 0 {
		return daemons[i], true
	}
	return "", false
}
