// Package relay carries a hook tool's call from its own process to the Juju
// stand-in, over a Unix socket, as the real tools reach the unit agent.
//
// The shim sends the number of its arguments, the arguments and its input, and
// is sent an exit code, an error text and its output. A zero byte ends each
// field but the last.
package relay

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
)

const socketVar = "JUJU_AGENT_SOCKET_ADDRESS"

// BuildShim compiles, into dir, the program that relays any command that it is called as.
func BuildShim(dir string) (shim string, err error) {
	shim = filepath.Join(dir, "hookshim")
	compile := exec.Command("go", "build", "-buildvcs=false", "-trimpath", "-ldflags=-s -w", "-o", shim, "github.com/muster-charm/muster/tests/cluster/hookshim")
	compile.Env = append(os.Environ(), "CGO_ENABLED=0")
	out, err := compile.CombinedOutput()
	return shim, errors.Annotatef(err, "cannot build the hook tools: %s", out)
}

// Answer is what a tool prints, and its exit code.
type Answer struct {
	Stdout []byte
	Stderr string
	Code   int
}

// Server is the socket of one hook.
type Server struct {
	dir      string
	listener net.Listener
	serving  sync.WaitGroup
}

// Listen opens a socket in a private directory.
func Listen() (*Server, error) {
	dir, err := os.MkdirTemp("", "agent")
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", filepath.Join(dir, "socket"))
	if err != nil {
		_ = os.Remove(dir)
		return nil, err
	}
	return &Server{dir: dir, listener: listener}, nil
}

// Environ returns the variable by which a tool finds the server.
func (s *Server) Environ() string { return socketVar + "=" + s.listener.Addr().String() }

// Serve answers calls in the background, one at a time, until Close.
func (s *Server) Serve(agent hooktool.Runner) {
	s.serving.Go(func() {
		for conn, err := s.listener.Accept(); err == nil; conn, err = s.listener.Accept() {
			answer(conn, agent)
		}
	})
}

// Close returns once no call is being served.
func (s *Server) Close() {
	s.listener.Close()
	s.serving.Wait()
	_ = os.Remove(s.dir)
}

func answer(conn net.Conn, agent hooktool.Runner) {
	defer conn.Close()
	request, err := io.ReadAll(conn)
	number, rest, _ := strings.Cut(string(request), "\x00")
	count, _ := strconv.Atoi(number)
	fields := strings.SplitN(rest, "\x00", count+1)
	if err != nil || count < 1 || len(fields) <= count {
		return
	}
	out, err := agent.Run(filepath.Base(fields[0]), []byte(fields[count]), fields[1:count]...)
	a := Answer{Stdout: out}
	var failure *hooktool.ToolError
	if errors.As(err, &failure) {
		a.Stderr, a.Code = failure.Stderr, failure.Code
	}
	_, _ = fmt.Fprintf(conn, "%d\x00%s\x00%s", a.Code, a.Stderr, a.Stdout) // The hook may have been killed.
}
