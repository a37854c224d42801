package machine

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/tests/cluster/relay"
	"github.com/muster-charm/muster/tests/kubebin"
)

// InstallCommands puts the stand-ins, such as systemctl, in the machine's /usr/bin.
// A process whose environment has Host.Environ then reaches Host.Run. The shim
// is from relay.BuildShim.
func (m *Machine) InstallCommands(shim string) error {
	server, err := relay.Listen()
	if err != nil {
		return err
	}
	server.Serve(commandRunner{m.Host})
	m.mu.Lock()
	m.closers = append(m.closers, server.Close)
	m.mu.Unlock()

	links := m.Host.Path("/usr/libexec")
	if err := os.MkdirAll(links, 0o755); err != nil {
		return err
	}
	for name := range commands {
		link := filepath.Join(links, name)
		if err := os.Symlink(shim, link); err != nil {
			return err
		}
		if err := writeFile(m.Host.Path("/usr/bin/"+name), kubebin.Wrapper("/usr/bin/env", server.Environ(), link)); err != nil {
			return err
		}
	}
	return nil
}

// commandRunner answers the shim with a host's commands.
type commandRunner struct{ host *host.Host }

func (r commandRunner) Run(name string, _ []byte, args ...string) ([]byte, error) {
	out, err := r.host.Run(name, args...)
	if failed, ok := errors.AsType[*host.CommandError](err); ok {
		return out, &hooktool.ToolError{Code: failed.Code, Stderr: failed.Stderr}
	} else if err != nil {
		return out, &hooktool.ToolError{Code: 1, Stderr: err.Error()}
	}
	return out, nil
}
