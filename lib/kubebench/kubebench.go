// Package kubebench finds the kube-bench that an operator supplies or names, and reads its report.
package kubebench

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/juju/errors"
)

const (
	// Program is its name, on PATH and in a release's archive.
	Program = "kube-bench"
	// Checks is the folder beside it that holds the benchmarks.
	Checks = "cfg"

	maxArchive      = 256 << 20
	maxUnpacked     = 1 << 30
	downloadTimeout = 5 * time.Minute
)

var pinnedURL = regexp.MustCompile(`^(https?://[^#\s]+)#sha256=([0-9a-fA-F]{64})$`)

// Download returns the archive at URL#sha256=SUM. The checksum is required, since root runs what it holds.
// proxyFor gives the proxy for a URL, or "".
func Download(ctx context.Context, release string, proxyFor func(string) string) ([]byte, error) {
	parts := pinnedURL.FindStringSubmatch(release)
	if parts == nil {
		return nil, errors.New("cannot use release: give an absolute path on the unit, or a URL that ends in #sha256=<checksum>")
	}
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	archive, err := get(ctx, parts[1], proxyFor)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err // The URL may hold a password.
	}
	if err != nil {
		return nil, errors.Errorf("cannot download release: %v: copy the archive to the unit, and give its path", err)
	}
	if sum := fmt.Sprintf("%x", sha256.Sum256(archive)); !strings.EqualFold(sum, parts[2]) {
		return nil, errors.Errorf("cannot use release: its SHA-256 is %s, which is not the one given", sum)
	}
	return archive, nil
}

func get(ctx context.Context, address string, proxyFor func(string) string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, Proxy: func(r *http.Request) (*url.URL, error) {
		if proxy := proxyFor(r.URL.String()); proxy != "" {
			return url.Parse(proxy)
		}
		return nil, nil
	}}}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, errors.Errorf("the server answered %s", response.Status)
	}
	archive, err := io.ReadAll(io.LimitReader(response.Body, maxArchive+1))
	if len(archive) > maxArchive {
		return nil, errors.Errorf("it is larger than %d MiB", maxArchive>>20)
	}
	return archive, err
}

// Unpack writes the regular files of a release's gzipped tar into dir, and nowhere else.
func Unpack(archive io.Reader, dir string) error {
	err := unpack(archive, dir)
	if _, missing := os.Stat(filepath.Join(dir, Program)); err == nil && missing != nil {
		err = errors.Errorf("it has no %s at its top", Program)
	}
	return errors.Annotatef(err, "cannot unpack release, which must be a .tar.gz of at most %d GiB", maxUnpacked>>30)
}

func unpack(archive io.Reader, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return err
	}
	for entries := tar.NewReader(io.LimitReader(unzipped, maxUnpacked)); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil && header.Typeflag == tar.TypeReg {
			err = writeFile(root, header.Name, entries)
		}
		if err != nil {
			return err
		}
	}
}

func writeFile(root *os.Root, name string, content io.Reader) error {
	if err := root.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o700)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := io.Copy(file, content); err != nil {
		return err
	}
	return file.Close()
}

var totals = regexp.MustCompile(`(?m)^== Summary.{0,64}==\n(?:\d{1,9} checks \w{1,9}\n?){1,9}`)

// Summary returns the last block of totals in a report, or "" if it has none.
func Summary(report []byte) string {
	blocks := totals.FindAll(report, -1)
	if len(blocks) == 0 {
		return ""
	}
	return string(bytes.TrimSpace(blocks[len(blocks)-1]))
}
