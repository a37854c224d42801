package kubebin

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func dirWith(t *testing.T, script string, names ...string) string {
	dir := t.TempDir()
	for _, name := range names {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o755))
	}
	return dir
}

// bareFinder has an empty PATH and cache, and knows no release.
func bareFinder(t *testing.T) (f finder, cachedBin string) {
	cache := t.TempDir()
	return finder{suite: kubernetesSuite, cacheDir: func() (string, error) { return cache, nil }, progress: io.Discard}, filepath.Join(cache, "muster/kube/bin")
}

// serveReleases serves etcd with a pinned checksum and Kubernetes with a published one.
func serveReleases(t *testing.T, alter func(files map[string][]byte)) ([]release, *atomic.Int32) {
	etcd, err := Tarball(map[string]string{"etcd-v3/etcd": "#!/bin/sh\n", "etcd-v3/etcdctl": "#!/bin/sh\n", "etcd-v3/README.md": ""})
	require.NoError(t, err)
	server, err := Binaries{}.ServerTarball()
	require.NoError(t, err)
	files := map[string][]byte{"/etcd": etcd, "/server": server, "/server.sha256": fmt.Appendf(nil, "%x\n", sha256.Sum256(server))}
	alter(files)
	var requests atomic.Int32
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if content, ok := files[r.URL.Path]; ok {
			_, _ = w.Write(content)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(s.Close)
	return []release{{url: s.URL + "/etcd", checksum: fmt.Sprintf("%x", sha256.Sum256(etcd))}, {url: s.URL + "/server"}}, &requests
}

func TestExplicitDirectoryComesBeforePath(t *testing.T) {
	f, _ := bareFinder(t)
	f.path = []string{dirWith(t, "", programs...)}
	bins, err := f.find(t.Context())
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(f.path[0], "kubelet"), bins["kubelet"])

	f.explicit = dirWith(t, "", Kubernetes...)
	bins, err = f.find(t.Context())
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(f.explicit, "kubelet"), bins["kubelet"])
	assert.Equal(t, filepath.Join(f.path[0], "etcd"), bins["etcd"])

	f.path = nil
	_, err = f.find(t.Context())
	assert.ErrorContains(t, err, "KUBE_BIN="+f.explicit+" or PATH: program etcd not found")
}

func TestMicromambaComesBeforeTheReleases(t *testing.T) {
	f, cachedBin := bareFinder(t)
	var requests *atomic.Int32
	f.releases, requests = serveReleases(t, func(map[string][]byte) {})
	f.path = []string{dirWith(t, `mkdir -p "$5" && cp -r `+dirWith(t, "", programs...)+` "$5/bin" && echo "$@" >"$5/bin/args"`, "micromamba")}

	bins, err := f.find(t.Context())
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(cachedBin, "etcd"), bins["etcd"])
	args, err := os.ReadFile(filepath.Join(cachedBin, "args"))
	require.NoError(t, err)
	assert.Contains(t, string(args), "--override-channels --channel conda-forge kubernetes-server="+Version)
	assert.Zero(t, requests.Load())
}

func TestReleasesAreDownloadedOnceForAllCallers(t *testing.T) {
	f, cachedBin := bareFinder(t)
	var requests *atomic.Int32
	f.releases, requests = serveReleases(t, func(map[string][]byte) {})
	f.path = []string{dirWith(t, "exit 1", "micromamba")}

	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			bins, err := f.find(t.Context())
			assert.NoError(t, err)
			assert.Equal(t, filepath.Join(cachedBin, "kube-apiserver"), bins["kube-apiserver"])
		})
	}
	callers.Wait()
	assert.EqualValues(t, 3, requests.Load())
	assert.NoFileExists(t, filepath.Join(cachedBin, "README.md"))
}

func TestAChecksumIsPickedFromAList(t *testing.T) {
	f, _ := bareFinder(t)
	f.releases, _ = serveReleases(t, func(files map[string][]byte) {
		files["/sums"] = fmt.Appendf(nil, "%x  server\n%x  etcd\n", sha256.Sum256(files["/server"]), sha256.Sum256(files["/etcd"]))
		delete(files, "/server.sha256")
	})
	f.releases[1].sums = strings.TrimSuffix(f.releases[1].url, "server") + "sums"
	_, err := f.find(t.Context())
	assert.NoError(t, err)
}

func TestAReleaseMayBeAZipFile(t *testing.T) {
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	require.NoError(t, archive.AddFS(os.DirFS(dirWith(t, "", "etcd"))))
	require.NoError(t, archive.Close())
	f, cachedBin := bareFinder(t)
	served, _ := serveReleases(t, func(files map[string][]byte) { files["/etcd.zip"] = content.Bytes() })
	f.programs, f.releases = []string{"etcd"}, []release{{url: served[0].url + ".zip", checksum: fmt.Sprintf("%x", sha256.Sum256(content.Bytes()))}}
	bins, err := f.find(t.Context())
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(cachedBin, "etcd"), bins["etcd"])
}

func TestPromtoolRuns(t *testing.T) {
	bins, err := Prometheus()
	require.NoError(t, err)
	out, err := exec.Command(bins["promtool"], "--version").CombinedOutput()
	require.NoError(t, err)
	assert.Contains(t, string(out), "promtool, version")
}

func TestFailedInstallLeavesNothingAndSaysWhatToDo(t *testing.T) {
	for cause, alter := range map[string]func(map[string][]byte){
		"/etcd: its checksum is":                     func(files map[string][]byte) { files["/etcd"] = files["/server"] },
		"/server: its checksum is":                   func(files map[string][]byte) { files["/server"] = files["/etcd"] },
		"/server: the server answered 404":           func(files map[string][]byte) { delete(files, "/server") },
		"get its checksum: the server answered 404 ": func(files map[string][]byte) { delete(files, "/server.sha256") },
	} {
		f, cachedBin := bareFinder(t)
		f.releases, _ = serveReleases(t, alter)
		_, err := f.find(t.Context())
		assert.ErrorContains(t, err, cause)
		assert.ErrorContains(t, err, "program micromamba not found")
		assert.ErrorContains(t, err, "Install micromamba, or put etcd, etcdctl, kube-apiserver")
		assert.NoDirExists(t, filepath.Dir(cachedBin))
		assert.NoDirExists(t, filepath.Dir(cachedBin)+".partial")
	}
}

func TestServerTarballRunsTheRealPrograms(t *testing.T) {
	bins, err := Find()
	require.NoError(t, err)
	tarball, err := bins.ServerTarball()
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, unpack(bytes.NewReader(tarball), dir, programs))
	out, err := exec.Command(filepath.Join(dir, "kube-apiserver"), "--version").Output()
	require.NoError(t, err)
	assert.Regexp(t, `^Kubernetes v1\.\d+`, string(out))
}
