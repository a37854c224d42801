package packer

import (
	"os"
	"path/filepath"

	"github.com/juju/charm/v12"
)

const hookScript = "#!/bin/sh\nJUJU_DISPATCH_PATH=\"hooks/${0##*/}\" exec \"${0%/*}/../" + BinaryPath + "\"\n"

// unpack expands a charm into dir, with a script in place of each link in
// hooks/. Charmcraft follows links, and would pack the binary once for each.
func unpack(archive []byte, dir string) error {
	ch, err := charm.ReadCharmArchiveBytes(archive)
	if err != nil {
		return err
	}
	if err := ch.ExpandTo(dir); err != nil {
		return err
	}
	for hook := range ch.Meta().Hooks() {
		path := filepath.Join(dir, "hooks", hook)
		if err := os.Remove(path); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(hookScript), 0o755); err != nil {
			return err
		}
	}
	// Charmcraft writes its own, for the one base that it builds for.
	return os.Remove(filepath.Join(dir, "manifest.yaml"))
}
