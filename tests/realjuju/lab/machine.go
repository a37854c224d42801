package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"text/template"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/tests/proc"
)

const bootTime = 5 * time.Minute

// container is a machine as runc takes it. Its user namespace maps each id to
// itself: that confines root's capabilities, and lets a kubelet carry on when
// it cannot write /proc/sys.
//
//go:embed container.json.tmpl
var container string

var containerTemplate = template.Must(template.New("").Funcs(template.FuncMap{"json": func(text string) (string, error) {
	quoted, err := json.Marshal(text)
	return string(quoted), err
}}).Parse(container))

type lab struct {
	dir, image string

	mu       sync.Mutex
	added    int
	machines map[string]*machine
}

type machine struct {
	Name, Address, Gateway, Cgroup string
	// Shared lists this machine's directories that the container sees, read-only.
	Shared []string

	dir  string
	halt context.CancelFunc
	down chan struct{}
}

// add boots a blank machine, and returns its address once SSH answers.
func (l *lab) add(ctx context.Context) (string, error) {
	l.mu.Lock()
	l.added++
	n := strconv.Itoa(l.added + 1)
	l.mu.Unlock()
	m := &machine{
		Name: "lab-" + n, Address: subnet + n, Gateway: gateway, Cgroup: filepath.Base(l.dir) + "-" + n,
		// mongod may find its libraries beside its own directory.
		Shared: []string{filepath.Dir(filepath.Clean(os.Getenv("MONGO_BIN"))), os.Getenv("KUBE_BIN")},
		dir:    filepath.Join(l.dir, "machines", n), down: make(chan struct{}),
	}
	if err := m.create(ctx, filepath.Join(l.dir, "site")+":"+l.image); err != nil {
		return "", errors.Annotatef(err, "cannot create %s", m.Name)
	}
	var life context.Context
	life, m.halt = context.WithCancel(context.Background())
	go m.keepUp(life)
	l.mu.Lock()
	l.machines[m.Address] = m
	l.mu.Unlock()
	return m.Address, m.awaitSSH(ctx)
}

func (l *lab) discard(address string) {
	l.mu.Lock()
	m := l.machines[address]
	delete(l.machines, address)
	l.mu.Unlock()
	if m != nil {
		m.halt()
		<-m.down
	}
}

func (l *lab) discardAll() {
	l.mu.Lock()
	addresses := slices.Collect(maps.Keys(l.machines))
	l.mu.Unlock()
	for _, address := range addresses {
		l.discard(address)
	}
}

func (m *machine) create(ctx context.Context, layers string) error {
	if err := script(ctx, `
		mkdir -p "$1/upper" "$1/work" "$1/rootfs"
		mount -t overlay -o "lowerdir=$2,upperdir=$1/upper,workdir=$1/work" overlay "$1/rootfs"`, m.dir, layers); err != nil {
		return err
	}
	config, err := os.Create(filepath.Join(m.dir, "config.json"))
	if err != nil {
		return err
	}
	defer config.Close()
	return containerTemplate.Execute(config, m)
}

// keepUp starts the machine's init again whenever it ends, which is how a
// machine without CAP_SYS_BOOT reboots.
func (m *machine) keepUp(life context.Context) {
	defer close(m.down)
	for life.Err() == nil {
		if err := m.run(life); err != nil && life.Err() == nil {
			fmt.Fprintf(os.Stderr, "cannot run %s: %v\n%s\n", m.Name, err, proc.Tail(m.console()))
			return
		}
	}
}

func (m *machine) run(life context.Context) error {
	runc := func(args ...string) *exec.Cmd {
		return exec.Command("runc", append([]string{"--root", filepath.Join(m.dir, "runc")}, args...)...)
	}
	started := time.Now()
	init, err := proc.Start(runc("run", "--bundle", m.dir, m.Name), m.console())
	if err != nil {
		return err
	}
	defer context.AfterFunc(life, func() { _ = runc("kill", m.Name, "KILL").Run() })() // It fails if init has ended.
	if err := init.Wait(); time.Since(started) < 10*time.Second {
		return errors.Errorf("its init ended at once (%v)", err)
	}
	return nil
}

func (m *machine) console() string { return filepath.Join(m.dir, "console.log") }

func (m *machine) awaitSSH(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, bootTime)
	defer cancel()
	for {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", m.Address+":22")
		if err == nil {
			return conn.Close()
		}
		select {
		case <-m.down:
			return errors.Errorf("cannot boot %s", m.Name)
		case <-ctx.Done():
			return errors.Errorf("cannot reach %s: %v\n%s", m.Name, err, proc.Tail(m.console()))
		case <-time.After(time.Second):
		}
	}
}
