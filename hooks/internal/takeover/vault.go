package takeover

import (
	"bytes"

	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/stock"
	"github.com/muster-charm/muster/lib/vault"
)

// VaultLogin is the login for which the stock charm spent the token on the relation.
func VaultLogin(u *reactive.Unit) vault.Login { return stock.VaultLogin(vaultlockerConfig(u)) }

// KeepVaultlockerWorking gives the stock charm's volume a server and a login
// that work, so that it still opens at boot after either has changed.
func KeepVaultlockerWorking(u *reactive.Unit, url string, login vault.Login) (err error) {
	old := vaultlockerConfig(u)
	if next := stock.WithVaultLogin(old, url, login); !bytes.Equal(next, old) {
		_, err = u.Host.WriteFile(stock.VaultlockerConfig(u.Env.Application()), next, 0o600)
	}
	return err
}

func vaultlockerConfig(u *reactive.Unit) []byte {
	text, _ := u.Host.ReadFile(stock.VaultlockerConfig(u.Env.Application())) // Most units have none.
	return text
}
