//go:build realjuju

package realjuju

import (
	"archive/tar"
	"compress/gzip"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/tests/kubebin"
	"github.com/muster-charm/muster/tests/realjuju/charmfile"
)

const (
	charmPath   = "dist/kubernetes-control-plane_amd64.charm"
	tarballPath = "kubernetes-server-linux-amd64.tar.gz"
	// built is where `make test-juju` leaves the peers' program and the released charm.
	built         = source + "/dist/realjuju"
	releasedCharm = built + "/15d5215.charm"
)

var peerCharms = map[string]charmfile.Files{
	"worker": {
		"metadata.yaml": "requires: {kube-control: {interface: kube-control}}",
		"config.yaml":   "options: {schemas: {type: string, default: '[0]', description: Sent as schema_vers}}",
	},
	"easyrsa":    {"metadata.yaml": "provides: {client: {interface: tls-certificates}}"},
	"etcd":       {"metadata.yaml": "provides: {db: {interface: etcd}}"},
	"calico":     {"metadata.yaml": "subordinate: true\nrequires: {cni: {interface: kubernetes-cni, scope: container}}"},
	"containerd": {"metadata.yaml": "subordinate: true\nrequires: {containerd: {interface: container-runtime, scope: container}}"},
}

// stage returns a directory that is laid out as the manual's commands expect,
// with a bundle of Muster and the peer charms.
func stage(t *testing.T) string {
	// The client's snap sees neither /tmp nor hidden directories.
	dir, err := filepath.Abs(filepath.Join(built, t.Name()))
	require.NoError(t, err)
	require.NoError(t, os.RemoveAll(dir))
	t.Cleanup(func() { os.RemoveAll(dir) })
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata")))
	require.NoError(t, os.CopyFS(filepath.Join(dir, "overlays"), os.DirFS(source+"/overlays")))
	require.NoError(t, os.Mkdir(filepath.Join(dir, "dist"), 0o755))
	for _, name := range []string{charmPath, "dist/empty.tar.gz"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(contents(t, filepath.Join(source, name))), 0o644))
	}
	// Pods use the machine's network, so no plugin is ever run.
	plugins, err := kubebin.Tarball(map[string]string{"portmap": kubebin.Wrapper("false")})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "dist/cni-plugins.tar.gz"), plugins, 0o644))

	peer := contents(t, built+"/peer")
	for name, own := range peerCharms {
		files := maps.Clone(own)
		files["metadata.yaml"] += "\nsummary: A peer for tests\ndescription: A peer for tests\nname: " + name
		files["peer"], files["dispatch"] = peer, "#!/bin/sh\nexec ./peer "+name+"\n"
		if name == "etcd" {
			files["etcd"] = contents(t, programs(t)["etcd"])
		}
		require.NoError(t, files.Write(filepath.Join(dir, name+".charm")))
	}
	return dir
}

func contents(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err, "`make test-juju` builds what the suite needs")
	return string(text)
}

func programs(t *testing.T) kubebin.Binaries {
	found, err := kubebin.Find()
	require.NoError(t, err)
	return found
}

// writeLightTarball spares the lab's machines, which can see this one's
// programs, from each fetching and unpacking 400 MB.
func writeLightTarball(t *testing.T, dir string) {
	if lab == "" {
		writeTarball(t, dir)
		return
	}
	tarball, err := programs(t).ServerTarball()
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, tarballPath), tarball, 0o644))
}

// writeTarball packs the real programs in the official layout.
func writeTarball(t *testing.T, dir string) {
	file, err := os.Create(filepath.Join(dir, tarballPath))
	require.NoError(t, err)
	zipped, err := gzip.NewWriterLevel(file, gzip.BestSpeed)
	require.NoError(t, err)
	archive := tar.NewWriter(zipped)
	for _, name := range kubebin.Kubernetes {
		program, err := os.ReadFile(programs(t)[name])
		require.NoError(t, err)
		require.NoError(t, archive.WriteHeader(&tar.Header{Name: "kubernetes/server/bin/" + name, Mode: 0o755, Size: int64(len(program))}))
		_, err = archive.Write(program)
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	require.NoError(t, zipped.Close())
	require.NoError(t, file.Close())
}
