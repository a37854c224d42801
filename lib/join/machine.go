package join

import (
	"context"
	"crypto/x509"
	"io/fs"
	"net/url"
	"strings"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/host"
)

// DefaultDir holds a joined node's files.
const DefaultDir = "/var/lib/muster"

// Machine is a machine that joins a pool, or has joined one.
type Machine struct {
	Host *host.Host
	// Dir is the absolute path of the node's files on Host.
	Dir string
	// Say is told of progress, and of what the machine waits for.
	Say func(format string, args ...any)
	// Now and Sleep are the clock. Sleep returns early when ctx ends.
	Now   func() time.Time
	Sleep func(ctx context.Context, d time.Duration)
}

// Sleep is Machine.Sleep on the real clock.
func Sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// Request is what the operator asks of a join.
type Request struct {
	Server string `json:"server"`
	CA     []byte `json:"ca"`
	// TokenFile holds the join token. It is read whenever the machine has to join afresh.
	TokenFile string `json:"tokenFile"`
	// Name and Addresses are found on the machine if they are empty.
	Name      string   `json:"name,omitempty"`
	Addresses []string `json:"addresses,omitempty"`
	// NoServices leaves alone everything outside Dir.
	NoServices bool `json:"noServices,omitempty"`
}

// Check returns an error unless the request is well formed.
func (r Request) Check() error {
	if u, err := url.Parse(r.Server); err != nil || u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(r.Server, "?#") {
		return errors.New("--server needs the URL of the API, such as https://10.0.0.10:6443")
	}
	if !x509.NewCertPool().AppendCertsFromPEM(r.CA) {
		return errors.New("--ca-file holds no certificate: give it the result ca of create-join-token")
	}
	if r.Name != "" {
		if err := claim.CheckName(r.Name); err != nil {
			return err
		}
	}
	if len(r.Addresses) == 0 {
		return nil
	}
	return errors.Annotate(claim.CheckAddresses(r.Addresses), "cannot use --address")
}

// Join makes the machine a node of the join token's pool. It sets the timer
// first, so Renew takes up a join that a refusal or a reboot has cut short.
func (m Machine) Join(ctx context.Context, request Request) error {
	if err := request.Check(); err != nil {
		return err
	}
	s := &session{Machine: m, joining: true}
	if err := s.persist(ctx, func(context.Context) error { return s.begin(request) }); err != nil {
		return err
	}
	return s.persist(ctx, s.advance)
}

// Renew rotates the node's tokens if they are due or force is set, and joins
// afresh if its claim is gone.
func (m Machine) Renew(ctx context.Context, force bool) error {
	s := &session{Machine: m, force: force}
	if !s.file().Exists(m.Host) {
		return errors.Errorf("cannot find a joined node in %s: run muster join, or give the --dir that it had", m.Dir)
	}
	return s.persist(ctx, s.advance)
}

// begin finds what would stop the join on this machine, and then records the request.
func (s *session) begin(request Request) error {
	if err := s.load(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if s.Tokens != nil {
		s.untried, s.proven = &request, s.Request
	}
	s.Request = request
	if err := s.keepsName(); err != nil {
		return err
	}
	if s.Tokens == nil || request.TokenFile != s.proven.TokenFile {
		if _, err := s.joinToken(); err != nil {
			return err
		}
	}
	if request.NoServices {
		return s.save()
	}
	return s.prepareServices()
}
