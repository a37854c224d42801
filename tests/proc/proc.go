// Package proc runs servers for tests and the demo. A server listens on ports
// reserved here, logs to a file, and dies with the process that started it.
package proc

import (
	"context"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/juju/errors"
)

const (
	pollInterval = 50 * time.Millisecond
	tailLines    = 30
)

// Process is a running or finished child.
type Process struct {
	cmd  *exec.Cmd
	log  string
	done chan struct{}
	err  error // set before done closes
}

// spawner runs functions on a thread that never ends. The kernel signals a
// child when the thread that forked it exits, and Go ends threads at will.
var spawner = sync.OnceValue(func() chan<- func() {
	jobs := make(chan func())
	go func() {
		runtime.LockOSThread()
		for job := range jobs {
			job()
		}
	}()
	return jobs
})

// Start starts cmd with its output appended to logFile. The child has its own
// process group, so that Ctrl-C leaves the order of shutdown to the parent.
func Start(cmd *exec.Cmd, logFile string) (*Process, error) {
	log, err := os.OpenFile(logFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, errors.Annotatef(err, "cannot open the log of %s", cmd.Path)
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}

	started := make(chan error)
	spawner() <- func() { started <- cmd.Start() }
	if err := <-started; err != nil {
		return nil, errors.Annotatef(err, "cannot start %s", cmd.Path)
	}
	p := &Process{cmd: cmd, log: logFile, done: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		close(p.done)
	}()
	return p, nil
}

// WriteProgram calls write, which writes a program that is about to be run. No
// child is forked meanwhile: it would hold the file open, and so unable to run.
func WriteProgram(write func() error) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return write()
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Wait blocks until the process has ended, and returns nil if it exited with 0.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Stop asks the process to end, kills it after grace, and waits for it.
func (p *Process) Stop(grace time.Duration) {
	// Signalling fails only if the process has already ended.
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-p.done:
	case <-time.After(grace):
		p.Kill()
	}
}

// Kill ends the process at once, and waits for it.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	<-p.done
}

// WaitReady polls until ready returns nil. If the process or ctx ends first,
// the error holds the end of the log.
func (p *Process) WaitReady(ctx context.Context, ready func(context.Context) error) error {
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.done:
			return errors.Errorf("cannot start %s: it ended (%v):\n%s", p.cmd.Path, p.cmd.ProcessState, Tail(p.log))
		case <-ctx.Done():
			return errors.Errorf("cannot start %s: still not ready (%v):\n%s", p.cmd.Path, err, Tail(p.log))
		case <-time.After(pollInterval):
		}
	}
}

// Tail returns the last lines of a log, or why it cannot be read.
func Tail(logFile string) string {
	text, err := os.ReadFile(logFile)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimRight(string(text), "\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
}
