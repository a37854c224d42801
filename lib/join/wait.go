package join

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"github.com/juju/errors"
	"golang.org/x/sys/unix"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/kube"
)

const (
	firstPause   = 250 * time.Millisecond
	longestPause = 8 * time.Second
	// A machine tries its new tokens this often before it asks for its name again.
	grantTries, longestGrantPause = 6, 2 * time.Second
	// reminder is how often the same wait is told again.
	reminder = time.Minute
	// benefitOfDoubt covers a join token that is on its way to a unit, and a daemon that restarts.
	benefitOfDoubt = 15 * time.Second
)

// wait is what an attempt lacks that time will bring.
type wait string

func (w wait) Error() string { return "waiting for " + string(w) }

func waiting(format string, args ...any) error { return wait(fmt.Sprintf(format, args...)) }

// doubt is a fault that counts only if it lasts.
type doubt struct{ error }

// refused is a daemon's refusal of a node.
type refused struct {
	claim.Refusal
	node string
}

func (r refused) Error() string { return "the cluster refuses " + r.node + ": " + r.Refusal.Error() }

func refusedFor(err error, cause claim.Cause) bool {
	refusal, ok := errors.AsType[refused](err)
	return ok && refusal.Cause == cause
}

// explain turns the error of an API call into a wait, a doubt or a fault.
func (s *session) explain(err error) error {
	if err == nil {
		return nil
	}
	if refusal, ok := claim.ParseRefusal(err.Error()); ok {
		return refused{refusal, s.Node}
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	invalid, _ := errors.AsType[x509.CertificateInvalidError](err)
	switch {
	case untrusted && invalid.Reason != x509.Expired: // A machine may boot with the wrong time.
		return errors.Errorf("cannot trust %s (%v): use the results server and ca of create-join-token", s.Request.Server, err)
	case errors.Is(err, kube.Unavailable), errors.Is(err, kube.Conflict):
		return waiting("the API server at %s: %v", s.Request.Server, err)
	case errors.Is(err, errors.NotFound):
		return waiting("the control plane's leader to prepare for joins: %v", err)
	case errors.Is(err, errors.Forbidden):
		return doubt{errors.Errorf("cannot join: %v. See that the token is from create-join-token, and that the control plane is active", err)}
	}
	return errors.Annotatef(err, "cannot use the API server at %s", s.Request.Server)
}

// persist makes attempts until one succeeds or fails for good, or ctx ends.
func (s *session) persist(ctx context.Context, attempt func(context.Context) error) error {
	var doubted time.Time
	s.said = ""
	for pause := firstPause; ; {
		err := s.locked(func() error { return attempt(ctx) })
		waits, doubts := errors.HasType[wait](err), errors.HasType[doubt](err)
		now := s.Now()
		if !doubts || doubted.IsZero() {
			doubted = now
		}
		switch {
		case errors.Is(err, errAgain):
			continue
		case doubts && (ctx.Err() != nil || now.Sub(doubted) >= benefitOfDoubt), !doubts && !waits:
			return err
		case ctx.Err() != nil && s.said == "":
			return errors.Errorf("ran out of time %v", err)
		case ctx.Err() != nil:
			return errors.Errorf("ran out of time: %s", s.said) // The last attempt only saw the deadline.
		}
		text := err.Error()
		if doubts {
			text = "trying again: " + text
		}
		s.sayWait(text)
		s.rest(ctx, pause)
		pause = min(2*pause, longestPause)
	}
}

// sayWait says what the machine waits for, unless it has just done so.
func (s *session) sayWait(text string) {
	if now := s.Now(); text != s.said || now.Sub(s.saidAt) >= reminder {
		s.Say("%s", text)
		s.said, s.saidAt = text, now
	}
}

// rest sleeps for up to pause. Machines that boot together must not call together.
func (s *session) rest(ctx context.Context, pause time.Duration) {
	s.Sleep(ctx, pause/2+rand.N(pause/2))
}

// locked keeps the timer and a command that was typed from each other's files.
func (s *session) locked(attempt func() error) error {
	if err := os.MkdirAll(s.Host.Path(s.Dir), 0o700); err != nil {
		return errors.Annotate(err, "cannot make the node's folder: run as root, or give another --dir")
	}
	dir, err := os.Open(s.Host.Path(s.Dir))
	if err != nil {
		return errors.Annotate(err, "cannot open the node's folder")
	}
	defer dir.Close()
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return waiting("another muster that works in %s", s.Dir)
	} else if err != nil {
		return errors.Annotatef(err, "cannot lock %s", s.Dir)
	}
	defer func() { _ = unix.Flock(int(dir.Fd()), unix.LOCK_UN) }() // A child that is being started shares the descriptor.
	return attempt()
}
