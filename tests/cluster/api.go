package cluster

import (
	"crypto/tls"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/webhook"
)

// Try sends a request with a token to the unit's API server. A body is JSON;
// for PATCH, a merge patch. On a Packed unit it may be called from any
// goroutine, also while hooks run.
func (cp *ControlPlane) Try(tok token.Value, method, path, body string) (status int, response []byte, err error) {
	if cp.cluster.options.Mode != Packed {
		return send(unitTransport{cp: cp}, tok, method, cp.Host.LocalAPIServer()+path, body)
	}
	// A new connection each time, so that none is left over from before a restart.
	connection := cp.Connect()
	defer connection.Close()
	return connection.Try(tok, method, path, body)
}

// Connection is a way to a Packed unit's API server that stays open, as a
// kubelet's does. It spares a busy client the handshakes.
type Connection struct {
	server    string
	transport *http.Transport
}

// Connect returns a connection, which is opened when it is used.
func (cp *ControlPlane) Connect() Connection {
	return Connection{cp.Host.LocalAPIServer(), &http.Transport{TLSClientConfig: &tls.Config{
		RootCAs: cp.cluster.CA.Pool(), MinVersion: tls.VersionTLS12,
		CurvePreferences: []tls.CurveID{tls.CurveP256}, // Its handshake is the cheapest.
	}}}
}

// Try is ControlPlane.Try over this connection.
func (c Connection) Try(tok token.Value, method, path, body string) (status int, response []byte, err error) {
	return send(c.transport, tok, method, c.server+path, body)
}

// Close ends the connection.
func (c Connection) Close() { c.transport.CloseIdleConnections() }

// Do is Try that stops the test when there is no answer.
func (cp *ControlPlane) Do(tok token.Value, method, path, body string) (status int, response []byte) {
	cp.cluster.t.Helper()
	status, response, err := cp.Try(tok, method, path, body)
	cp.cluster.check(err)
	return status, response
}

// Admin is Do as an administrator. In a Full cluster it works whatever the
// state of the units; in a Packed one it uses the leader's admin token.
func (c *Cluster) Admin(method, path, body string) (status int, response []byte) {
	c.t.Helper()
	if c.api == nil {
		return c.Leader().Do(c.Leader().AdminToken(), method, path, body)
	}
	status, response, err := send(c.api, "", method, c.api.server.URL+path, body)
	c.check(err)
	return status, response
}

// MustAdmin is Admin for a request that must succeed. It decodes the response
// into a value, unless that is nil.
func (c *Cluster) MustAdmin(method, path, body string, into any) {
	c.t.Helper()
	status, response := c.Admin(method, path, body)
	if status >= http.StatusMultipleChoices {
		c.t.Fatalf("%s %s gave %d: %s", method, path, status, response)
	}
	if into != nil {
		c.check(json.Unmarshal(response, into))
	}
}

func (cp *ControlPlane) whoAmI(tok token.Value) (webhook.Identity, bool) {
	c := cp.cluster
	c.t.Helper()
	status, response := cp.Do(tok, http.MethodPost, "/apis/authentication.k8s.io/v1/selfsubjectreviews",
		`{"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}`)
	if status == http.StatusUnauthorized {
		return webhook.Identity{}, false
	}
	if status != http.StatusCreated {
		c.t.Fatalf("%s answered a SelfSubjectReview with %d: %s", cp, status, response)
	}
	var review struct {
		Status struct {
			UserInfo struct {
				Username, UID string
				Groups        []string
			}
		}
	}
	c.check(json.Unmarshal(response, &review))
	user := review.Status.UserInfo
	return webhook.Identity{User: user.Username, UID: user.UID, Groups: user.Groups, TokenID: tok.ID()}, true
}

func send(transport http.RoundTripper, tok token.Value, method, url, body string) (int, []byte, error) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Authorization", "Bearer "+tok.Reveal())
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := (&http.Client{Transport: transport, Timeout: time.Minute}).Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return response.StatusCode, answer, err
}
