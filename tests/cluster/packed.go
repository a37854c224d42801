package cluster

import (
	"bytes"
	"cmp"
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/juju/charm/v12"
	"github.com/juju/errors"

	"github.com/muster-charm/muster/charm/pack/packer"
	"github.com/muster-charm/muster/hooks"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/tests/cluster/relay"
	"github.com/muster-charm/muster/tests/juju"
	"github.com/muster-charm/muster/tests/proc"
)

// The environments of Options.Thrifty. A hook sets its own limit on memory. A
// server keeps two cores: on one it saves nothing, and starts later on a busy machine.
var (
	thriftyHook   = []string{"GOMAXPROCS=1", "GOGC=off"}
	thriftyServer = []string{"GOMAXPROCS=2", "GOGC=400", "GOMEMLIMIT=400MiB"}
)

// build is the charm, packed and then expanded, and the program that stands for every hook tool.
type build struct{ charmDir, shim string }

var packedBuild = sync.OnceValues(func() (build, error) {
	dir, err := workDir()
	if err != nil {
		return build{}, err
	}
	packed, err := packer.Pack(context.Background(), packer.Config{Dist: filepath.Join(dir, "dist")})
	if err != nil {
		return build{}, err
	}
	archive, err := charm.ReadCharmArchive(packed.Charm)
	if err != nil {
		return build{}, err
	}
	b := build{charmDir: filepath.Join(dir, "charm")}
	if err := proc.WriteProgram(func() error { return archive.ExpandTo(b.charmDir) }); err != nil {
		return build{}, err
	}
	b.shim, err = relay.BuildShim(dir)
	return b, err
})

func (cp *ControlPlane) toolsDir() string { return cp.Host.Path("/var/lib/juju/tools") }

// unpack gives the unit the charm's files and links the hook tools, as the agent does.
func (cp *ControlPlane) unpack() error {
	b, err := packedBuild()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(cp.toolsDir(), 0o755); err != nil {
		return err
	}
	for _, tool := range cp.cluster.Tools() {
		if err := os.Symlink(b.shim, filepath.Join(cp.toolsDir(), tool)); err != nil {
			return err
		}
	}
	return filepath.WalkDir(b.charmDir, func(path string, entry fs.DirEntry, err error) error {
		own := cp.CharmDir + strings.TrimPrefix(path, b.charmDir)
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.MkdirAll(own, 0o755)
		}
		if err := os.Remove(own); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return os.Link(path, own)
	})
}

func (cp *ControlPlane) runPacked(hook *juju.Context) error {
	if !cp.unpacked {
		if err := cp.unpack(); err != nil {
			return errors.Annotate(err, "cannot unpack the charm")
		}
		cp.unpacked = true
	}
	cp.wasActive = cp.wasActive || cp.Status.State == hooktool.Active
	if cp.cluster.options.QuickStart && !cp.wasActive {
		return cp.runQuickly(hook)
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(filepath.Join(cp.CharmDir, hook.Program()))
	cmd.Dir, cmd.Stdout, cmd.Stderr = cp.CharmDir, &stdout, &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}

	server, err := relay.Listen()
	if err != nil {
		return err
	}
	// Only the stand-ins are on PATH, so the hook can reach no real command.
	cmd.Env = []string{"PATH=" + cp.toolsDir(), cp.Host.Environ(), server.Environ()}
	if cp.cluster.options.Thrifty {
		cmd.Env = append(cmd.Env, thriftyHook...)
	}
	for name, value := range hook.Environ() {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	if err := cmd.Start(); err != nil {
		server.Close()
		return err
	}
	hook.OnKill = func() { _ = cmd.Process.Kill() }
	m := &meter{Runner: hook, pid: cmd.Process.Pid}
	if cp.cluster.options.Thrifty {
		server.Serve(hook)
	} else {
		server.Serve(m)
	}
	m.cost.CPU, _ = CPUAtExit(m.pid) // Only benchmarks need it, and they refuse a zero.
	err = cmd.Wait()
	server.Close()
	cp.Costs[hook.Record] = m.cost

	// The agent sends both streams to the debug log.
	logLines(hook.Record, "DEBUG", stdout.String())
	logLines(hook.Record, "WARNING", stderr.String())
	return err
}

// runQuickly runs a hook in this process, on the unit's real machine and clock.
func (cp *ControlPlane) runQuickly(hook *juju.Context) error {
	env, err := hook.Env()
	if err != nil {
		return err
	}
	// A program that this process wrote could be too busy to run; see proc.WriteProgram.
	if command := cp.Host.Path(host.Binary); !cp.Host.Exists(host.Binary) {
		if err := cmp.Or(os.MkdirAll(filepath.Dir(command), 0o755), os.Link(cp.Host.Executable, command)); err != nil {
			return err
		}
	}
	h := *cp.Host
	return hooks.Run(reactive.NewUnit(env, hook, &h))
}

func logLines(record *juju.Record, level, text string) {
	for line := range strings.Lines(text) {
		record.Logs = append(record.Logs, juju.Log{Level: level, Message: strings.TrimSuffix(line, "\n")})
	}
}
