package registrar

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/juju/errors"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/pools"
	"github.com/muster-charm/muster/lib/token"
)

// world lets a test choose when each daemon hears of each write, which no real
// API server does. tests/e2e runs the same protocol on real ones.
type world struct {
	t       require.TestingT
	now     time.Time
	policy  claim.Policy
	keys    claim.Keys
	rules   pools.Rules
	revoked map[string]bool
	daemons []*daemon

	claims map[string]claim.Claim
	// log has every write in order. A version is a place in it, from 1.
	log []func(*book)
}

type daemon struct {
	*Registrar
	heard int
}

const gpuToken, vmToken = "a00000000001", "a00000000002"

func newWorld(t require.TestingT, daemons int) *world {
	w := &world{
		t: t, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), claims: map[string]claim.Claim{}, revoked: map[string]bool{},
		keys: claim.Keys{Active: claim.Key{ID: "one", Secret: []byte("first")}},
		policy: claim.Policy{
			Generation: 1, TTL: 24 * time.Hour, Overlap: 10 * time.Minute, Units: map[string]string{"metal0": "metal/0"},
			JoinTokens: map[string]claim.Terms{gpuToken: {Pool: "gpu", MaxNodes: 2, NamePattern: "[gm]*"}, vmToken: {Pool: "vm"}},
		},
	}
	for range daemons {
		w.daemons = append(w.daemons, w.newDaemon(claim.Copy{}))
	}
	return w
}

func (w *world) newDaemon(saved claim.Copy) *daemon {
	d := &daemon{Registrar: New(Config{
		Policy: func() (*claim.Policy, pools.Rules) { return &w.policy, w.rules }, Keys: func() *claim.Keys { return &w.keys },
		Revoked: func() func(string) bool { return func(id string) bool { return w.revoked[id] } },
		Taken:   func(id string) bool { return id == gpuToken },
		Now:     func() time.Time { return w.now }, Log: slog.New(slog.DiscardHandler),
	})}
	d.book.restore(saved)
	d.book.nodes = map[string]*node{}
	w.relist(d)
	return d
}

func (w *world) relist(d *daemon) {
	d.heard, d.book.claims, d.book.following, d.book.synced = len(w.log), map[string]*stored{}, w.now, w.now
	for _, c := range w.claims {
		d.book.see(c, &w.keys, w.now)
	}
}

func (w *world) nextVersion() string { return strconv.Itoa(len(w.log) + 1) }

func (w *world) store(c claim.Claim) {
	c.Meta.ResourceVersion = w.nextVersion()
	w.claims[c.Meta.Name] = c
	w.log = append(w.log, func(b *book) { b.see(c, &w.keys, w.now) })
}

func (w *world) deleteClaim(name string) {
	c := w.claims[name]
	delete(w.claims, name)
	w.log = append(w.log, func(b *book) { b.seeDeleted(c, w.now) })
}

func (w *world) setNode(name, pool, ready string, addresses ...string) {
	n := &node{version: w.nextVersion(), pool: pool, addresses: addresses, ready: ready, since: w.now}
	w.log = append(w.log, func(b *book) { b.nodes[name] = n })
}

func (w *world) deleteNode(name string) {
	var o NodeObject
	o.Metadata.Name, o.Metadata.ResourceVersion = name, w.nextVersion()
	w.log = append(w.log, func(b *book) { b.seeNodeDeleted(o, w.now) })
}

// RoundTrip takes the daemons' writes, each on the condition that it names.
func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	var body struct {
		claim.Claim
		Preconditions claim.Meta
	}
	require.NoError(w.t, json.NewDecoder(r.Body).Decode(&body))
	answer, name := httptest.NewRecorder(), path.Base(r.URL.Path)
	switch {
	case path.Dir(r.URL.Path) == nodeFeed.Path:
		w.deleteNode(name)
	case r.Method == http.MethodDelete && w.claims[name].Meta.ResourceVersion == body.Preconditions.ResourceVersion:
		w.deleteClaim(name)
	case r.Method != http.MethodDelete && w.claims[body.Meta.Name].Meta.ResourceVersion == body.Meta.ResourceVersion:
		w.store(body.Claim)
	default:
		answer.WriteHeader(http.StatusConflict)
	}
	return answer.Result(), nil
}

// hear tells d of up to n more writes.
func (w *world) hear(d *daemon, n int) {
	for ; n > 0 && d.heard < len(w.log); n-- {
		w.log[d.heard](d.book)
		d.heard++
	}
}

func (w *world) work(d *daemon) {
	client, err := kube.New("https://api", nil, "", w)
	require.NoError(w.t, err)
	v, _ := d.view()
	d.book.applyEnds(v)
	for _, c := range d.book.chores(d.name, v) {
		if err := c.do(context.Background(), client); !errors.Is(err, kube.Conflict) {
			require.NoError(w.t, err)
		}
	}
}

// settle runs the daemons until they write nothing more.
func (w *world) settle() {
	for round, written := 0, -1; written != len(w.log); round++ {
		require.Less(w.t, round, 100, "the daemons never stop writing")
		written = len(w.log)
		for _, d := range w.daemons {
			w.hear(d, len(w.log))
			w.work(d)
		}
	}
}

func (w *world) pass(d time.Duration) {
	w.now = w.now.Add(d)
	w.settle()
}

type machine struct {
	name           string
	addresses      []string
	kubelet, proxy token.Value
}

func (w *world) machine(name string, addresses ...string) machine {
	return w.renewed(machine{name: name, addresses: addresses})
}

func (w *world) renewed(m machine) machine {
	for _, tok := range []*token.Value{&m.kubelet, &m.proxy} {
		var err error
		*tok, err = token.Mint(rand.Reader)
		require.NoError(w.t, err)
	}
	return m
}

func (m machine) spec() claim.Spec {
	return claim.Spec{Addresses: m.addresses, Tokens: claim.DigestsOf(m.kubelet, m.proxy)}
}

// post creates a machine's claim through d's API server.
func (w *world) post(d *daemon, joinToken string, m machine) (err error) {
	c := claim.New(m.name, m.spec())
	c.Status, err = d.Join(joinToken, c)
	if _, exists := w.claims[m.name]; err == nil && !exists {
		w.store(c)
	}
	return err
}

// join gives a machine its claim and a Ready Node.
func (w *world) join(joinToken, name, address string) machine {
	m := w.machine(name, address)
	require.NoError(w.t, w.post(w.daemons[0], joinToken, m))
	w.setNode(name, w.policy.JoinTokens[joinToken].Pool, "True", address)
	w.settle()
	require.True(w.t, w.works(m))
	return m
}

func (w *world) checkIn(bearer, next machine) (claim.Status, error) {
	c := w.claims[next.name]
	status, err := w.daemons[0].CheckIn(bearer.kubelet.ID(), c, next.spec())
	if err == nil {
		c.Spec, c.Status = next.spec(), status
		w.store(c)
		w.settle()
	}
	return status, err
}

// works reports whether both tokens work, and fails unless every daemon agrees.
func (w *world) works(m machine) bool {
	var answers []bool
	for _, d := range w.daemons {
		for _, tok := range []token.Value{m.kubelet, m.proxy} {
			state := d.Review(tok).State
			answers = append(answers, state.Works())
		}
	}
	require.Len(w.t, slices.Compact(answers), 1)
	return answers[0]
}

func causeOf(err error) claim.Cause {
	refusal, _ := errors.AsType[claim.Refusal](err)
	return refusal.Cause
}
