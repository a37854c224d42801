package kubebin

import (
	"archive/tar"
	"archive/zip"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/juju/errors"
)

const downloadTimeout = 30 * time.Minute

// release is an archive and its SHA-256. With no checksum of its own, it must
// match the one that its project publishes: in the list at sums, else beside it.
type release struct{ url, checksum, sums string }

// officialReleases returns nothing for a platform without them.
func officialReleases(platform string) []release {
	const etcd = "v3.5.27"
	checksum, ok := map[string]string{
		"linux-amd64": "0aad9a9e4e0817a021e933f9806a2b2960a62f949ad5a3d6436d8886945cb1bc",
		"linux-arm64": "1277309f540c5a0329c428f95455c9f76d24f768c8d28fd2753e891c379053fa",
	}[platform]
	if !ok {
		return nil
	}
	return []release{
		{url: "https://github.com/etcd-io/etcd/releases/download/" + etcd + "/etcd-" + etcd + "-" + platform + ".tar.gz", checksum: checksum},
		{url: "https://dl.k8s.io/v" + Version + "/kubernetes-server-" + platform + ".tar.gz"},
	}
}

func (f finder) installReleases(ctx context.Context, prefix string) error {
	if len(f.releases) == 0 {
		return errors.New("there are none for this platform")
	}
	bin := filepath.Join(prefix, "bin")
	if err := os.MkdirAll(bin, 0o755); err != nil {
		return err
	}
	for _, r := range f.releases {
		if err := r.install(ctx, bin, f.programs); err != nil {
			return errors.Annotatef(err, "cannot install %s", r.url)
		}
	}
	return nil
}

// install unpacks nothing until the whole download has matched its checksum.
func (r release) install(ctx context.Context, bin string, programs []string) error {
	if r.checksum == "" {
		var published strings.Builder
		if err := download(ctx, cmp.Or(r.sums, r.url+".sha256"), &published); err != nil {
			return errors.Annotate(err, "cannot get its checksum")
		}
		for line := range strings.Lines(published.String()) {
			if words := strings.Fields(line); len(words) == 1 || len(words) == 2 && words[1] == path.Base(r.url) {
				r.checksum = words[0]
			}
		}
	}
	archive, err := os.CreateTemp(filepath.Dir(bin), "download")
	if err != nil {
		return err
	}
	defer os.Remove(archive.Name())
	defer archive.Close()
	digest := sha256.New()
	if err := download(ctx, r.url, io.MultiWriter(archive, digest)); err != nil {
		return err
	}
	if got := hex.EncodeToString(digest.Sum(nil)); got != r.checksum {
		return errors.Errorf("its checksum is %s, want %.64s", got, r.checksum)
	}
	if strings.HasSuffix(r.url, ".zip") {
		return unzip(archive.Name(), bin, programs)
	}
	if _, err := archive.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return unpack(archive, bin, programs)
}

func download(ctx context.Context, url string, to io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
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
	_, err = io.Copy(to, response.Body)
	return err
}

// unpack copies programs from a gzipped tar into bin.
func unpack(archive io.Reader, bin string, programs []string) error {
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

// unzip copies programs from the top of a zip file into bin.
func unzip(file, bin string, programs []string) error {
	archive, err := zip.OpenReader(file)
	if err != nil {
		return err
	}
	defer archive.Close()
	for _, name := range programs {
		content, err := archive.Open(name)
		if err != nil {
			return err
		}
		if err := cmp.Or(writeProgram(filepath.Join(bin, name), content), content.Close()); err != nil {
			return err
		}
	}
	return nil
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
