package cli_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/tokenfile"
	"github.com/muster-charm/muster/lib/webhook"
	"github.com/muster-charm/muster/tests/proc"
)

// daemon is `muster serve` as a process, with one connection to it.
type daemon struct {
	*exec.Cmd
	url    string
	client *http.Client
}

func startDaemon(t *testing.T, log *os.File, args ...string) daemon {
	var port int
	require.NoError(t, proc.ReservePorts(&port))
	address := host.LocalAddress(port)
	d := daemon{
		exec.CommandContext(t.Context(), os.Args[0], append([]string{"serve", "--listen", address}, args...)...),
		"http://" + address, &http.Client{Timeout: patience, Transport: &http.Transport{MaxConnsPerHost: 1}},
	}
	d.Env = append(os.Environ(), asCommand+"=1")
	if log != nil {
		d.Stderr = log
	}
	require.NoError(t, d.Start())
	t.Cleanup(func() { _ = d.Wait() })
	require.Eventually(t, func() bool { return d.health() == http.StatusOK }, patience, poll)
	return d
}

func (d daemon) health() int {
	response, err := d.client.Get(d.url + "/healthz")
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body) // This keeps the connection.
	return response.StatusCode
}

func (d daemon) accepts(t *testing.T, tok string) bool {
	ok, err := accepts(d.client, d.url, tok)
	require.NoError(t, err)
	return ok
}

func TestAReloadThatFoundNoFreeDescriptorIsTriedAgain(t *testing.T) {
	t.Parallel()
	path := tokenFile(t, secret+",ann,u1\n"+secret+"2,bob,u2\n")
	d := startDaemon(t, nil, "--token-file", path)
	var usual unix.Rlimit
	require.NoError(t, unix.Prlimit(d.Process.Pid, unix.RLIMIT_NOFILE, nil, &usual))
	require.NoError(t, unix.Prlimit(d.Process.Pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Max: usual.Max}, nil))

	writeFile(t, path, secret+"2,bob,u2\n")
	require.Never(t, func() bool { return d.health() != http.StatusServiceUnavailable }, 5*poll, poll)
	assert.True(t, d.accepts(t, secret+"2"))

	require.NoError(t, unix.Prlimit(d.Process.Pid, unix.RLIMIT_NOFILE, &usual, nil))
	require.Eventually(t, func() bool { return d.health() == http.StatusOK }, patience, poll)
	assert.False(t, d.accepts(t, secret))
}

func TestNeitherItsLogNorAHangupStopsTheDaemon(t *testing.T) {
	t.Parallel()
	for _, reader := range []string{"idle", "gone"} {
		t.Run(reader, func(t *testing.T) {
			t.Parallel()
			logReader, log, err := os.Pipe()
			require.NoError(t, err)
			defer logReader.Close()
			defer log.Close()
			_, err = unix.FcntlInt(log.Fd(), unix.F_SETPIPE_SZ, 4096)
			require.NoError(t, err)
			path := tokenFile(t, secret+",ann,u1\n")
			d := startDaemon(t, log, "--token-file", path)
			if reader == "gone" {
				require.NoError(t, logReader.Close())
			}
			require.NoError(t, d.Process.Signal(syscall.SIGHUP))
			for i := range 200 { // Each reload logs two lines.
				tok := fmt.Sprint(secret, i)
				require.NoError(t, os.WriteFile(path, []byte(tok+",ann,u1\nshort,row\n"), 0o600))
				require.True(t, d.accepts(t, tok))
			}
			require.NoError(t, d.Process.Signal(syscall.SIGTERM))
			assert.NoError(t, d.Wait())
		})
	}
}

func TestServeTakesSeveralRevocationFiles(t *testing.T) {
	t.Parallel()
	first, second := filepath.Join(t.TempDir(), "run", "revoked"), filepath.Join(t.TempDir(), "revoked")
	d := startDaemon(t, nil, "--token-file", tokenFile(t, tokenLines), "--revoked-file", first, "--revoked-file", second)
	require.NoError(t, webhook.NewRevocations([]string{token.Value(deadToken).ID()}, nil).AddTo(first))
	require.NoError(t, webhook.NewRevocations(nil, []token.Hash{token.Value(secret).Hash()}).AddTo(second))
	assert.Equal(t, []bool{true, false, false}, []bool{d.accepts(t, liveToken), d.accepts(t, deadToken), d.accepts(t, secret)})
}

func TestIdentifyKnowsTheRevocationFiles(t *testing.T) {
	for _, file := range []string{webhook.RevokedInMemory, webhook.RevokedOnDisk} {
		require.NoError(t, webhook.NewRevocations([]string{token.Value(liveToken).ID()}, nil).AddTo(onAUnit(t).Path(file)))
		assert.Contains(t, run(t, liveToken, "identify").errOut, "the token is revoked")
	}
}

func TestServeRefusesFlagsThatWouldDoHarm(t *testing.T) {
	path := tokenFile(t, tokenLines)
	require.NoError(t, os.Symlink(path, path+".link"))
	for flags, want := range map[string]string{
		"--usage-file FILE":                    "is overwritten",
		"--usage-file FILE.link":               "is overwritten",
		"--guard-file FILE":                    "must not name the token file",
		"--guard-file FILE.missing/guard.json": "cannot find the folder",
	} {
		got := run(t, "", strings.Fields(strings.ReplaceAll("serve --listen 127.0.0.1:0 --token-file FILE "+flags, "FILE", path))...)
		assert.Equal(t, 2, got.code, flags)
		assert.Contains(t, got.errOut, want)
	}
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, tokenLines, string(content))
}

func TestCheckCountsWhatItDoesNotShow(t *testing.T) {
	got := run(t, "", "check", tokenFile(t, strings.Repeat("x\n", 10_000)))
	assert.Equal(t, tokenfile.MaxProblems+2, strings.Count(got.out, "\n"))
	assert.Contains(t, got.out, "9800 more problems not shown")
	assert.Contains(t, got.out, "0 tokens, 10000 faults")
}
