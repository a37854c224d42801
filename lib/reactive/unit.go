// Package reactive runs a charm's handlers.
//
// A handler declares its conditions. They are worked out afresh in each hook,
// and the handlers run once, in list order. Nothing records that a handler
// ran, so a retried hook does the same work safely.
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
	// SigningKey makes the key that signs a new cluster's service-account tokens.
	SigningKey func() (*rsa.PrivateKey, error)
	// APITransport carries calls to the API server. Nil means the network.
	APITransport http.RoundTripper

	facts  map[any]any
	status board
}

// NewUnit returns a unit with the real clock and real randomness.
func NewUnit(env hooktool.Env, tools hooktool.Runner, h *host.Host) *Unit {
	return &Unit{
		Env:        env,
		Juju:       hooktool.New(tools, env, h.Path(host.StateDir)),
		Host:       h,
		Now:        time.Now,
		Sleep:      time.Sleep,
		Rand:       rand.Reader,
		SigningKey: func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, signingKeyBits) },
	}
}

// Context is the parent of every call that the unit makes over the network.
// Juju sets a hook no deadline, so each call sets its own.
func (*Unit) Context() context.Context { return context.Background() }
