package service_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/resource"
	"github.com/muster-charm/muster/lib/service"
	"github.com/muster-charm/muster/tests/kubebin"
)

const serverBin = "kubernetes/server/bin/"

// serverFiles returns the files of a server tarball, with some replaced. An
// empty replacement leaves its file out.
func serverFiles(changes map[string]string) map[string]string {
	files := map[string]string{"kubernetes/LICENSES": "text", serverBin + "kube-proxy.tar": "an image"}
	for _, name := range service.Programs() {
		files[serverBin+string(name)] = "#!/bin/sh\n# " + string(name) + "\necho Kubernetes v1.34.3\n"
	}
	maps.Copy(files, changes)
	maps.DeleteFunc(files, func(_, content string) bool { return content == "" })
	return files
}

func pack(t *testing.T, files map[string]string) []byte {
	t.Helper()
	archive, err := kubebin.Tarball(files)
	require.NoError(t, err)
	return archive
}

func attach(t *testing.T, archive []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "resource.tar.gz")
	require.NoError(t, os.WriteFile(path, archive, 0o600))
	return path
}

func unpack(t *testing.T, h *host.Host, changes map[string]string) service.Release {
	t.Helper()
	release, err := service.Unpack(h, attach(t, pack(t, serverFiles(changes))))
	require.NoError(t, err)
	return release
}

func TestUnpackTakesOnlyThePrograms(t *testing.T) {
	h := newMachine(t).Host
	release := unpack(t, h, nil)
	assert.Equal(t, "1.34.3", release.Version)
	assert.Equal(t, "1.34", release.Minor())
	assert.True(t, release.Contents().Intact(h))
	assert.Len(t, h.Glob("/opt/muster/bin/*/*"), len(service.Programs()))
}

func TestOnlyNumberedReleasesAreMinorsApart(t *testing.T) {
	release := service.Release{Version: "1.34.3"}
	for channel, want := range map[string]int{
		"1.32/stable": 2, "1.33/stable": 1, "1.34/edge": 0, "1.35/stable": -1, "1.36/stable": -2,
		"latest/stable": 0, "stable": 0, "": 0,
	} {
		assert.Equal(t, want, release.MinorsAhead(service.Release{Channel: channel}), channel)
	}
}

func TestCorruptTarballSaysWhyAndLeavesNothing(t *testing.T) {
	good := pack(t, serverFiles(nil))
	badChecksum := slices.Clone(good)
	badChecksum[len(good)-6] ^= 1
	for want, archive := range map[string][]byte{
		"it is not a gzip file":                       []byte("<html>404 Not Found</html>"),
		"it is cut short or damaged (unexpected EOF)": good[:len(good)/2],
		"invalid checksum":                            badChecksum,
		"it has no kubernetes/server/bin/kubelet":     pack(t, serverFiles(map[string]string{serverBin + "kubelet": ""})),
		`"../outside" leads out of the archive`:       pack(t, serverFiles(map[string]string{"../outside": "x"})),
		`"/outside" leads out of the archive`:         pack(t, serverFiles(map[string]string{"/outside": "x"})),
		"does not run on this machine":                pack(t, serverFiles(map[string]string{serverBin + "kube-apiserver": "\x7fELF"})),
		"gives no Kubernetes version":                 pack(t, serverFiles(map[string]string{serverBin + "kube-apiserver": "#!/bin/sh\n"})),
	} {
		h := newMachine(t).Host
		_, err := service.Unpack(h, attach(t, archive))
		require.ErrorContains(t, err, want)
		assert.ErrorIs(t, err, resource.ErrCorrupt, want)
		assert.Empty(t, h.Glob("/opt/muster/bin/*"), want)
	}
}

func TestFullDiskIsNotTheTarballsFault(t *testing.T) {
	h := newMachine(t).Host
	h.BeforeStep = func(string, string) error { return syscall.ENOSPC }
	_, err := service.Unpack(h, attach(t, pack(t, serverFiles(nil))))
	require.ErrorIs(t, err, syscall.ENOSPC)
	assert.NotErrorIs(t, err, resource.ErrCorrupt)
}

func TestPruneKeepsWhatAUnitStillRuns(t *testing.T) {
	m := newMachine(t)
	old := unpack(t, m.Host, nil)
	ensure(t, m, old, service.Spec{Name: service.Kubelet})
	next := unpack(t, m.Host, map[string]string{serverBin + "kubelet": "#!/bin/sh\n"})

	require.NoError(t, service.Prune(m.Host, next))
	assert.True(t, old.Contents().Intact(m.Host))

	ensure(t, m, next, service.Spec{Name: service.Kubelet})
	require.NoError(t, service.Prune(m.Host, next))
	assert.False(t, old.Contents().Intact(m.Host))
	assert.True(t, next.Contents().Intact(m.Host))
}

func TestCNIPluginsArriveWholeOrNotAtAll(t *testing.T) {
	h := newMachine(t).Host
	good := pack(t, map[string]string{"./bandwidth": "b", "./portmap": "p"})
	for _, bad := range [][]byte{good[:len(good)-4], pack(t, map[string]string{"./bandwidth": "b"})} {
		_, err := service.UnpackCNIPlugins(h, attach(t, bad))
		require.ErrorIs(t, err, resource.ErrCorrupt)
		assert.Empty(t, h.Glob("/opt/cni/*"))
	}
	plugins, err := service.UnpackCNIPlugins(h, attach(t, good))
	require.NoError(t, err)
	assert.True(t, plugins.Intact(h))
	assert.True(t, service.HasCNIPlugins(h))
	assert.True(t, h.Holds("/opt/cni/bin/bandwidth", []byte("b"), 0o755))
}
