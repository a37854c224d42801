package cli

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/encryption"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/keyring"
)

// maxBackup is twice the most that Juju lets a ledger be, in bytes.
const maxBackup = 32 << 20

var etcdKeysCommand = command{
	name: "etcd-keys", synopsis: "< ledger.json",
	summary: "Print the keys that read the Secrets in a backup of etcd",
	details: "It reads a copy of ledger.json on standard input, and prints a file for kube-apiserver's\n" +
		"--encryption-provider-config. Guard that as you do the copy.",
	prepare: func(*flag.FlagSet) action { return etcdKeys },
}

func etcdKeys(_ context.Context, s streams, args []string) error {
	if len(args) > 0 {
		return usageError("give ledger.json on standard input")
	}
	var backup struct {
		Key    []byte       `json:"key"`
		Sealed string       `json:"sealed"`
		Keys   keyring.Ring `json:"keys"`
	}
	// The decoder's own error could quote a key.
	if json.NewDecoder(io.LimitReader(s.in, maxBackup)).Decode(&backup) != nil || backup.Sealed == "" {
		return errors.Errorf("cannot read the input: give a whole copy of ledger.json, which is at most %d MiB", maxBackup>>20)
	}
	l, err := identity.Open(backup.Sealed, backup.Key)
	if err != nil {
		return errors.Annotate(err, "cannot open the ledger")
	}
	config, err := encryption.OfKeyring(l.Keyring(backup.Key).Merge(backup.Keys)[keyring.Encryption])
	if err != nil {
		return err
	}
	for _, key := range l.Encryption.Needs() {
		if !slices.Contains(config.Holding().Reads, key) {
			fmt.Fprintf(s.err, "Secrets may also be stored under %s, which the ledger does not hold: add it to the file\n", key.Title())
		}
	}
	_, err = s.out.Write(config.Text)
	return err
}
