package cli_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/tests/pki"
)

func TestJoinNamesAMistakeBeforeItCallsAnything(t *testing.T) {
	authority, err := pki.NewCA("cluster")
	require.NoError(t, err)
	dir := t.TempDir()
	ca, invitation := writeFile(t, filepath.Join(dir, "ca"), string(authority.Cert)), writeFile(t, filepath.Join(dir, "token"), liveToken)
	for _, c := range []struct {
		flag, want string
		code       int
	}{
		{"--server=", "give --server", 2},
		{"--server=http://127.0.0.1:1", "--server needs the URL", 2},
		{"--server=https://" + liveToken + "@127.0.0.1:1", "--server needs the URL", 2},
		{"--ca-file=" + invitation, "holds no certificate", 2},
		{"--ca-file=" + dir, "is a directory", 1},
		{"--token-file=" + ca, "cannot find a join token", 1},
		{"--token-file=" + liveToken, "no such file", 1},
		{"--node-name=a_b", "is not a node name", 2},
		{"--address=0.0.0.0", "cannot use --address", 2},
		{"--timeout=-1s", "--timeout", 2},
		{liveToken, "give only flags", 2},
	} {
		o := run(t, "", "join", "--no-services", "--timeout=1m", "--dir="+dir, "--server=https://127.0.0.1:1", "--ca-file="+ca, "--token-file="+invitation, c.flag)
		assert.Equal(t, c.code, o.code, c.want)
		assert.Contains(t, o.errOut, c.want)
	}
	assert.Contains(t, run(t, "", "renew", "--dir="+dir).errOut, "run muster join")
}
