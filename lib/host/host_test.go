package host_test

import (
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/host"
)

func fromJSON(text string) (*host.Host, error) {
	return host.FromEnv(func(string) string { return text })
}

func newHost(t *testing.T) *host.Host {
	t.Helper()
	h, err := fromJSON(`{"root": "` + t.TempDir() + `"}`)
	require.NoError(t, err)
	return h
}

func write(t *testing.T, h *host.Host, path, text string, mode fs.FileMode) bool {
	t.Helper()
	changed, err := h.WriteFile(path, []byte(text), mode)
	require.NoError(t, err)
	return changed
}

func TestRealMachineIsTheDefault(t *testing.T) {
	h, err := fromJSON("")
	require.NoError(t, err)
	assert.Equal(t, "/root/cdk/known_tokens.csv", h.Path(host.TokenFile))
	assert.Equal(t, "https://127.0.0.1:6443", h.LocalAPIServer())
	assert.Equal(t, "0.0.0.0", h.BindAddress())
}

func TestEnvironRebuildsTheHost(t *testing.T) {
	h := newHost(t)
	h.Ports.Webhook, h.Hostname = 40001, "cp-0"
	again, err := fromJSON(h.Environ()[len(host.EnvVar+"="):])
	require.NoError(t, err)
	assert.Equal(t, h.Environ(), again.Environ())
	assert.Equal(t, 40001, again.Ports.Webhook)
	assert.Equal(t, host.Loopback, again.BindAddress())
}

func TestBadDescriptionIsRefused(t *testing.T) {
	for _, text := range []string{`{`, `{"root": "relative"}`, `{"root": ""}`, `{"rot": "/tmp/x"}`} {
		_, err := fromJSON(text)
		assert.ErrorContains(t, err, "cannot read MUSTER_HOST", text)
	}
}

func TestConfinedHostRunsOnlyItsOwnCommands(t *testing.T) {
	h := newHost(t)
	_, err := h.Run("true")
	require.ErrorIs(t, err, fs.ErrNotExist)

	write(t, h, "/usr/bin/true", "#!/bin/sh\necho \"no $1\" >&2\nexit 3\n", 0o755)
	_, err = h.Run("true", "way")
	assert.EqualError(t, err, "true exited with code 3: no way")
}

func TestWriteFileWritesOnlyADifference(t *testing.T) {
	h := newHost(t)
	assert.True(t, write(t, h, host.TokenFile, "a", 0o644))
	assert.False(t, write(t, h, host.TokenFile, "a", 0o644))
	assert.True(t, write(t, h, host.TokenFile, "b", 0o644))
	assert.True(t, write(t, h, host.TokenFile, "b", 0o600), "a wider mode is a difference")
	info, err := os.Stat(h.Path(host.TokenFile))
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o600), info.Mode())
}

func TestALargeFileIsComparedToItsLastByte(t *testing.T) {
	h, writes := newHost(t), 0
	content := strings.Repeat("a", 200_000)
	write(t, h, "/source", content+"b", 0o600)
	write(t, h, host.Binary, content+"c", 0o755)
	assert.True(t, h.Holds(host.Binary, []byte(content+"c"), 0o755))
	assert.False(t, h.Holds(host.Binary, []byte(content+"b"), 0o755))

	h.OnChange = func(string) { writes++ }
	for range 2 {
		require.NoError(t, h.CopyFile(host.Binary, h.Path("/source"), 0o755))
	}
	assert.Equal(t, 1, writes)
	copied, err := h.ReadFile(host.Binary)
	require.NoError(t, err)
	assert.Equal(t, content+"b", string(copied))
}

func TestInterruptedWriteLeavesAWholeFile(t *testing.T) {
	for step, want := range map[string]string{
		host.StepCreate: "old", host.StepWrite: "old", host.StepSync: "old", host.StepRename: "old", host.StepSyncDir: "new",
	} {
		h := newHost(t)
		write(t, h, host.TokenFile, "old", 0o600)
		h.BeforeStep = func(at, _ string) error {
			if at == step {
				return syscall.ENOSPC
			}
			return nil
		}
		_, err := h.WriteFile(host.TokenFile, []byte("new"), 0o600)
		assert.EqualError(t, err, "cannot write /root/cdk/known_tokens.csv: no space left on device", step)
		assert.True(t, h.Holds(host.TokenFile, []byte(want), 0o600), step)
		assert.Equal(t, []string{host.TokenFile}, h.Glob(host.CDKDir+"/*"), step)
	}
}

func TestWhatAKilledWriteLeftIsClearedAway(t *testing.T) {
	for name, next := range map[string]func(*host.Host) (bool, error){
		"write":  func(h *host.Host) (bool, error) { return h.WriteFile(host.TokenFile, []byte("x"), 0o600) },
		"remove": func(h *host.Host) (bool, error) { return h.Remove(host.TokenFile) },
	} {
		h := newHost(t)
		h.BeforeStep = func(step, _ string) error {
			if step == host.StepRename {
				panic("killed")
			}
			return nil
		}
		require.Panics(t, func() { write(t, h, host.TokenFile, "secret", 0o600) })
		require.Len(t, h.Glob(host.CDKDir+"/.*"), 1)

		h.BeforeStep = nil
		_, err := next(h)
		require.NoError(t, err)
		assert.Empty(t, h.Glob(host.CDKDir+"/.*"), name)
	}
}

func TestLinkInTheLoginUsersHomeLeadsNoWriteOutOfIt(t *testing.T) {
	h := newHost(t)
	write(t, h, "/etc/app/config", "precious", 0o644)
	require.NoError(t, h.Link(host.UbuntuHome+"/.kube", "/etc/app"))
	require.NoError(t, h.Link(host.UbuntuHome+"/config", "/etc/app/config"))

	_, err := h.WriteFile(host.UbuntuHome+"/.kube/config", []byte("token"), 0o600)
	require.ErrorContains(t, err, "cannot write /home/ubuntu/.kube/config")
	write(t, h, host.UbuntuHome+"/config", "token", 0o600)
	assert.True(t, h.Holds("/etc/app/config", []byte("precious"), 0o644))
}

func TestFilesInTheLoginUsersHomeAreTheirs(t *testing.T) {
	h := newHost(t)
	require.NoError(t, os.MkdirAll(h.Path(host.UbuntuHome), 0o750))
	owner := os.Getuid()
	if owner == 0 { // Only root can give a directory away.
		owner = 1000
		require.NoError(t, os.Chown(h.Path(host.UbuntuHome), owner, owner))
	}
	write(t, h, host.UbuntuHome+"/.kube/config", "token", 0o600)
	for _, path := range []string{"/.kube", "/.kube/config"} {
		var stat syscall.Stat_t
		require.NoError(t, syscall.Stat(h.Path(host.UbuntuHome+path), &stat))
		assert.EqualValues(t, owner, stat.Uid, path)
	}
}

func TestACommandThatHangsEndsAtTheDeadline(t *testing.T) {
	h := newHost(t)
	write(t, h, "/usr/bin/stuck", "#!/bin/sh\nexec /bin/sleep 3600\n", 0o755)
	h.Deadline = time.Now().Add(50 * time.Millisecond)
	_, err := h.Run("stuck")
	assert.ErrorContains(t, err, "cannot run stuck: it ran out of time")
}
