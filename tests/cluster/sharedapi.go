package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/webhook"
	"github.com/muster-charm/muster/tests/apiserver"
	"github.com/muster-charm/muster/tests/juju"
)

// idleAPIs are the servers that no cluster has. One costs little until it is asked.
var idleAPIs = make(chan *apiserver.Server, 1024)

// borrowedAPI is a real API server that one cluster has to itself for a while.
// Two leaders would delete each other's objects.
type borrowedAPI struct {
	server  *apiserver.Server
	repeats repeats

	mu sync.Mutex
	// created holds the path of each object that the cluster has made.
	created []string
}

func borrowAPI() (*borrowedAPI, error) {
	select {
	case server := <-idleAPIs:
		return &borrowedAPI{server: server}, nil
	default:
	}
	parent, err := workDir()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(parent, "api")
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	server, err := apiserver.Start(ctx, apiserver.Config{Dir: dir, Flags: []string{
		"--disable-admission-plugins=MutatingAdmissionWebhook", // No webhook listens on a dry machine.
		"--watch-cache=false", // Hooks do not watch, and its timers are half of what an idle server costs.
	}})
	if err != nil {
		return nil, err
	}
	return &borrowedAPI{server: server}, nil
}

// giveBack deletes what the cluster made. A server that cannot be cleaned is stopped.
func (b *borrowedAPI) giveBack() {
	for _, path := range slices.Backward(b.created) {
		if !b.remove(path) {
			b.server.Stop()
			return
		}
	}
	idleAPIs <- b.server
}

// remove deletes an object, and reports whether it is gone.
func (b *borrowedAPI) remove(path string) bool {
	do := func(method, path, body string) int {
		status, _, _ := b.server.Do(context.Background(), b.server.AdminToken, method, path, body) // With no answer it is 0.
		return status
	}
	status := do(http.MethodDelete, path, "")
	if name, ok := strings.CutPrefix(path, "/api/v1/namespaces/"); ok && !strings.Contains(name, "/") {
		// No controller manager runs to finish the namespace off. Its objects were made later, and so are gone.
		do(http.MethodPut, path+"/finalize", `{"metadata": {"name": "`+name+`"}}`)
		return do(http.MethodGet, path, "") == http.StatusNotFound
	}
	return status == http.StatusOK || status == http.StatusAccepted || status == http.StatusNotFound
}

func stopSharedAPIs() {
	for len(idleAPIs) > 0 {
		(<-idleAPIs).Stop()
	}
}

// RoundTrip sends a request to the real server as its administrator.
func (b *borrowedAPI) RoundTrip(request *http.Request) (*http.Response, error) {
	target, err := url.Parse(b.server.URL)
	if err != nil {
		return nil, err
	}
	if request.Method != http.MethodGet {
		defer b.repeats.forget()
	}
	request = request.Clone(request.Context())
	request.URL.Host, request.Host = target.Host, target.Host
	request.Header.Set("Authorization", "Bearer "+b.server.AdminToken)
	response, err := b.server.HTTP.Transport.RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusCreated {
		return response, err
	}
	return response, b.noteCreated(request, response)
}

func (b *borrowedAPI) noteCreated(request *http.Request, response *http.Response) error {
	body, err := io.ReadAll(response.Body)
	response.Body.Close()
	response.Body = io.NopCloser(bytes.NewReader(body))
	var object struct{ Metadata struct{ Name, UID string } }
	if err != nil || json.Unmarshal(body, &object) != nil || object.Metadata.UID == "" {
		return err // A review is created too, but never stored.
	}
	path := request.URL.Path
	if request.Method == http.MethodPost {
		path += "/" + url.PathEscape(object.Metadata.Name)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.created = append(b.created, path)
	return nil
}

// unitTransport stands for a unit's own API server. It is up while the unit's
// service is, and authenticates from the unit's files. The real server then
// authorises the request, for the user that it is told to impersonate.
type unitTransport struct {
	cp     *ControlPlane
	record *juju.Record
}

func (t unitTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	cp := t.cp
	if t.record != nil {
		t.record.Requests = append(t.record.Requests, request.Method+" "+request.URL.Path)
	}
	running := cp.Machine.Active("kube-apiserver") || cp.Machine.Active("snap.kube-apiserver.daemon")
	if cp.cluster.api == nil || cp.APIDown || !running {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)}
	}
	if request.URL.Path == cp.APIFails {
		return &http.Response{StatusCode: http.StatusInternalServerError, Request: request, Body: http.NoBody}, nil
	}
	identity, ok := cp.askWebhook(token.Value(strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer ")))
	if !ok {
		const unauthorized = `{"kind":"Status","apiVersion":"v1","status":"Failure","message":"Unauthorized","reason":"Unauthorized","code":401}`
		return &http.Response{StatusCode: http.StatusUnauthorized, Request: request, Body: io.NopCloser(strings.NewReader(unauthorized))}, nil
	}
	request = request.Clone(request.Context())
	request.Header.Set("Impersonate-User", identity.User)
	request.Header.Set("Impersonate-Uid", identity.UID)
	request.Header["Impersonate-Group"] = identity.Groups
	if t.record == nil {
		return cp.cluster.api.RoundTrip(request)
	}
	return cp.cluster.api.repeats.ask(cp.cluster.api, request)
}

// askWebhook refuses every token while no webhook listens, as the real server does.
func (cp *ControlPlane) askWebhook(tok token.Value) (webhook.Identity, bool) {
	switch {
	case cp.Authenticate != nil:
		return cp.Authenticate(tok)
	case cp.Machine.Active("muster-webhook.socket"):
		return cp.store.Authenticate(tok)
	}
	return webhook.Identity{}, false
}
