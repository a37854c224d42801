package packer

import (
	"archive/zip"
	"bytes"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/juju/charm/v12"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/resource"
)

func pack(t *testing.T) (Result, []byte) {
	result, err := Pack(t.Context(), Config{Dist: t.TempDir(), Version: "1.2.3"})
	require.NoError(t, err)
	archive, err := os.ReadFile(result.Charm)
	require.NoError(t, err)
	return result, archive
}

// entry is a file in a zip. One without a mode is left out.
type entry struct {
	mode    fs.FileMode
	content string
}

func replace(t *testing.T, archive []byte, name string, with entry) []byte {
	original, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	require.NoError(t, err)
	var out bytes.Buffer
	changed := zip.NewWriter(&out)
	for _, file := range original.File {
		if file.Name != name {
			require.NoError(t, changed.Copy(file))
		}
	}
	if with.mode != 0 {
		header := &zip.FileHeader{Name: name}
		header.SetMode(with.mode)
		file, err := changed.CreateHeader(header)
		require.NoError(t, err)
		_, err = io.WriteString(file, with.content)
		require.NoError(t, err)
	}
	require.NoError(t, changed.Close())
	return out.Bytes()
}

func TestPackedCharm(t *testing.T) {
	result, archive := pack(t)
	ch, err := charm.ReadCharmArchive(result.Charm)
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, ch.ExpandTo(dir))

	t.Run("is named and versioned for Juju", func(t *testing.T) {
		assert.Equal(t, "kubernetes-control-plane_"+runtime.GOARCH+".charm", filepath.Base(result.Charm))
		assert.Equal(t, "1.2.3", ch.Version())
		var bases []string
		for _, base := range ch.Manifest().Bases {
			bases = append(bases, base.Name+"@"+base.Channel.Track)
			assert.Equal(t, []string{runtime.GOARCH}, base.Architectures)
		}
		assert.Equal(t, []string{"ubuntu@20.04", "ubuntu@22.04", "ubuntu@24.04"}, bases)
		assert.Equal(t, "true", ch.LXDProfile().Config["security.nesting"])

		out, err := exec.Command(result.Binary, "--version").Output()
		require.NoError(t, err)
		assert.Contains(t, string(out), "1.2.3")
	})

	t.Run("comes with an empty resource that has bytes, as Juju 4 demands", func(t *testing.T) {
		content, err := os.ReadFile(result.EmptyResource)
		require.NoError(t, err)
		assert.NotEmpty(t, content)
		entries, err := exec.Command("tar", "-tzf", result.EmptyResource).CombinedOutput()
		require.NoError(t, err, "%s", entries)
		assert.Empty(t, entries)
		digest, err := resource.Digest(result.EmptyResource)
		require.NoError(t, err)
		assert.Empty(t, digest)
	})

	t.Run("runs a hook through dispatch and through its link", func(t *testing.T) {
		for program, dispatchPath := range map[string]string{"./dispatch": "hooks/update-status", "hooks/update-status": ""} {
			// With no hook tool on PATH, a hook gets as far as its first call to Juju.
			machine := host.Host{Root: t.TempDir(), Hostname: "cp-0"}
			cmd := exec.Command(program)
			cmd.Dir = dir
			cmd.Env = []string{"PATH=" + t.TempDir(), "JUJU_UNIT_NAME=cp/0", "JUJU_DISPATCH_PATH=" + dispatchPath, machine.Environ()}
			out, err := cmd.CombinedOutput()
			assert.EqualError(t, err, "exit status 1")
			assert.Contains(t, string(out), "executable file not found", program)
		}
	})

	t.Run("ignores the hook that Juju runs without tools", func(t *testing.T) {
		cmd := exec.Command("./dispatch")
		cmd.Dir, cmd.Env = dir, []string{"JUJU_UNIT_NAME=unit-cp-0", "JUJU_DISPATCH_PATH=hooks/meter-status-changed"}
		out, err := cmd.CombinedOutput()
		assert.NoError(t, err)
		assert.Empty(t, string(out))
	})

	t.Run("is the same every time", func(t *testing.T) {
		_, again := pack(t)
		assert.True(t, bytes.Equal(archive, again))
	})

	t.Run("is refused when it would not deploy", func(t *testing.T) {
		for _, test := range []struct {
			name  string
			with  entry
			cause string
		}{
			{"dispatch", entry{0o644, dispatch}, "dispatch is missing or not executable"},
			{"hooks/etcd-relation-changed", entry{}, "hooks/etcd-relation-changed is missing"},
			{"manifest.yaml", entry{}, "names no base"},
			{"lxd-profile.yaml", entry{0o644, "config: {limits.cpu: '1'}"}, "limits.cpu"},
			{"actions.yaml", entry{0o644, "Not_A_Name: {description: x}"}, "Not_A_Name"},
			{BinaryPath, entry{0o755, "#!/bin/sh\n"}, "not a Linux program"},
			{"padding", entry{0o644, string(make([]byte, MaxSize))}, "the limit is 10000000"},
		} {
			_, err := verify(replace(t, archive, test.name, test.with))
			assert.ErrorContains(t, err, test.cause)
		}
	})
}

func TestPackRefusesBadInputBeforeItBuilds(t *testing.T) {
	dist := filepath.Join(t.TempDir(), "dist")
	_, err := Pack(t.Context(), Config{Dist: dist, Arch: "x86_64"})
	assert.ErrorContains(t, err, "choose one of amd64, arm64, s390x")
	_, err = Pack(t.Context(), Config{Dist: dist, Version: "1.0 beta"})
	assert.ErrorContains(t, err, "use only letters, digits")
	assert.NoDirExists(t, dist)
}
