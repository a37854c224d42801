package cli

import (
	"context"
	"encoding/json"
	"flag"
	"io/fs"
	"os"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/encryption"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/vault"
)

var fetchKeyCommand = command{
	name: "fetch-key", synopsis: "[FLAGS]",
	summary: "Write the API server's encryption configuration, with the key from Vault",
	details: `A unit that is related to vault runs this at boot. It does nothing if there is no
outline, and writes nothing if Vault gives another key than the outline names.`,
	prepare: func(flags *flag.FlagSet) action {
		access := flags.String("access-file", host.VaultAccess, "the charm's `FILE` of Vault's addresses and the unit's logins")
		outline := flags.String("outline-file", host.EncryptionOutline, "the configuration `FILE`, less the key")
		output := flags.String("output", host.VaultEncryptionConfig, "the `FILE` to write")
		return func(ctx context.Context, _ streams, args []string) error {
			if len(args) > 0 {
				return usageError("it takes only flags")
			}
			return fetchKey(ctx, *access, *outline, *output)
		}
	},
}

func fetchKey(ctx context.Context, accessFile, outlineFile, output string) error {
	if _, err := os.Stat(outlineFile); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	text, err := os.ReadFile(accessFile)
	if err != nil {
		return err
	}
	var access vault.Access
	if json.Unmarshal(text, &access) != nil {
		return errors.Errorf("%s is damaged: juju run vault/leader refresh-secrets", accessFile)
	}
	session, err := access.LogIn(ctx)
	if err != nil {
		return err
	}
	key, err := session.Key(ctx)
	if err != nil {
		return err
	}
	// The outline is read last, as a hook may have changed it while Vault was slow.
	if text, err = os.ReadFile(outlineFile); err != nil {
		return err
	}
	if text, err = encryption.Complete(text, key); err != nil {
		return err
	}
	return host.WriteAtomic(output, text, 0o600)
}
