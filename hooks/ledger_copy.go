package hooks

import (
	"crypto/sha256"
	"encoding/json"
	"io/fs"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
)

const ledgerCopyFile = host.StateDir + "/ledger.json"

// ledgerCopy is the last committed ledger that this unit served. It outlives a
// restore of Juju's data, and is all that a backup needs.
type ledgerCopy struct {
	identity.Memory
	Key    []byte `json:"key"`
	Sealed string `json:"sealed"`
	// File is the digest of the token file that showed this ledger and nothing
	// else. A file that still has it need not be searched for edits.
	File []byte `json:"file,omitempty"`
}

func fileDigest(content []byte) []byte {
	sum := sha256.Sum256(content)
	return sum[:]
}

// errCopyDamaged is harmless while Juju has the ledger, from which the copy is written again.
const errCopyDamaged = errors.ConstError(ledgerCopyFile + " is damaged")

// loadLedgerCopy returns the zero copy on a unit that has never served a ledger.
func loadLedgerCopy(u *reactive.Unit) (ledgerCopy, error) {
	data, err := u.Host.ReadFile(ledgerCopyFile)
	if errors.Is(err, fs.ErrNotExist) {
		return ledgerCopy{}, nil
	} else if err != nil {
		return ledgerCopy{}, errors.Annotate(err, "cannot read this unit's copy of the ledger")
	}
	var c ledgerCopy
	if json.Unmarshal(data, &c) != nil || c.Sealed == "" {
		return ledgerCopy{}, errCopyDamaged
	}
	return c, nil
}

func (c ledgerCopy) save(u *reactive.Unit) error {
	data, err := json.Marshal(c)
	if err != nil {
		return errors.Annotate(err, "cannot encode this unit's copy of the ledger")
	}
	_, err = u.Host.WriteFile(ledgerCopyFile, data, 0o600)
	return err
}
