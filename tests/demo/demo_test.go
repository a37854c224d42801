package main

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// asDemo, in the environment, makes the test binary the demo.
const asDemo = "MUSTER_TEST_AS_DEMO"

func TestMain(m *testing.M) {
	if os.Getenv(asDemo) != "" {
		main()
	}
	m.Run()
}

// performance is a running demo, with a temporary directory of its own.
type performance struct {
	cmd    *exec.Cmd
	temp   string
	output *bufio.Scanner
}

func startDemo(t *testing.T, flags ...string) *performance {
	self, err := os.Executable()
	require.NoError(t, err)
	temp, err := os.MkdirTemp("", "demo") // That of a test is too long for a socket.
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(temp) })

	cmd := exec.CommandContext(t.Context(), self, flags...)
	cmd.Env = append(os.Environ(), asDemo+"=1", "TMPDIR="+temp)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Stderr = os.Stderr
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	return &performance{cmd, temp, bufio.NewScanner(stdout)}
}

// readUntil returns the output before the next line that holds text.
func (p *performance) readUntil(t *testing.T, text string) string {
	var before string
	for p.output.Scan() {
		if strings.Contains(p.output.Text(), text) {
			return before
		}
		before += p.output.Text() + "\n"
	}
	require.FailNow(t, "the demo ended before it said "+text, before)
	return ""
}

// processes returns the commands that name the demo's temporary directory.
func (p *performance) processes(t *testing.T) (commands []string) {
	files, err := filepath.Glob("/proc/[0-9]*/cmdline")
	require.NoError(t, err)
	for _, file := range files {
		if command, _ := os.ReadFile(file); strings.Contains(string(command), p.temp) {
			commands = append(commands, string(command))
		}
	}
	return commands
}

// pressCtrlC returns the demo's exit code, and checks that it left nothing.
func (p *performance) pressCtrlC(t *testing.T) int {
	require.Eventually(t, func() bool { return len(p.processes(t)) > 0 }, time.Minute, 10*time.Millisecond, "nothing is running")
	require.NoError(t, syscall.Kill(-p.cmd.Process.Pid, syscall.SIGINT))
	assert.NotContains(t, p.readUntil(t, "its files are gone"), "failed")
	_ = p.cmd.Wait() // The exit code tells.
	// A linker gets the same signal, and nobody waits for it.
	assert.Eventually(t, func() bool { return len(p.processes(t)) == 0 }, 10*time.Second, 10*time.Millisecond, "a process is left")
	left, err := os.ReadDir(p.temp)
	require.NoError(t, err)
	assert.Empty(t, left)
	return p.cmd.ProcessState.ExitCode()
}

func TestTheDemoCanBeLeftRunningForKubectl(t *testing.T) {
	p := startDemo(t, "-keep")
	p.readUntil(t, "In another terminal")
	script := p.readUntil(t, "Ctrl-C")
	shell := exec.Command("/bin/sh", "-ec", script)
	shell.Env = []string{"HOME=" + t.TempDir()}
	out, err := shell.CombinedOutput()
	require.NoError(t, err, "%s", out)
	for _, want := range []string{"system:masters", "metal-a", "kubernetes-worker/0"} {
		assert.Contains(t, string(out), want)
	}
	setUp, _, _ := strings.Cut(script, "kubectl ")
	t.Run("the tutorial as written", func(t *testing.T) { followTutorial(t, setUp) })
	assert.Equal(t, exitOK, p.pressCtrlC(t))
}

func TestCtrlCHalfwayLeavesNothing(t *testing.T) {
	for name, cue := range map[string]string{"compiling": "$ make charm", "starting": "starting its webhook"} {
		t.Run(name, func(t *testing.T) {
			p := startDemo(t)
			p.readUntil(t, cue)
			assert.Equal(t, exitInterrupted, p.pressCtrlC(t))
		})
	}
}

func TestKeepColumns(t *testing.T) {
	const table = "A    B   C\none  -   a long cell\n2    x   y\n"
	assert.Equal(t, "A    C\none  a long cell\n2    y\n", keepColumns(table, "A", "C"))
	assert.Equal(t, "B\n-\nx\n", keepColumns(table, "B"))
}
