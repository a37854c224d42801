// Command lab runs a command beside a Juju controller of its own.
//
//	JUJU_BIN=dir MONGO_BIN=dir lab COMMAND...
//
// The controller, and each machine that the command asks for, is a container
// with real systemd. They share a network namespace's bridge with the command,
// and nothing there has a route outward. All of it ends with the command.
package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/tests/kubebin"
)

const (
	subnet  = "10.213.0."
	gateway = subnet + "1"
	// service is where the command asks for machines.
	service = gateway + ":8080"
	bridge  = "lab0"
	// dirVariable is set for the copy of lab that runs inside the namespaces.
	dirVariable = "MUSTER_LAB_DIR"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	run := outside
	if os.Getenv(dirVariable) != "" {
		run = inside
	}
	err := run(ctx, os.Args[1:])
	stop()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		os.Exit(exit.ExitCode())
	} else if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// outside does what needs the network, then runs lab again in new namespaces.
func outside(ctx context.Context, command []string) error {
	if len(command) == 0 {
		return errors.New("usage: JUJU_BIN=dir MONGO_BIN=dir lab COMMAND")
	}
	if err := checkHost(); err != nil {
		return errors.Annotate(err, "cannot bootstrap a controller")
	}
	programs, err := kubebin.FindContext(ctx)
	if err != nil {
		return err
	}
	if err := installImage(ctx); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "muster-lab")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	cmd := attached(ctx, append([]string{"/proc/self/exe"}, command...))
	cmd.Env = append(os.Environ(), dirVariable+"="+dir, "KUBE_BIN="+filepath.Dir(programs["kubelet"]))
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNET, Unshareflags: syscall.CLONE_NEWNS}
	return cmd.Run()
}

func checkHost() error {
	if os.Geteuid() != 0 {
		return errors.New("its machines need root: run as root, or unset JUJU_BIN to use the current controller")
	}
	for _, need := range []struct{ variable, program string }{
		{"JUJU_BIN", "juju"}, {"JUJU_BIN", "jujud"}, {"JUJU_BIN", "jujuc"}, {"MONGO_BIN", "mongod"},
	} {
		dir := os.Getenv(need.variable)
		if _, err := os.Stat(filepath.Join(dir, need.program)); err != nil || !filepath.IsAbs(dir) {
			return errors.Errorf("set %s to the absolute path of a directory that holds %s", need.variable, need.program)
		}
	}
	for _, program := range []string{"runc", "debootstrap", "ip", "ssh", "scp", "ssh-keygen"} {
		if _, err := exec.LookPath(program); err != nil {
			return errors.Errorf("%s is missing: install runc, debootstrap, iproute2 and openssh-client", program)
		}
	}
	return nil
}

func inside(ctx context.Context, command []string) error {
	l := &lab{dir: os.Getenv(dirVariable), machines: map[string]*machine{}}
	defer l.discardAll()
	if err := script(ctx, `
		mount -t proc proc /proc
		mount --bind /dev/null /etc/resolv.conf
		ip link set lo up
		ip link add "$1" up type bridge
		ip address add "$2/24" dev "$1"`, bridge, gateway); err != nil {
		return errors.Annotate(err, "cannot make the machines' network")
	}
	listener, err := net.Listen("tcp", service)
	if err != nil {
		return err
	}
	defer listener.Close()
	go func() { _ = http.Serve(listener, l.handler()) }() // It ends when the listener closes.

	if err := l.writeSite(ctx); err != nil {
		return errors.Annotate(err, "cannot prepare the machines' files")
	}
	if err := l.bootstrap(ctx); err != nil {
		return errors.Annotate(err, "cannot bootstrap a controller")
	}
	return attached(ctx, command).Run()
}

// handler answers POST /machines with the address of a blank machine, and
// DELETE /machines/ADDRESS by discarding it.
func (l *lab) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /machines", func(w http.ResponseWriter, r *http.Request) {
		address, err := l.add(r.Context())
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		fmt.Fprint(w, address)
	})
	mux.HandleFunc("DELETE /machines/{address}", func(_ http.ResponseWriter, r *http.Request) { l.discard(r.PathValue("address")) })
	return mux
}

// attached returns a command on lab's own streams, which may tidy up when ctx ends.
func attached(ctx context.Context, command []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}

// script runs shell commands up to the first that fails.
func script(ctx context.Context, text string, args ...string) error {
	cmd := exec.CommandContext(ctx, "sh", append([]string{"-ec", text, "sh"}, args...)...)
	cmd.WaitDelay = time.Second // A cancelled shell's children keep its output open.
	if out, err := cmd.CombinedOutput(); err != nil {
		return errors.New(cmp.Or(strings.TrimSpace(string(out)), err.Error()))
	}
	return nil
}
