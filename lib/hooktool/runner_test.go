package hooktool_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/juju/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
)

// installTools makes PATH hold only the given shell scripts.
func installTools(t *testing.T, scripts map[string]string) {
	dir := t.TempDir()
	for name, script := range scripts {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o755))
	}
	t.Setenv("PATH", dir)
}

func TestExecPassesStdinAndArguments(t *testing.T) {
	installTools(t, map[string]string{"tool": `read line; echo "$line|$1|$2"`})
	out, err := hooktool.Exec{}.Run("tool", []byte("in\n"), "a b", "$c")
	require.NoError(t, err)
	assert.Equal(t, "in|a b|$c\n", string(out))
}

func TestExecReportsTheMessageAndNotTheArguments(t *testing.T) {
	installTools(t, map[string]string{"tool": `echo 'ERROR permission denied' >&2; exit 1`})
	_, err := hooktool.Exec{}.Run("tool", nil, "private")
	assert.EqualError(t, err, "cannot run tool: permission denied (exit 1)")
	assert.ErrorIs(t, err, errors.Forbidden)
	assert.NotErrorIs(t, err, errors.NotFound)
}

func TestOnlyTheAgentCanSayNotFound(t *testing.T) {
	installTools(t, nil)
	client := hooktool.New(hooktool.Exec{}, hooktool.Env{}, t.TempDir())
	_, err := client.SecretByLabel("key")
	require.ErrorContains(t, err, "not found")
	assert.NotErrorIs(t, err, errors.NotFound, "a missing tool is not a missing secret")

	settings, err := client.LeaderSettings()
	require.NoError(t, err, "Juju 4 has no leader-get")
	assert.Empty(t, settings)
}

func TestTheLongestTextsStillStartAProcess(t *testing.T) {
	installTools(t, map[string]string{"juju-log": "", "action-set": ""})
	client := hooktool.New(hooktool.Exec{}, hooktool.Env{}, t.TempDir())
	assert.NoError(t, client.Log(hooktool.Info, "\x00"+strings.Repeat("é", hooktool.MaxArgument)))

	results := map[string]string{}
	for key := 'a'; key <= 'z'; key++ {
		results[string(key)] = strings.Repeat("x", hooktool.MaxArgument-len("a="))
	}
	assert.NoError(t, client.ActionSet(results))

	results["z"] += "x"
	assert.ErrorContains(t, client.ActionSet(results), `cannot set result "z"`)
}

func TestAToolThatHangsFails(t *testing.T) {
	installTools(t, map[string]string{"tool": "exec /bin/sleep 3600"})
	_, err := hooktool.Exec{Patience: 50 * time.Millisecond}.Run("tool", nil)
	assert.ErrorContains(t, err, "it gave no answer in 50ms")
}
