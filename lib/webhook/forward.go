package webhook

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/tokenfile"
)

const (
	// forwardTimeout is far below the API server's 30 seconds, so that a hung
	// endpoint costs its users a prompt refusal.
	forwardTimeout = 3 * time.Second
	// maxForwards keeps a hung endpoint from taking up the 250 streams of the
	// API server's connection, which Muster's own tokens share.
	maxForwards = 64
)

// Direct stands in a forward file for "no proxy, whatever the environment says".
const Direct = "direct"

// route is the content of a forward file: a URL, and perhaps a line with its proxy.
type route struct{ url, proxy string }

type routeKey struct{}

// proxyOf follows the route in a request's context, so a new proxy needs no restart.
func proxyOf(request *http.Request) (*url.URL, error) {
	switch r, _ := request.Context().Value(routeKey{}).(route); r.proxy {
	case "":
		return http.ProxyFromEnvironment(request)
	case Direct:
		return nil, nil
	default:
		if proxy, err := url.Parse(r.proxy); err == nil && proxy.Host != "" {
			return proxy, nil
		}
		return nil, errors.New("its proxy is not a URL")
	}
}

// forwarder asks another webhook about tokens that are not in the file.
type forwarder struct {
	endpoint *watched[route]
	client   *http.Client
	slots    chan struct{}
}

// newForwarder reads the route from path. With no path, no file or an
// empty file, it forwards nothing.
func newForwarder(path string, log *slog.Logger) *forwarder {
	failures := &throttledLog{log: log}
	load := func(route) (route, error) {
		data, err := tokenfile.ReadBytes(path)
		if errors.Is(err, fs.ErrNotExist) {
			return route{}, nil
		} else if err != nil {
			failures.warn("forwarding nothing: " + err.Error())
		}
		endpoint, proxy, _ := strings.Cut(strings.TrimSpace(string(data)), "\n")
		return route{strings.TrimSpace(endpoint), strings.TrimSpace(proxy)}, err
	}
	return &forwarder{
		endpoint: watch(load, path),
		slots:    make(chan struct{}, maxForwards),
		client: &http.Client{
			Timeout: forwardTimeout,
			Transport: &http.Transport{
				Proxy: proxyOf, MaxConnsPerHost: maxForwards, MaxIdleConnsPerHost: maxForwards,
				IdleConnTimeout: time.Minute, TLSHandshakeTimeout: forwardTimeout,
			},
			// A redirect would take the token where the operator never sent it.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
}

// takes reports whether an unknown token is to be forwarded. One of Muster's
// stays here, even if it was pasted with something before it.
func (f *forwarder) takes(tok string) bool {
	return tok != "" && !strings.Contains(tok, "muster_") && f.endpoint.get().url != ""
}

func (f *forwarder) review(ctx context.Context, request reviewRequest) (reviewStatus, result) {
	status, err := f.ask(ctx, f.endpoint.get(), request)
	switch {
	case err != nil:
		return reviewStatus{Error: "cannot ask authn-webhook-endpoint: " + err.Error()}, forwardFailed
	case !status.Authenticated || status.User == nil || status.User.Username == "":
		return reviewStatus{}, forwardRefused
	}
	// Only Muster may put one of its token ids in the audit log.
	if slices.ContainsFunc(status.User.Extra[token.CredentialKey], func(id string) bool { return strings.HasPrefix(id, token.CredentialPrefix) }) {
		delete(status.User.Extra, token.CredentialKey)
	}
	return reviewStatus{Authenticated: true, User: status.User, Audiences: status.Audiences}, forwardAccepted
}

// ask returns errors that hold neither the URL, which may have a password in
// it, nor the answer, which may echo the token.
func (f *forwarder) ask(ctx context.Context, endpoint route, request reviewRequest) (reviewStatus, error) {
	select {
	case f.slots <- struct{}{}:
		defer func() { <-f.slots }()
	default:
		return reviewStatus{}, errors.Errorf("%d reviews are already waiting for it", maxForwards)
	}
	body, err := json.Marshal(request)
	if err != nil {
		return reviewStatus{}, err
	}
	post, err := http.NewRequestWithContext(context.WithValue(ctx, routeKey{}, endpoint), http.MethodPost, endpoint.url, bytes.NewReader(body))
	if err != nil {
		return reviewStatus{}, errors.New("it is not a URL")
	}
	post.Header.Set("Content-Type", "application/json")
	answer, err := f.client.Do(post)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return reviewStatus{}, urlErr.Err
	} else if err != nil {
		return reviewStatus{}, err
	}
	defer func() { _ = answer.Body.Close() }()
	return readAnswer(answer)
}

func readAnswer(answer *http.Response) (reviewStatus, error) {
	switch code := answer.StatusCode; {
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		return reviewStatus{}, nil
	case code < http.StatusOK || code >= http.StatusMultipleChoices:
		return reviewStatus{}, errors.Errorf("it answered with HTTP status %d", code)
	}
	var response struct{ Status reviewStatus }
	if json.NewDecoder(io.LimitReader(answer.Body, maxReviewBytes)).Decode(&response) != nil {
		return reviewStatus{}, errors.New("its answer is not a TokenReview of at most 128 KiB")
	}
	return response.Status, nil
}
