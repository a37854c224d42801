package kubebin

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/juju/errors"
)

const downloadTimeout = 30 * time.Minute

// release is a tarball, and the SHA-256 or SHA-512 that it must have.
type release struct{ url, checksum string }

// officialReleases are by architecture.
var officialReleases = map[string][]release{}

func (f finder) installReleases(ctx context.Context, prefix string) error {
	if len(f.releases) == 0 {
		return errors.Errorf("none is known for %s", runtime.GOARCH)
	}
	bin := filepath.Join(prefix, "bin")
	if err := os.MkdirAll(bin, 0o755); err != nil {
		return err
	}
	for _, r := range f.releases {
		if err := r.install(ctx, bin); err != nil {
			return errors.Annotatef(err, "cannot install %s", r.url)
		}
	}
	return nil
}

// install unpacks nothing until the whole download has matched its checksum.
func (r release) install(ctx context.Context, bin string) error {
	archive, err := os.CreateTemp(filepath.Dir(bin), "download")
	if err != nil {
		return err
	}
	defer os.Remove(archive.Name())
	defer archive.Close()
	if err := r.download(ctx, archive); err != nil {
		return err
	}
	if _, err := archive.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return unpack(archive, bin)
}

func (r release) download(ctx context.Context, to io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.Errorf("the server answered %s", response.Status)
	}
	digest := sha256.New()
	if len(r.checksum) == hex.EncodedLen(sha512.Size) {
		digest = sha512.New()
	}
	if _, err := io.Copy(io.MultiWriter(to, digest), response.Body); err != nil {
		return err
	}
	if got := hex.EncodeToString(digest.Sum(nil)); got != r.checksum {
		return errors.Errorf("its checksum is %s, want %s", got, r.checksum)
	}
	return nil
}

// unpack copies the known programs from a gzipped tar into bin.
func unpack(archive io.Reader, bin string) error {
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return err
	}
	for entries := tar.NewReader(unzipped); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if name := path.Base(header.Name); header.Typeflag == tar.TypeReg && slices.Contains(programs, name) {
			if err := writeProgram(filepath.Join(bin, name), entries); err != nil {
				return err
			}
		}
	}
}

func writeProgram(path string, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o755)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := io.Copy(file, content); err != nil {
		return err
	}
	return file.Close()
}
