// Package resource reads the gzipped tarballs that are attached to the charm.
package resource

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path"
	"path/filepath"

	"github.com/juju/errors"
)

// ErrCorrupt marks a fault in a tarball, which only attaching another cures.
const ErrCorrupt = errors.ConstError("corrupt resource")

// Corruptf returns an error that matches ErrCorrupt.
func Corruptf(format string, args ...any) error {
	return errors.WithType(errors.Errorf(format, args...), ErrCorrupt)
}

// Empty returns a tarball without entries. It stands for no resource where Juju
// insists on one, since Juju 4 refuses a file of no bytes.
func Empty() []byte {
	// Writing to memory cannot fail.
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	_ = tar.NewWriter(zipped).Close()
	_ = zipped.Close()
	return archive.Bytes()
}

// Digest returns the SHA-256 of a file in hexadecimal, or "" for one that stands
// for no resource: a tarball without entries, or a file of no bytes.
func Digest(archive string) (string, error) {
	file, err := os.Open(archive)
	if err != nil {
		return "", errors.Annotate(err, "cannot open the resource")
	}
	defer file.Close()
	digest := sha256.New()
	size, err := io.Copy(digest, file)
	if err != nil || size == 0 {
		return "", errors.Annotate(err, "cannot read the resource")
	}
	if hasNoEntries(io.NewSectionReader(file, 0, size)) {
		return "", nil
	}
	return hex.EncodeToString(digest.Sum(nil)), nil
}

// hasNoEntries is false for a damaged tarball, so that Walk gets to report it.
func hasNoEntries(archive io.Reader) bool {
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return false
	}
	if _, err := tar.NewReader(unzipped).Next(); !errors.Is(err, io.EOF) {
		return false
	}
	_, err = io.Copy(io.Discard, unzipped)
	return err == nil
}

// Walk streams each regular file of a tarball to visit, under a clean relative
// name. It reads to the end, so it succeeds only if the checksum holds.
func Walk(archive string, visit func(name string, content io.Reader) error) error {
	file, err := os.Open(archive)
	if err != nil {
		return errors.Annotate(err, "cannot open the resource")
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return Corruptf("it is not a gzip file")
	}
	entries := tar.NewReader(unzipped)
	for {
		header, err := entries.Next()
		switch {
		case errors.Is(err, io.EOF):
			_, err := io.Copy(io.Discard, unzipped)
			return damaged(err)
		case err != nil:
			return damaged(err)
		case !filepath.IsLocal(header.Name):
			return Corruptf("its entry %q leads out of the archive", header.Name)
		case header.Typeflag != tar.TypeReg:
			continue
		}
		content := &watchedReader{Reader: entries}
		if err := visit(path.Clean(header.Name), content); content.err != nil {
			return damaged(content.err)
		} else if err != nil {
			return err
		}
	}
}

func damaged(err error) error {
	if err == nil {
		return nil
	}
	return Corruptf("it is cut short or damaged (%v)", err)
}

// watchedReader tells a failure to read the archive from a failure to write
// what was read.
type watchedReader struct {
	io.Reader
	err error
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		r.err = err
	}
	return n, err
}
