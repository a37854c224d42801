// Package relay carries a hook tool's call from its own process to the Juju
// stand-in, over a Unix socket, as the real tools reach the unit agent.
package relay

import (
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"sync"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
)

const socketVar = "JUJU_AGENT_SOCKET_ADDRESS"

type request struct {
	Tool  string
	Args  []string
	Stdin []byte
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
	var r request
	if json.NewDecoder(conn).Decode(&r) != nil {
		return
	}
	out, err := agent.Run(r.Tool, r.Stdin, r.Args...)
	a := Answer{Stdout: out}
	var failure *hooktool.ToolError
	if errors.As(err, &failure) {
		a.Stderr, a.Code = failure.Stderr, failure.Code
	}
	_ = json.NewEncoder(conn).Encode(a) // The hook may have been killed.
}

// Call asks the server that this process's environment names.
func Call(tool string, stdin []byte, args []string) (Answer, error) {
	conn, err := net.Dial("unix", os.Getenv(socketVar))
	if err != nil {
		return Answer{}, err
	}
	defer conn.Close()
	if err := json.NewEncoder(conn).Encode(request{tool, args, stdin}); err != nil {
		return Answer{}, err
	}
	var a Answer
	err = json.NewDecoder(conn).Decode(&a)
	return a, err
}
