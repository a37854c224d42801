// Package vault keeps the key that encrypts Secrets in a Vault, where and as the
// stock charm does.
package vault

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/juju/errors"
)

// The faults that each have a cure of their own.
const (
	ErrSealed      = errors.ConstError("Vault is sealed")
	ErrUnreachable = errors.ConstError("Vault does not answer")
)

const (
	callTimeout = 5 * time.Second
	maxAnswer   = 1 << 20
)

// Server is one way to a Vault.
type Server struct {
	URL string `json:"url"`
	// CA is PEM, and is trusted beside the system's authorities.
	CA []byte `json:"ca,omitempty"`
}

// refusal is an answer of Vault's own that is no success.
type refusal struct {
	status  int
	reasons []string
}

func (r refusal) Error() string {
	return fmt.Sprintf("Vault answers %d: %.200s", r.status, cmp.Or(strings.Join(r.reasons, "; "), http.StatusText(r.status)))
}

func isRefusal(err error, status int) bool {
	r, is := errors.AsType[refusal](err)
	return is && r.status == status
}

// client calls the first of a Vault's servers that is in service.
type client struct {
	servers []Server
	// token is sent with each call.
	token string
}

// call drops the servers that it passes over, so that each costs one timeout.
func (c *client) call(ctx context.Context, method, path string, request, answer any) error {
	fault := error(ErrUnreachable)
	for ; len(c.servers) > 0; c.servers = c.servers[1:] {
		err := c.servers[0].call(ctx, method, path, c.token, request, answer)
		if !errors.Is(err, ErrSealed) && !errors.Is(err, ErrUnreachable) {
			return err
		}
		if !errors.Is(fault, ErrSealed) {
			fault = err
		}
	}
	return fault
}

func (s Server) call(ctx context.Context, method, path, token string, request, answer any) error {
	status, body, err := s.send(ctx, method, path, token, request)
	if err != nil {
		if failed, is := errors.AsType[*url.Error](err); is {
			err = failed.Err
		}
		return fmt.Errorf("%w at %s (%w)", ErrUnreachable, s.URL, err)
	}
	var said struct{ Errors []string }
	switch fromVault := json.Unmarshal(body, &said) == nil && said.Errors != nil; {
	case status == http.StatusNoContent && answer == nil:
		return nil
	case status == http.StatusOK && json.Unmarshal(body, answer) == nil:
		return nil
	case !fromVault:
		return fmt.Errorf("%w at %s (something else gave status %d)", ErrUnreachable, s.URL, status)
	case status == http.StatusServiceUnavailable && strings.Contains(string(body), "sealed"):
		return fmt.Errorf("%w at %s", ErrSealed, s.URL)
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests:
		return fmt.Errorf("%w at %s (%w)", ErrUnreachable, s.URL, refusal{status, said.Errors})
	}
	return refusal{status, said.Errors}
}

// send uses no proxy, since a login holds only from the unit's own address. It
// follows no redirect, which would take the token to a server that nobody named.
func (s Server) send(ctx context.Context, method, path, token string, content any) (status int, body []byte, err error) {
	if content != nil {
		if body, err = json.Marshal(content); err != nil {
			return 0, nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, s.URL+"/v1/"+path, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	if token != "" {
		request.Header.Set("X-Vault-Token", token)
	}
	direct := http.Client{
		Timeout:       callTimeout,
		Transport:     &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: s.roots()}},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := direct.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	return response.StatusCode, body, err
}

func (s Server) roots() *x509.CertPool {
	if !strings.HasPrefix(s.URL, "https:") {
		return nil
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	pool.AppendCertsFromPEM(s.CA)
	return pool
}
