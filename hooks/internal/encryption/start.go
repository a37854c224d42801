package encryption

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/encryption"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/state"
)

// maxConfig is the size of the largest configuration that is read, in bytes.
const maxConfig = 1 << 20

// start is what the API server was last started with. The record of it is one
// of the server's files, so the server restarts whenever it would change.
type start struct {
	encryption.Holding
	Path string `json:"path,omitempty"`
	// Composed says that the file is Muster's alone.
	Composed bool `json:"composed,omitempty"`
	// Digest is that of the file. It is empty if another charm or release started the server.
	Digest string `json:"digest,omitempty"`
}

var startRecord = state.Named[start]("encryption.json")

// ForgetStart is for a unit whose API server another charm has configured since.
func ForgetStart(u *reactive.Unit) error { return startRecord.Clear(u.Host) }

// found is set once startRecord can be believed.
var found reactive.Result[struct{}]

// lastStart is read afresh, as a hook can restart the server. It is zero if that has never run.
func lastStart(u *reactive.Unit) (start, error) {
	if _, err := found.Of(u); err != nil {
		return start{}, err
	}
	return startRecord.Get(u.Host), nil
}

// findEncryption makes the record for a server that has run without one.
func (f Feature) findEncryption(u *reactive.Unit) error {
	if startRecord.Get(u.Host).Started() || !u.Host.Exists(host.EtcdCA) {
		found.Set(u, struct{}{})
		return nil
	}
	path, err := f.LastFile(u)
	if err != nil {
		return err
	}
	stock := u.Host.Path(host.EncryptionConfig)
	if path == "" && u.Host.Exists(host.EncryptionConfig) {
		path = stock
	}
	c, err := readConfig(path)
	if err != nil {
		return reactive.Blocked("cannot tell how Secrets are encrypted: %v: restore it, or copy it from another unit", err)
	}
	last := start{Holding: c.Holding(), Path: path, Composed: isComposed(u.Host, path)}
	last.Operators = !c.Plain() || path != "" && path != stock && !last.Composed
	if err := startRecord.Save(u.Host, last); err != nil {
		return err
	}
	found.Set(u, struct{}{})
	return nil
}

func isComposed(h *host.Host, path string) bool {
	return path == h.Path(host.EncryptionKeys) || path == h.Path(host.VaultEncryptionConfig)
}

// readConfig takes a path as the API server does. The empty one gives no encryption.
func readConfig(path string) (c encryption.Config, err error) {
	if path == "" {
		return c, nil
	}
	defer func() { err = errors.Annotatef(err, "cannot read %s", path) }()
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) || !filepath.IsAbs(path):
		return c, fs.ErrNotExist
	case err != nil:
		return c, err
	case !info.Mode().IsRegular() || info.Size() > maxConfig:
		return c, errors.Errorf("it is not a plain file of at most %d MiB", maxConfig>>20)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return c, err
	}
	return encryption.Parse(text)
}
