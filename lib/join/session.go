package join

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/token"
)

const (
	// errLost says that the node's tokens have no claim, as far as the API server knows.
	errLost = errors.ConstError("the claim is gone")
	// errAgain asks for another attempt at once.
	errAgain = errors.ConstError("there is more to do")
)

// session is one run of a command. Each attempt starts from the record on
// disk, so it does not matter who made the attempt before, or how that ended.
type session struct {
	Machine
	record
	// joining is true in Join, which also starts a service that was stopped.
	joining bool
	force   bool
	// These are true once this session has replaced the tokens, or found them dead.
	rotated, lost bool
	// untried is a new request on a node that has joined. Until it has worked, the
	// record keeps the proven one, so that a mistyped flag does not stop the timer.
	untried    *Request
	proven     Request
	invitation token.Value
	// said is the wait that was last told, and is empty once that is over.
	said   string
	saidAt time.Time
	// api has the attempt's one connection. The next attempt makes another, which
	// a balancer may give to a healthier unit.
	api *kube.Client
}

// advance is one attempt to bring the claim, the tokens and the services up to date.
func (s *session) advance(ctx context.Context) (err error) {
	if err := s.load(); err != nil {
		return err
	}
	if s.api, err = kube.New(s.Request.Server, s.Request.CA, "", nil); err != nil {
		return err
	}
	defer s.api.Close()
	if err := s.promote(ctx); err != nil {
		return err
	}
	if s.Tokens == nil {
		if err := s.askForName(ctx); err != nil {
			return err
		}
	}
	if err := cmp.Or(s.keepsName(), s.writeTokens()); err != nil {
		return err
	}
	err = s.keepUp(ctx)
	if errors.Is(err, errLost) {
		// The tokens stay until others work: an API server whose daemon is down refuses good ones too.
		if !s.lost {
			s.Say("the cluster does not know the tokens of %s, which joins afresh", s.Node)
		}
		s.lost = true
		return cmp.Or(s.askForName(ctx), error(errAgain))
	}
	return err
}

// promote takes up the next tokens if they work.
func (s *session) promote(ctx context.Context) error {
	if s.Next == nil {
		return nil
	}
	if _, err := s.api.As(token.Value(s.Next.Kubelet)).JoinSettings(ctx); errors.Is(err, errors.Unauthorized) {
		return nil
	} else if err != nil {
		return s.explain(err)
	}
	s.said = ""
	s.Sleep(ctx, claim.Spread)
	if err := ctx.Err(); err != nil {
		return waiting("the new tokens to reach every control-plane unit")
	}
	s.Tokens, s.Next, s.force = s.Next, nil, false
	if s.Tokens.Renewal {
		s.rotated = true
		s.Say("%s has new tokens, %s and %s", s.Node, s.Tokens.digests().Kubelet.ID, s.Tokens.digests().Proxy.ID)
	}
	return s.save()
}

// askForName creates the claim. It returns nil once the machine has taken up tokens that work.
func (s *session) askForName(ctx context.Context) error {
	invitation, err := s.joinToken()
	if err != nil {
		return doubt{err}
	}
	client := s.api.As(invitation)
	explain := func(err error) error {
		if errors.Is(err, errors.Unauthorized) {
			return doubt{errors.Errorf("cannot join: join token %s has expired, was revoked or is another cluster's. Put a live one from create-join-token in %s",
				invitation.ID(), s.Request.TokenFile)}
		}
		return s.explain(err)
	}
	// An API server that refuses the join token too may refuse everyone, so nothing is given up yet.
	settings, err := client.JoinSettings(ctx)
	if err != nil {
		return explain(err)
	}
	name := s.Node
	if s.Tokens == nil {
		if name, err = s.findName(settings); err != nil {
			return err
		}
	}
	if s.Next == nil || s.Next.Renewal || name != s.Node { // A revocation is meant for a renewal's tokens too.
		s.Node = name
		if err := s.mint(false); err != nil {
			return err
		}
	}
	addresses, err := s.findAddresses(ctx)
	if err != nil {
		return err
	}
	asked := s.Now()
	refusal := client.AskForName(ctx, s.Node, claim.Spec{Addresses: addresses, Tokens: s.Next.digests()})
	if refusal == nil || errors.Is(refusal, errors.AlreadyExists) {
		return s.awaitGrant(ctx, s.Now().Sub(asked))
	}
	if refusal = explain(refusal); !errors.HasType[refused](refusal) {
		return refusal
	}
	// What stands in the way may be this machine's own claim, granted a moment ago.
	if err := s.promote(ctx); err != nil || s.Next == nil {
		return err
	}
	if refusedFor(refusal, claim.Spent) {
		return s.offerOthers(false)
	}
	return refusal
}

// awaitGrant tries the next tokens for a while. That costs the control plane far
// less than asking again, which only a claim that has lost a race needs. An API
// server that took long to answer is busy, and is left alone for as long.
func (s *session) awaitGrant(ctx context.Context, took time.Duration) error {
	pending := waiting("the control plane to grant the name %s", s.Node)
	s.sayWait(pending.Error())
	for i := range grantTries {
		if s.rest(ctx, min(max(took, firstPause<<i), longestGrantPause)); ctx.Err() != nil {
			break
		}
		if err := s.promote(ctx); err != nil || s.Next == nil {
			return err
		}
	}
	return pending
}

// offerOthers mints tokens in place of those that the cluster will not take.
func (s *session) offerOthers(renewal bool) error {
	if err := s.mint(renewal); err != nil {
		return err
	}
	return waiting("the control plane to take new tokens")
}

// keepUp does what is due on a node that has tokens.
func (s *session) keepUp(ctx context.Context) error {
	client := s.api.As(token.Value(s.Tokens.Kubelet))
	settings, err := client.JoinSettings(ctx)
	if errors.Is(err, errors.Unauthorized) {
		return errLost
	} else if err != nil {
		return s.explain(err)
	}
	own, err := s.findAddresses(ctx)
	if err != nil {
		return err
	}
	status, err := s.holdAddresses(ctx, client, own, settings)
	if err != nil {
		return err
	}
	s.untried = nil
	fresh := status.ID != s.Member
	s.Member, s.Addresses, s.IPs = status.ID, status.Addresses, nodeIPs(own)
	if err := s.save(); err != nil {
		return err
	}
	if err := s.configure(settings); err != nil {
		return err
	}
	if fresh || s.joining {
		s.Say("%s has joined pool %s, at %s", s.Node, status.Pool, strings.Join(status.Addresses, ", "))
	}
	return nil
}

// holdAddresses checks in with the addresses that the machine has now.
func (s *session) holdAddresses(ctx context.Context, client *kube.Client, addresses []string, settings claim.Settings) (claim.Status, error) {
	if settings.ExternalCloud {
		// The cloud's controller adds to the Node's addresses, and the kubelet wants them all in its certificate.
		reported, err := client.NodeAddresses(ctx, s.Node)
		if err != nil && !errors.Is(err, errors.NotFound) {
			return claim.Status{}, s.explain(err)
		}
		addresses = withReported(addresses, reported, s.Node)
	}
	status, err := s.checkIn(ctx, client, addresses)
	switch {
	case errors.HasType[refused](err) && len(s.Addresses) > 0:
		// An address that is refused must not hold up the tokens.
		_, withOld := s.checkIn(ctx, client, s.Addresses)
		return status, cmp.Or(withOld, err)
	case err == nil && !slices.Equal(slices.Sorted(slices.Values(addresses)), slices.Sorted(slices.Values(status.Addresses))):
		return status, waiting("the control plane to grant %s", strings.Join(addresses, ", "))
	}
	return status, err
}

// checkIn takes a rotation one step on. It succeeds only when no new tokens are due or on their way.
func (s *session) checkIn(ctx context.Context, client *kube.Client, addresses []string) (claim.Status, error) {
	renewing := s.Next != nil && s.Next.Renewal
	offer := s.Tokens
	if renewing {
		offer = s.Next
	}
	status, err := client.CheckIn(ctx, s.Node, claim.Spec{Addresses: addresses, Tokens: offer.digests()})
	gone := errors.Is(err, errors.Unauthorized) || errors.Is(err, errors.NotFound)
	switch err = s.explain(err); {
	case gone, refusedFor(err, claim.NotHolder): // The API server remembers a good token for ten seconds.
		return status, errLost
	case refusedFor(err, claim.Spent):
		return status, s.offerOthers(true)
	case err != nil:
		return status, err
	case renewing:
		return status, waiting("the new tokens to work")
	case s.force || status.Due && !s.rotated: // Once is enough, however short the TTL.
		return status, cmp.Or(s.mint(true), error(errAgain))
	}
	s.Next = nil // Any were for a fresh join, which has proved needless.
	return status, nil
}
