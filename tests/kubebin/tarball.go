package kubebin

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"maps"
	"slices"
	"strings"

	"github.com/juju/errors"
)

// ServerTarball returns a `kubernetes` resource in the official layout. Each
// program in it is a script that becomes the real one, which spares every test
// from packing and unpacking half a gigabyte.
func (b Binaries) ServerTarball() ([]byte, error) {
	files := map[string]string{}
	for _, name := range Kubernetes {
		files["kubernetes/server/bin/"+name] = Wrapper(b[name])
	}
	return Tarball(files)
}

// Wrapper returns a shell script that becomes command, with the script's own
// arguments appended.
func Wrapper(command ...string) string {
	script := "#!/bin/sh\nexec"
	for _, word := range command {
		script += " '" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return script + ` "$@"` + "\n"
}

// Tarball returns a gzipped tar of executable files, given their content by path.
func Tarball(files map[string]string) ([]byte, error) {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(files[name]))}); err != nil {
			return nil, errors.Annotatef(err, "cannot archive %s", name)
		}
		if _, err := archive.Write([]byte(files[name])); err != nil {
			return nil, errors.Annotatef(err, "cannot archive %s", name)
		}
	}
	if err := archive.Close(); err != nil {
		return nil, errors.Annotate(err, "cannot finish the archive")
	}
	err := zipped.Close()
	return out.Bytes(), errors.Annotate(err, "cannot compress the archive")
}
