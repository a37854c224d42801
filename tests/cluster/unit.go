package cluster

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/kubeconfig"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/tokenfile"
	"github.com/muster-charm/muster/lib/webhook"
	"github.com/muster-charm/muster/tests/juju"
	"github.com/muster-charm/muster/tests/machine"
)

// ControlPlane is one unit of the control plane, with its machine.
type ControlPlane struct {
	*juju.Unit
	Machine *machine.Machine
	Host    *host.Host
	// APIDown makes the API server of a Full unit refuse connections, though
	// its service is running.
	APIDown bool
	// APIFails is a path at which that server answers with an internal error.
	APIFails string
	// Authenticate, if set, answers in place of Muster's webhook on a Bare or
	// Full unit. A Predecessor sets it for as long as its own webhook serves.
	Authenticate func(token.Value) (webhook.Identity, bool)
	// Costs holds what each hook and action of a Packed unit used.
	Costs map[*juju.Record]Cost

	cluster *Cluster
	// store stands for the webhook. onlooker reads the same files and notes no use.
	store, onlooker *webhook.Store
	killAtStep      int
	diskFull        bool
	unpacked        bool
	// wasActive ends Options.QuickStart.
	wasActive bool

	mu sync.Mutex
	// running is the record of the hook that is running, if any.
	running *juju.Record
}

// On returns the control-plane unit for u, making its machine on first use.
func (c *Cluster) On(u *juju.Unit) *ControlPlane {
	c.t.Helper()
	if cp := c.units[u]; cp != nil {
		return cp
	}
	if u == nil {
		c.t.Fatalf("there is no such control-plane unit")
		return nil
	}
	config := machine.Config{Root: must(os.MkdirTemp(c.dir, strings.ReplaceAll(u.Name, "/", "-")+"."))(c), Hostname: u.Hostname}
	u.CharmDir = filepath.Join(config.Root, u.CharmDir)
	if c.options.Mode == Packed {
		config.Executable = filepath.Join(u.CharmDir, "bin", "muster")
		config.Live = []string{machine.Webhook, machine.APIServer}
		if c.options.Thrifty {
			config.KubernetesEnv = thriftyServer
		}
		if c.options.Controllers {
			config.Live = append(config.Live, machine.ControllerManager, machine.Scheduler)
		}
	}
	m := must(machine.New(config))(c)
	cp := &ControlPlane{Unit: u, Machine: m, Host: m.Host, Costs: map[*juju.Record]Cost{}, cluster: c}
	c.units[u] = cp
	cp.RestartWebhook()
	cp.Host.Run = cp.counting(m.Host.Run)
	if c.options.Mode == Packed {
		c.check(m.InstallCommands(must(packedBuild())(c).shim))
	}
	return cp
}

// RestartWebhook makes the stand-in for the webhook forget its last good copy
// of the files. For a Packed unit's real one, use Machine.Crash.
func (cp *ControlPlane) RestartWebhook() {
	config := webhook.StoreConfig{TokenFile: cp.Host.Path(host.TokenFile), GuardFile: cp.Host.Path(host.GuardFile), Now: cp.cluster.Now}
	config.RevokedFiles = []string{cp.Host.Path(webhook.RevokedInMemory), cp.Host.Path(webhook.RevokedOnDisk)}
	config.JoinedDir = cp.Host.Path(host.JoinedDir)
	cp.onlooker = webhook.NewStore(config)
	config.UsageFile = cp.Host.Path(host.UsageFile)
	cp.store = webhook.NewStore(config)
}

// Accepts reports whether the unit's files accept a token. It does not count
// as a use.
func (cp *ControlPlane) Accepts(tok token.Value) bool {
	_, ok := cp.onlooker.Authenticate(tok)
	return ok
}

// Review presents a token to the unit, which counts as a use. A Packed unit's
// API server answers, and may remember a good token for ten seconds.
func (cp *ControlPlane) Review(tok token.Value) (webhook.Identity, bool) {
	c := cp.cluster
	c.t.Helper()
	if c.options.Mode == Packed {
		return cp.whoAmI(tok)
	}
	if cp.Authenticate != nil {
		return cp.Authenticate(tok)
	}
	identity, ok := cp.store.Authenticate(tok)
	c.check(cp.store.FlushUsage())
	return identity, ok
}

// UseOwnTokens presents the tokens that the unit's own services would.
func (cp *ControlPlane) UseOwnTokens() {
	cp.cluster.t.Helper()
	for _, path := range cp.Host.Glob(host.StateDir + "/tokens/*") {
		cp.Review(token.Value(strings.TrimSpace(string(cp.ReadFile(path)))))
	}
	if cp.Host.Exists(host.AdminKubeconfig) {
		cp.Review(cp.AdminToken())
	}
}

// AdminToken returns the token in the unit's /root/.kube/config.
func (cp *ControlPlane) AdminToken() token.Value {
	cp.cluster.t.Helper()
	return must(kubeconfig.Parse(cp.ReadFile(host.AdminKubeconfig)))(cp.cluster).Token
}

// ReadFile returns the content of a file that must exist on the unit.
func (cp *ControlPlane) ReadFile(path string) []byte {
	cp.cluster.t.Helper()
	return must(cp.Host.ReadFile(path))(cp.cluster)
}

// WriteFile replaces a file on the unit, as its operator might.
func (cp *ControlPlane) WriteFile(path string, data []byte) {
	cp.cluster.t.Helper()
	cp.cluster.check(host.WriteAtomic(cp.Host.Path(path), data, 0o600))
}

// Rows returns the rows of the unit's token file.
func (cp *ControlPlane) Rows() []tokenfile.Row {
	cp.cluster.t.Helper()
	return must(tokenfile.Parse(cp.ReadFile(host.TokenFile)))(cp.cluster).Rows
}

// MustRun runs an action and returns its results. It stops the test if the
// action fails.
func (cp *ControlPlane) MustRun(action string, params juju.Params) map[string]string {
	cp.cluster.t.Helper()
	record := cp.Run(action, params)
	if record.Failure != "" {
		cp.cluster.t.Fatalf("%s failed: %s\n%s", record, record.Failure, record.LogText())
	}
	return record.Results
}

func (cp *ControlPlane) close() { cp.Machine.Close() }

// watch runs a hook, and notes in its record what it did to the machine.
func (cp *ControlPlane) watch(hook *juju.Context, run func(*ControlPlane, *juju.Context) error) error {
	cp.setRunning(hook.Record)
	defer cp.setRunning(nil)
	if !cp.cluster.options.Unwatched {
		before := cp.stampFiles()
		defer func() { hook.Record.Files = changedFiles(before, cp.stampFiles()) }()
	}
	return run(cp, hook)
}

func (cp *ControlPlane) setRunning(record *juju.Record) {
	cp.mu.Lock()
	defer cp.mu.Unlock()
	cp.running = record
}

// counting returns run, with each command noted in the running hook's record.
func (cp *ControlPlane) counting(run func(string, ...string) ([]byte, error)) func(string, ...string) ([]byte, error) {
	return func(name string, args ...string) ([]byte, error) {
		cp.mu.Lock()
		if cp.running != nil {
			cp.running.Commands = append(cp.running.Commands, strings.Join(append([]string{name}, args...), " "))
		}
		cp.mu.Unlock()
		for {
			// A program that was just written is busy while a child that
			// another test has forked still holds its descriptor.
			if out, err := run(name, args...); !errors.Is(err, syscall.ETXTBSY) {
				return out, err
			}
			time.Sleep(time.Millisecond)
		}
	}
}

// notByHooks holds what Juju and the running services write.
var notByHooks = []string{
	"/var/lib/juju", "/var/log", host.CDKDir + "/audit/audit.log", host.UsageFile, host.StateDir + "/.usage.json.new",
	host.JoinedDir + "/" + claim.CopyFile, host.JoinedDir + "/." + claim.CopyFile + ".new",
}

type fileStamp struct {
	inode    uint64
	size     int64
	mode     fs.FileMode
	modified time.Time
}

func (cp *ControlPlane) stampFiles() map[string]fileStamp {
	stamps := map[string]fileStamp{}
	err := filepath.WalkDir(cp.Host.Root, func(path string, entry fs.DirEntry, err error) error {
		path = strings.TrimPrefix(path, cp.Host.Root)
		ignored := slices.Contains(notByHooks, path)
		switch {
		case errors.Is(err, fs.ErrNotExist): // It vanished during the walk.
		case err != nil:
			return err
		case entry.IsDir() && ignored:
			return fs.SkipDir
		case !entry.IsDir() && !ignored:
			if info, err := entry.Info(); err == nil {
				stamps[path] = fileStamp{info.Sys().(*syscall.Stat_t).Ino, info.Size(), info.Mode(), info.ModTime()}
			}
		}
		return nil
	})
	cp.cluster.check(err)
	return stamps
}

func changedFiles(before, after map[string]fileStamp) []string {
	for path, stamp := range after {
		if before[path] == stamp {
			delete(before, path)
		} else {
			before[path] = stamp
		}
	}
	return slices.Sorted(maps.Keys(before))
}
