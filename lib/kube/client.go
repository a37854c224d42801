// Package kube makes the few Kubernetes API calls that Muster needs.
//
// Every call has a short deadline and none is retried: a hook that cannot reach
// the API server says so and moves on, and the next hook tries again.
package kube

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/token"
)

const (
	// readyTimeout outlasts the API server's own two-second check of etcd.
	readyTimeout = 5 * time.Second
	// requestTimeout outlasts one admission webhook that hangs for its default ten seconds.
	requestTimeout = 15 * time.Second
	// pageSize keeps a page of large Nodes to a few megabytes.
	pageSize = "250"
	// fieldManager names Muster in an object's managedFields.
	fieldManager = "muster"

	typeJSON       = "application/json"
	typeMergePatch = "application/merge-patch+json"
	typeApplyPatch = "application/apply-patch+yaml"
)

// Client talks to one API server as one user. Once a call gets no answer, later
// calls fail at once until Ready succeeds, so a server that hangs costs a hook
// one timeout. A Client is not safe for concurrent use.
type Client struct {
	// OnChange, if set, is told of each write that succeeds.
	OnChange func(what string)
	// Memory lets Ensure tell a deleted object from one that it has yet to make.
	Memory Memory

	server string
	token  token.Value
	http   *http.Client
	silent error
	// answer is reused, so that page after page makes no garbage.
	answer bytes.Buffer
	// resources are the kinds that discovery has told of so far.
	resources map[Kind]resource
	// managed holds Muster's objects, of each kind that has been listed since the
	// last write or call of Ready. Sets have most of their kinds in common.
	managed map[Kind][]Object
}

// New returns a client that trusts only the PEM certificates in ca. A transport
// that is not nil carries the requests instead, and ca is then unused.
func New(server string, ca []byte, tok token.Value, transport http.RoundTripper) (*Client, error) {
	if transport == nil {
		roots := x509.NewCertPool()
		if !roots.AppendCertsFromPEM(ca) {
			return nil, errors.New("cannot trust the API server: the CA file holds no certificate")
		}
		// No proxy: a model's proxy settings must not carry the admin token off the machine.
		transport = &http.Transport{
			TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
			IdleConnTimeout: requestTimeout,
			// The server is on this machine.
			DisableCompression: true,
		}
	}
	noRedirects := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{
		Memory:    noMemory{},
		server:    strings.TrimSuffix(server, "/"),
		token:     tok,
		http:      &http.Client{Transport: transport, CheckRedirect: noRedirects},
		resources: map[Kind]resource{},
		managed:   map[Kind][]Object{},
	}, nil
}

// Ready returns nil when the API server accepts the client's token and passes
// its own readiness checks.
func (c *Client) Ready(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	c.silent = nil
	clear(c.managed)
	return c.get(ctx, "/readyz", nil)
}

func (c *Client) get(ctx context.Context, path string, into any) error {
	return c.send(ctx, http.MethodGet, path, "", nil, into)
}

func (c *Client) create(ctx context.Context, collection string, object any) error {
	return c.send(ctx, http.MethodPost, collection+"?fieldManager="+fieldManager, typeJSON, object, nil)
}

func (c *Client) patch(ctx context.Context, path string, patch any) error {
	return c.send(ctx, http.MethodPatch, path+"?fieldManager="+fieldManager, typeMergePatch, patch, nil)
}

// remove deletes an object. One that is already gone is no error.
func (c *Client) remove(ctx context.Context, path string, options any) error {
	err := c.send(ctx, http.MethodDelete, path, typeJSON, options, nil)
	if errors.Is(err, errors.NotFound) {
		return nil
	}
	return err
}

// eachPage calls read with the path of each page of a collection. Read returns
// that page's continue token.
func eachPage(collection string, query url.Values, read func(path string) (next string, err error)) error {
	query.Set("limit", pageSize)
	for {
		next, err := read(collection + "?" + query.Encode())
		if err != nil || next == "" {
			return err
		}
		query.Set("continue", next)
	}
}

// eachItem hands over a collection's objects, holding only one page at a time.
// It returns the collection's version.
func eachItem[T any](ctx context.Context, c *Client, collection string, query url.Values, each func(T)) (version string, err error) {
	err = eachPage(collection, query, func(path string) (string, error) {
		var page struct {
			Metadata struct{ Continue, ResourceVersion string }
			Items    []T
		}
		if err := c.get(ctx, path, &page); err != nil {
			return "", err
		}
		for _, item := range page.Items {
			each(item)
		}
		version = page.Metadata.ResourceVersion
		return page.Metadata.Continue, nil
	})
	return version, err
}

// list reads a whole collection.
func list[T any](ctx context.Context, c *Client, collection string, query url.Values) ([]T, error) {
	var items []T
	if _, err := eachItem(ctx, c, collection, query, func(item T) { items = append(items, item) }); err != nil {
		return nil, err
	}
	return items, nil
}

// send makes one request. Body and into are JSON values, and either may be nil.
// The answer comes as protobuf if into is a protobufAnswer.
func (c *Client) send(ctx context.Context, method, path, contentType string, body, into any) error {
	if c.silent != nil {
		return c.silent
	}
	if method != http.MethodGet {
		clear(c.managed)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := c.newRequest(ctx, method, path, contentType, body)
	if err != nil {
		return err
	}
	asMessage, isMessage := into.(protobufAnswer)
	if isMessage {
		request.Header.Set("Accept", asMessage.mediaType())
	}
	code, answer, err := c.exchange(request)
	switch {
	case err != nil:
		c.silent = noAnswer(err)
		return c.silent
	case code >= http.StatusMultipleChoices:
		return refusal(code, answer)
	}
	if method != http.MethodGet && c.OnChange != nil {
		c.OnChange(describeWrite(request, code, answer))
	}
	if isMessage {
		err = unmarshalProtobuf(answer, asMessage)
	} else if into != nil {
		err = json.Unmarshal(answer, into)
	}
	return errors.Annotate(err, "cannot read the API server's answer")
}

// describeWrite names the object, which the path of a POST does not.
func describeWrite(request *http.Request, code int, answer []byte) string {
	var object header
	switch {
	case request.Method == http.MethodDelete:
		return "deleted " + request.URL.Path
	case request.Method == http.MethodPost && json.Unmarshal(answer, &object) == nil:
		return "created " + request.URL.Path + "/" + object.Name
	case code == http.StatusCreated:
		return "created " + request.URL.Path
	}
	return "changed " + request.URL.Path
}

func (c *Client) newRequest(ctx context.Context, method, path, contentType string, body any) (*http.Request, error) {
	var payload []byte
	if body != nil {
		var err error
		if payload, err = json.Marshal(body); err != nil {
			return nil, errors.Annotate(err, "cannot encode the request")
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.server+path, bytes.NewReader(payload))
	if err != nil {
		return nil, errors.Annotate(err, "cannot build the request")
	}
	request.Header.Set("Authorization", "Bearer "+c.token.Reveal())
	request.Header.Set("Accept", typeJSON)
	request.Header.Set("User-Agent", fieldManager)
	if body != nil {
		request.Header.Set("Content-Type", contentType)
	}
	return request, nil
}

func (c *Client) exchange(request *http.Request) (code int, body []byte, err error) {
	response, err := c.http.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	c.answer.Reset()
	_, err = c.answer.ReadFrom(response.Body)
	return response.StatusCode, c.answer.Bytes(), err
}
