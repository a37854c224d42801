package service

import (
	"cmp"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/templates"
)

const fetchKeyService = "muster-fetch-key.service"

// FetchKeyAtBoot has systemd get the API server its key from Vault, so that a
// reboot needs no Juju. Until then the API server exits, and is started again.
func FetchKeyAtBoot(h *host.Host) error {
	command := append([]string{h.Path(host.Binary), "fetch-key"}, Spec{Flags: Flags{
		"access-file": h.Path(host.VaultAccess), "outline-file": h.Path(host.EncryptionOutline), "output": h.Path(host.VaultEncryptionConfig),
	}}.Args()...)
	s := setup{name: fetchKeyService, files: []File{Public(unitDir+fetchKeyService, templates.FetchKeyUnit(command))}}
	if s.current(h) {
		return nil
	}
	return s.apply(h, func() error { return (&Manager{host: h}).systemctl([]string{"enable", fetchKeyService}) })
}

// FetchNoKeyAtBoot undoes FetchKeyAtBoot.
func FetchNoKeyAtBoot(h *host.Host) error {
	if !h.Exists(unitDir + fetchKeyService) {
		return nil
	}
	return cmp.Or(h.RemoveEach(stampPath(fetchKeyService)), OtherUnit(fetchKeyService).Remove(&Manager{host: h}))
}
