package cluster

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/apiserver"
	"github.com/muster-charm/muster/tests/charms"
	"github.com/muster-charm/muster/tests/juju"
	"github.com/muster-charm/muster/tests/pki"
)

// TB is the part of testing.TB that a cluster needs. rapid.T has it too.
type TB interface {
	juju.TB
	Cleanup(func())
	Failed() bool
	Logf(format string, args ...any)
}

// Mode says how much of a cluster is real.
type Mode int

const (
	// Bare runs the hooks in this process, on real files and a fake clock,
	// with nothing related. Tokens flow, but there is no API server.
	Bare Mode = iota
	// Full adds easyrsa, etcd, containerd and calico, so that units become
	// active. No service really runs; the units' API calls go to a real
	// kube-apiserver that clusters take turns to use.
	Full
	// Packed runs the packed charm as processes, on the real clock. Each
	// unit really runs its webhook and its kube-apiserver, on a real etcd.
	Packed
)

// Options says what to deploy. The zero value is one Bare unit.
type Options struct {
	Mode Mode
	// Name is the application's. The default is "cp".
	Name string
	// Units defaults to 1.
	Units  int
	Config map[string]string
	// Seed decides the order of hooks and, in this process, the tokens.
	Seed  uint64
	Juju4 bool

	// Without names applications to leave out of a Full or Packed cluster:
	// "easyrsa", "etcd", "containerd" or "calico".
	Without []string
	// Snaps leaves the kubernetes resource out of a Full cluster. A Bare
	// one never has it.
	Snaps bool
	// Controllers makes Packed units also run the real controller manager
	// and scheduler.
	Controllers bool
	// Thrifty has Go run a Packed unit's hooks and servers on few
	// cores, and collect garbage late. It saves CPU time, and spoils Costs.
	Thrifty bool
	// QuickStart runs a Packed unit's hooks in this process until the unit is
	// first active. Its services are as real as ever.
	QuickStart bool
	// Unwatched leaves Record.Files empty, which saves two walks of the
	// unit's root in each hook.
	Unwatched bool
	// NeverUp makes a Bare cluster one whose API server has never run, so that
	// workers wait. Otherwise it is one whose API server ran once, and is down.
	NeverUp bool
	// Predecessor returns a charm to deploy in Muster's place. To take over
	// from it, call App.Refresh with Cluster.Muster.
	Predecessor func(*Cluster) *juju.Charm
}

// Cluster is a model with a control plane in it.
type Cluster struct {
	*juju.Model
	// App is the control-plane application.
	App *juju.Application
	// CA signs the certificates of easyrsa and etcd.
	CA *pki.CA
	// Each stand-in is nil until it is added.
	EasyRSA    *charms.EasyRSA
	Etcd       *charms.Etcd
	Containerd *charms.Containerd
	Calico     *charms.Calico

	t       TB
	options Options
	dir     string
	units   map[*juju.Unit]*ControlPlane
	now     atomic.Int64
	random  *rand.ChaCha8
	// signingKeys counts the service-account keys that the units have made.
	signingKeys int
	// api is what a Full cluster has borrowed, and etcd is a Packed one's own.
	api  *borrowedAPI
	etcd *apiserver.Etcd
}

// Start deploys a cluster and runs its first hooks. A Packed cluster with
// nothing left out is active when Start returns.
func Start(t TB, options Options) *Cluster {
	t.Helper()
	c := Deploy(t, options)
	c.Settle()
	if options.Mode == Packed && len(options.Without) == 0 && options.Predecessor == nil {
		c.WaitActive()
	}
	return c
}

// Deploy is Start without running any hook.
func Deploy(t TB, options Options) *Cluster {
	t.Helper()
	if test, ok := t.(*testing.T); ok && options.Mode != Bare && testing.Short() {
		test.Skip("-short leaves out Full and Packed clusters")
	}
	c := &Cluster{
		Model:   juju.NewModel(t, juju.Options{Seed: options.Seed, Juju4: options.Juju4}),
		t:       t,
		options: options,
		units:   map[*juju.Unit]*ControlPlane{},
	}
	var seed [32]byte
	copy(seed[:], fmt.Sprint(options.Seed))
	c.random = rand.NewChaCha8(seed)
	c.now.Store(options.Mode.start().UnixNano())
	c.dir = must(os.MkdirTemp(must(workDir())(c), "cluster"))(c)
	t.Cleanup(c.close)
	c.CA = must(pki.NewCA("cluster CA"))(c)
	if options.Mode == Full {
		c.api = must(borrowAPI())(c)
	}

	charm := c.Muster()
	if options.Predecessor != nil {
		charm = options.Predecessor(c)
	}
	c.App = c.Deploy(cmp.Or(options.Name, "cp"), charm, cmp.Or(options.Units, 1))
	c.App.SetConfig(options.Config)
	if options.Mode == Bare && !options.NeverUp {
		c.Admit()
		c.AfterHook(func(*juju.Record) { c.Admit() }) // A refresh can make the peer relation anew.
	}
	if options.Mode != Bare {
		if options.Predecessor == nil {
			c.AttachResources()
		}
		c.addBundle()
	}
	return c
}

// Admit leaves the mark of an API server that has had Muster's admission rules.
func (c *Cluster) Admit() {
	for _, peers := range c.App.Relations("peer") {
		peers.SetAppBag(c.App, juju.Bag{"muster-admitted": "true"})
	}
}

// must stops the test on an error, and otherwise gives the value:
// must(os.ReadFile(name))(c).
func must[T any](value T, err error) func(*Cluster) T {
	return func(c *Cluster) T {
		c.t.Helper()
		c.check(err)
		return value
	}
}

func (c *Cluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("%v", err)
	}
}

func (c *Cluster) close() {
	if c.t.Failed() {
		c.t.Logf("%s", c.Describe())
	}
	for _, cp := range c.units {
		cp.close()
	}
	if c.etcd != nil {
		c.etcd.Stop()
	}
	if c.api != nil {
		c.api.giveBack()
	}
	if err := os.RemoveAll(c.dir); err != nil {
		c.t.Logf("cannot remove the cluster's files: %v", err)
	}
}

// Muster returns a new revision of the charm, to refresh to.
func (c *Cluster) Muster() *juju.Charm {
	c.t.Helper()
	dispatch := (*ControlPlane).runInProcess
	if c.options.Mode == Packed {
		dispatch = (*ControlPlane).runPacked
	}
	return must(sourceCharm())(c).With(func(hook *juju.Context) error {
		return c.On(hook.Unit).watch(hook, dispatch)
	})
}

// CP returns the control-plane unit with a number.
func (c *Cluster) CP(number int) *ControlPlane {
	c.t.Helper()
	return c.On(c.mustUnit(c.App, number))
}

func (c *Cluster) mustUnit(app *juju.Application, number int) *juju.Unit {
	c.t.Helper()
	u := c.Unit(fmt.Sprintf("%s/%d", app.Name, number))
	if u == nil {
		c.t.Fatalf("there is no unit %s/%d", app.Name, number)
	}
	return u
}

// Leader returns the control-plane unit that holds the lease.
func (c *Cluster) Leader() *ControlPlane { return c.On(c.App.Leader()) }

// ControlPlanes returns the control-plane units that are not gone.
func (c *Cluster) ControlPlanes() []*ControlPlane {
	var all []*ControlPlane
	for _, u := range c.App.Units() {
		all = append(all, c.On(u))
	}
	return all
}

// AddControlPlane adds a control-plane unit.
func (c *Cluster) AddControlPlane() *ControlPlane { return c.On(c.App.AddUnit()) }

// Peers returns the peer relation.
func (c *Cluster) Peers() *juju.Relation { return c.App.Relations("peer")[0] }

// MustRun runs an action on the leader, and returns its results. It stops the
// test if the action fails, and does not settle.
func (c *Cluster) MustRun(action string, params juju.Params) map[string]string {
	c.t.Helper()
	return c.Leader().MustRun(action, params)
}

// Accepts reports whether every control-plane unit's files accept a token. It
// does not count as a use.
func (c *Cluster) Accepts(tok token.Value) bool {
	return !slices.ContainsFunc(c.ControlPlanes(), func(cp *ControlPlane) bool { return !cp.Accepts(tok) })
}

// Refuses reports whether no control-plane unit's files accept a token.
func (c *Cluster) Refuses(tok token.Value) bool {
	return !slices.ContainsFunc(c.ControlPlanes(), func(cp *ControlPlane) bool { return cp.Accepts(tok) })
}

// Use presents each token to the leader, and stops the test if one is refused.
func (c *Cluster) Use(tokens ...token.Value) {
	c.t.Helper()
	for _, tok := range tokens {
		if _, ok := c.Leader().Review(tok); !ok {
			c.t.Fatalf("%s refuses the token with id %q", c.Leader(), tok.ID())
		}
	}
}

// start is where the fake clock begins. With no real server to agree with, it is
// fixed, so that a test does the same on any day and at any hour.
func (m Mode) start() time.Time {
	if m == Bare {
		return time.Date(2026, time.June, 1, 9, 0, 0, 0, time.UTC)
	}
	return time.Now().Truncate(time.Second)
}

// Now returns the units' time.
func (c *Cluster) Now() time.Time {
	if c.options.Mode == Packed {
		return time.Now()
	}
	return time.Unix(0, c.now.Load()).UTC()
}

// Advance moves the fake clock. It runs no hook; follow it with UpdateStatus.
func (c *Cluster) Advance(d time.Duration) {
	c.t.Helper()
	if c.options.Mode == Packed {
		c.t.Fatalf("a Packed cluster runs on the real clock")
	}
	c.now.Add(int64(d))
}

// WaitActive runs update-status until every control-plane unit is active.
func (c *Cluster) WaitActive() {
	c.t.Helper()
	active := func() bool {
		return !slices.ContainsFunc(c.App.Units(), func(u *juju.Unit) bool { return u.Status.State != hooktool.Active })
	}
	if !active() {
		c.UpdateUntil("every control-plane unit is active", active)
	}
}

// UpdateUntil runs update-status until done, and stops the test after three
// minutes. A Packed cluster's hooks are costly, so they come seconds apart.
func (c *Cluster) UpdateUntil(what string, done func() bool) {
	c.t.Helper()
	pause := quickPoll
	if c.options.Mode == Packed {
		pause = 2 * time.Second
	}
	c.poll(what, pause, func() bool {
		c.UpdateStatus()
		return done()
	})
}

const quickPoll = 200 * time.Millisecond

// Eventually polls until done, and stops the test after three minutes.
func (c *Cluster) Eventually(what string, done func() bool) {
	c.t.Helper()
	c.poll(what, quickPoll, done)
}

// poll slows down as it goes, to five times the first pause.
func (c *Cluster) poll(what string, pause time.Duration, done func() bool) {
	c.t.Helper()
	for began := time.Now(); !done(); time.Sleep(min(pause+time.Since(began)/3, 5*pause)) {
		if time.Since(began) > 3*time.Minute {
			c.t.Fatalf("gave up waiting until %s", what)
		}
	}
}
