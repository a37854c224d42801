package machine_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/tests/kubebin"
	"github.com/muster-charm/muster/tests/machine"
)

// TestMain doubles as a socket-activated server that answers with its process id.
func TestMain(m *testing.M) {
	if os.Getenv("LISTEN_PID") != strconv.Itoa(os.Getpid()) || os.Getenv("LISTEN_FDS") != "1" {
		os.Exit(m.Run())
	}
	listener, err := net.FileListener(os.NewFile(3, "socket"))
	if err != nil {
		panic(err)
	}
	fmt.Println("serving")
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		fmt.Fprint(conn, os.Getpid())
		conn.Close()
	}
}

func TestLiveServiceIsActivatedRestartedAndKilled(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	m := newFixture(t, machine.Config{Live: []string{machine.Webhook}, Executable: self})
	address := host.LocalAddress(m.Host.Ports.Webhook)
	m.write("/bin/muster", kubebin.Wrapper(self, "-test.run=^$"))
	m.unit("a.socket", "[Socket]\nListenStream="+address)
	m.unit("a.service", "[Service]\nExecStart=ROOT/bin/muster\nRestart=always")
	ask := func() int {
		conn, err := net.Dial("tcp", address)
		require.NoError(t, err)
		defer conn.Close()
		require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		answer, err := io.ReadAll(conn)
		require.NoError(t, err, m.Logs())
		pid, err := strconv.Atoi(string(answer))
		require.NoError(t, err)
		return pid
	}

	m.run("systemctl start a.socket")
	assert.Zero(t, m.Starts("a"))
	first := ask()
	assert.Equal(t, first, m.PID("a"))

	m.run("systemctl restart a")
	second := ask()
	assert.NotEqual(t, first, second)

	m.Crash("a")
	assert.NotEqual(t, second, ask(), "a connection waits in the socket for the restart")
	assert.Equal(t, 3, m.Starts("a"))
	assert.Contains(t, m.Logs(), "serving\nStopping a.service...\nserving\nserving")

	m.Close()
	_, err = net.Dial("tcp", address)
	assert.ErrorContains(t, err, "connection refused")
}
