// Package charmfile writes the small charms that a real controller is given.
package charmfile

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime"
	"slices"
)

// Files holds a charm's files by name. All are executable.
type Files map[string]string

// Write packs the files, and a manifest for this architecture.
func (f Files) Write(path string) error {
	files := maps.Clone(f)
	files["manifest.yaml"] = fmt.Sprintf("bases: [{name: ubuntu, channel: '24.04', architectures: [%s]}]\n", runtime.GOARCH)
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &zip.FileHeader{Name: name}
		header.SetMode(0o755)
		file, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		if _, err := io.WriteString(file, files[name]); err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return os.WriteFile(path, out.Bytes(), 0o644)
}
