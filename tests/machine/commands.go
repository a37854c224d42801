package machine

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/tests/kubebin"
)

// relayArg, as the first argument of any program that imports this package,
// turns that program into one of a machine's commands.
const relayArg = "--relay-to-machine"

func init() {
	if len(os.Args) > 3 && os.Args[1] == relayArg {
		r := relay(os.Args[2], os.Args[3:])
		fmt.Fprint(os.Stdout, r.Stdout)
		fmt.Fprint(os.Stderr, r.Stderr)
		os.Exit(r.Code)
	}
}

type result struct {
	Stdout, Stderr string
	Code           int
}

// InstallCommands puts the stand-ins, such as systemctl, in the machine's /usr/bin.
// A process whose environment has Host.Environ then reaches Host.Run.
func (m *Machine) InstallCommands() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// The machine's root may be too long for the path of a socket.
	dir, err := os.MkdirTemp("", "machine")
	if err != nil {
		return err
	}
	socket := filepath.Join(dir, "socket")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return errors.Join(err, os.Remove(dir))
	}
	m.mu.Lock()
	m.closers = append(m.closers, func() {
		listener.Close()
		os.RemoveAll(dir)
	})
	m.mu.Unlock()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go m.serve(conn)
		}
	}()
	for name := range commands {
		if err := writeFile(m.Host.Path("/usr/bin/"+name), kubebin.Wrapper(self, relayArg, socket, name)); err != nil {
			return err
		}
	}
	return nil
}

func (m *Machine) serve(conn net.Conn) {
	defer conn.Close()
	var argv []string
	if err := json.NewDecoder(conn).Decode(&argv); err != nil || len(argv) == 0 {
		return
	}
	out, err := m.Host.Run(argv[0], argv[1:]...)
	r := result{Stdout: string(out)}
	if failed, ok := errors.AsType[*host.CommandError](err); ok {
		r.Code, r.Stderr = failed.Code, failed.Stderr
	} else if err != nil {
		r.Code, r.Stderr = 1, err.Error()
	}
	_ = json.NewEncoder(conn).Encode(r) // The caller may have been killed.
}

func relay(socket string, argv []string) (r result) {
	conn, err := net.Dial("unix", socket)
	if err == nil {
		defer conn.Close()
		err = json.NewEncoder(conn).Encode(argv)
	}
	if err == nil {
		err = json.NewDecoder(conn).Decode(&r)
	}
	if err != nil {
		return result{Code: 1, Stderr: "cannot reach the machine: " + err.Error()}
	}
	return r
}
