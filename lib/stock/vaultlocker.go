package stock

import (
	"regexp"

	"github.com/muster-charm/muster/lib/vault"
)

// VaultlockerConfig returns the file with which vaultlocker opens, at boot, the
// volume that holds the encryption configuration.
func VaultlockerConfig(application string) string {
	return "/var/lib/charm/" + application + "/vaultlocker.conf"
}

var vaultlockerSetting = regexp.MustCompile(`(?m)^(url|approle|secret_id)[ \t]*[=:][ \t]*(\S*)`)

// VaultLogin returns the login in that file, or the zero Login.
func VaultLogin(config []byte) vault.Login {
	settings := map[string]string{}
	for _, match := range vaultlockerSetting.FindAllSubmatch(config, -1) {
		settings[string(match[1])] = string(match[2])
	}
	if settings["approle"] == "" || settings["secret_id"] == "" {
		return vault.Login{}
	}
	return vault.Login{RoleID: settings["approle"], SecretID: settings["secret_id"]}
}

// WithVaultLogin returns that file with another server and login, and all else as it was.
func WithVaultLogin(config []byte, url string, l vault.Login) []byte {
	settings := map[string]string{"url": url, "approle": l.RoleID, "secret_id": l.SecretID}
	return vaultlockerSetting.ReplaceAllFunc(config, func(line []byte) []byte {
		match := vaultlockerSetting.FindSubmatch(line)
		return []byte(string(line[:len(line)-len(match[2])]) + settings[string(match[1])])
	})
}
