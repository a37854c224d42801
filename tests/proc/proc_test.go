package proc_test

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/tests/proc"
)

// logVar makes the test binary act as a parent that exits without cleaning up.
const logVar = "PROC_TEST_LOG"

func TestMain(m *testing.M) {
	if log := os.Getenv(logVar); log != "" {
		child := exec.Command("sleep", "120")
		child.ExtraFiles = []*os.File{os.Stdout}
		if _, err := proc.Start(child, log); err != nil {
			os.Exit(1)
		}
		os.Exit(0)
	}
	os.Exit(m.Run())
}

func TestChildDiesWithItsParent(t *testing.T) {
	read, write, err := os.Pipe()
	require.NoError(t, err)
	defer read.Close()
	parent := exec.Command(os.Args[0])
	parent.Env, parent.Stdout = append(os.Environ(), logVar+"="+filepath.Join(t.TempDir(), "log")), write
	require.NoError(t, parent.Run())
	write.Close()

	require.NoError(t, read.SetDeadline(time.Now().Add(time.Minute)))
	_, err = io.ReadAll(read)
	assert.NoError(t, err, "the child still holds the pipe")
}

func TestStopKillsAChildThatIgnoresIt(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	child, err := proc.Start(exec.Command("sh", "-c", "trap '' TERM; echo ready; exec sleep 120"), log)
	require.NoError(t, err)
	require.NoError(t, child.WaitReady(t.Context(), func(context.Context) error {
		if proc.Tail(log) != "ready" {
			return errors.New("not yet")
		}
		return nil
	}))
	child.Stop(10 * time.Millisecond)
	assert.EqualError(t, child.Wait(), "signal: killed")
}

func TestReservedPortsAreDistinct(t *testing.T) {
	ports := make([]int, 300)
	for pair := range slices.Chunk(ports, 2) {
		require.NoError(t, proc.ReservePorts(&pair[0], &pair[1]))
	}
	slices.Sort(ports)
	assert.NotZero(t, ports[0])
	assert.Len(t, slices.Compact(ports), 300)
}
