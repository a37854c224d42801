// Package reactive runs a charm's handlers.
//
// A Charm is a list of features and an order of phases. Each feature puts
// handlers in some of the phases. A handler declares its conditions and its
// inputs, which are worked out afresh in each hook. No flag records that a
// handler ran, so a retried hook does the same work safely.
package reactive

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"io"
	"net/http"
	"time"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
)

const signingKeyBits = 2048

// Unit is everything that one run of a hook or an action can see and touch.
type Unit struct {
	Env  hooktool.Env
	Juju *hooktool.Client
	Host *host.Host

	Now   func() time.Time
	Sleep func(time.Duration)
	Rand  io.Reader
	// SigningKey makes a key to sign service-account tokens.
	SigningKey func() (*rsa.PrivateKey, error)
	// APITransport carries calls to the API server. Nil means the network.
	APITransport http.RoundTripper
	// Work ends when the hook has had its time.
	Work context.Context
	// Stdout is a hook's standard output, which Juju logs at DEBUG.
	Stdout io.Writer

	steps map[Phase][]*step
	// values holds the facts and results that are known so far.
	values map[any]any
	// reading counts the facts that are being worked out.
	reading int
	// handler and notes belong to the handler that is running.
	handler      string
	notes        *notes
	log          log
	finally      []func()
	mask         func(*Unit, string) string
	commitAnyway bool
}

// NewUnit returns a unit with the real clock and real randomness.
func NewUnit(env hooktool.Env, tools hooktool.Runner, h *host.Host) *Unit {
	watched := *h
	u := &Unit{
		Env:        env,
		Juju:       hooktool.New(tools, env, h.Path(host.StateDir)),
		Host:       &watched,
		Now:        time.Now,
		Sleep:      time.Sleep,
		Rand:       rand.Reader,
		SigningKey: func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, signingKeyBits) },
		Work:       context.Background(),
		Stdout:     io.Discard,
		values:     map[any]any{},
		notes:      &notes{},
	}
	u.Juju.OnChange, u.Host.OnChange = u.Changed, u.Changed
	return u
}

// Context is the parent of every call that the unit makes over the network.
// Each call sets a shorter deadline of its own.
func (u *Unit) Context() context.Context { return u.Work }

// CommitAnyway has Juju commit what has been written, even if a hook tool fails from now on.
func (u *Unit) CommitAnyway() { u.commitAnyway = true }

func (u *Unit) masked(text string) string {
	if u.mask == nil {
		return text
	}
	return u.mask(u, text)
}

// Finally has do run after the last hook tool of a hook or action that succeeds,
// when only Juju's commit is still to come.
func (u *Unit) Finally(do func()) { u.finally = append(u.finally, do) }

// mustAct stops a fact that does more than read.
func (u *Unit) mustAct(what string) {
	if u.reading > 0 {
		panic("a fact may only read Juju, the disk and other facts, but this one " + what)
	}
}
