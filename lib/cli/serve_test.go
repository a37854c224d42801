package cli_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/cli"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/tests/pki"
	"github.com/muster-charm/muster/tests/proc"
)

const (
	patience, poll = time.Minute, 20 * time.Millisecond
	// asCommand, in the environment, turns the test binary into muster.
	asCommand = "MUSTER_TEST_AS_COMMAND"
)

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		os.Exit(cli.Run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr, "test"))
	}
	os.Exit(m.Run())
}

func accepts(client *http.Client, server, tok string) (bool, error) {
	response, err := client.Post(server+"/authenticate", "application/json", strings.NewReader(
		fmt.Sprintf(`{"apiVersion":"authentication.k8s.io/v1","kind":"TokenReview","spec":{"token":%q}}`, tok)))
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return strings.Contains(string(body), `"authenticated":true`), err
}

func TestServeNeedsOnlyAFileAndAnAddress(t *testing.T) {
	var port int
	require.NoError(t, proc.ReservePorts(&port))
	path, address := tokenFile(t, secret+",ann,u1\n"), host.LocalAddress(port)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var log strings.Builder
	code := make(chan int, 1)
	go func() {
		code <- cli.Run(ctx, []string{"serve", "--token-file", path, "--listen", address}, nil, io.Discard, &log, "")
	}()
	accepted := func(tok string) bool {
		ok, _ := accepts(http.DefaultClient, "http://"+address, tok)
		return ok
	}
	require.Eventually(t, func() bool { return accepted(secret) }, patience, poll)

	writeFile(t, path, secret+"2,bob,u2\n"+secret+"3,cy\n")
	assert.True(t, accepted(secret+"2"))
	assert.False(t, accepted(secret))

	stop()
	assert.Zero(t, <-code)
	assert.Contains(t, log.String(), "http://"+address+"/authenticate")
	assert.Contains(t, log.String(), "line 2: the uid column is missing")
	assert.NotContains(t, log.String(), secret)
}

func TestARestartUnderSocketActivationFailsNoReview(t *testing.T) {
	ca, err := pki.NewCA("webhook")
	require.NoError(t, err)
	pair, err := ca.Server("muster", host.Loopback)
	require.NoError(t, err)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(host.Loopback)})
	require.NoError(t, err)
	defer listener.Close()
	socket, err := listener.File()
	require.NoError(t, err)
	defer socket.Close()

	dir, address := t.TempDir(), listener.Addr().String()
	args := []string{
		"serve", "--token-file", tokenFile(t, tokenLines), "--listen", address,
		"--tls-cert", writeFile(t, filepath.Join(dir, "tls.crt"), string(pair.Cert)),
		"--tls-key", writeFile(t, filepath.Join(dir, "tls.key"), string(pair.Key)),
	}

	// The API server keeps one HTTP/2 connection; the other client makes a new
	// connection for each review.
	var clients sync.WaitGroup
	var done atomic.Bool
	var reviews, failures atomic.Int64
	for _, keepAlive := range []bool{true, false} {
		client := &http.Client{Timeout: patience, Transport: &http.Transport{
			TLSClientConfig: &tls.Config{RootCAs: ca.Pool()}, ForceAttemptHTTP2: keepAlive, DisableKeepAlives: !keepAlive,
		}}
		for range 2 {
			clients.Go(func() {
				for !done.Load() {
					if ok, err := accepts(client, "https://"+address, liveToken); !ok && failures.Add(1) == 1 {
						t.Log(err)
					}
					reviews.Add(1)
				}
			})
		}
	}

	const restarts = 5
	for i := range restarts + 1 {
		cmd := exec.Command(os.Args[0], args...)
		cmd.Env, cmd.ExtraFiles = append(os.Environ(), asCommand+"=1", "LISTEN_FDS=1"), []*os.File{socket}
		daemon, err := proc.Start(cmd, filepath.Join(dir, "log"))
		require.NoError(t, err)
		enough := reviews.Load() + 100
		assert.Eventually(t, func() bool { return reviews.Load() > enough }, patience, poll)
		if i == restarts {
			done.Store(true)
			clients.Wait()
		}
		daemon.Stop(patience)
		assert.NoError(t, daemon.Wait(), proc.Tail(filepath.Join(dir, "log")))
	}
	assert.Zero(t, failures.Load(), "of %d reviews", reviews.Load())
}
