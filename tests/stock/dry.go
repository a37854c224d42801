package stock

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"

	musterstock "github.com/muster-charm/muster/lib/stock"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/webhook"
	"github.com/muster-charm/muster/tests/machine"
)

// dryServer is what the processes of a Full unit would hold in memory.
type dryServer struct {
	// tokenFile is as the API server read it when it started.
	tokenFile string
	// stores has Muster's webhook for each start of a service.
	stores map[string]*webhook.Store
}

// authenticate follows the flags that the unit's services were last started
// with, from the API server to whatever it would ask.
func (u *unit) authenticate(tok token.Value) (webhook.Identity, bool) {
	server := APIServerUnit
	if !u.Machine.Active(server) {
		server = "kube-apiserver"
	}
	flags, service := u.flags(server), "muster-webhook"
	if flags["token-auth-file"] != "" {
		row := findRow(u.dry.tokenFile, tok.Reveal())
		if row == nil {
			return webhook.Identity{}, false
		}
		return webhook.Identity{User: row[1], UID: row[2], Groups: row[3:]}, true
	}
	if flags["authentication-token-webhook-config-file"] == u.Host.Path(webhookConfig) {
		service = WebhookUnit
	}
	switch {
	case !u.Machine.Active(service):
		return webhook.Identity{}, false
	case filepath.Base(u.Machine.Command(service)[0]) == machine.StockWebhook:
		s, ok := rules{u.Host.Root, u.allSecrets}.judge(tok.Reveal())
		return webhook.Identity{User: s.User, UID: s.UID, Groups: s.Groups}, ok
	}
	identity, ok := u.store(service).Authenticate(tok)
	if ok && u.flags(service)["usage-file"] != "" {
		// The cluster's own store keeps that file, so it has to see the use.
		u.Authenticate = nil
		defer func() { u.Authenticate = u.authenticate }()
		u.Review(tok)
	}
	return identity, ok
}

func (u *unit) flags(service string) map[string]string {
	flags := map[string]string{}
	for _, arg := range u.Machine.Command(service) {
		name, value, _ := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
		flags[name] = value
	}
	return flags
}

func (u *unit) allSecrets() (list secretList) {
	u.MustAdmin(http.MethodGet, secretsPath, "", &list)
	return list
}

func (u *unit) store(service string) *webhook.Store {
	start := fmt.Sprint(service, u.Machine.Starts(service))
	if u.dry.stores[start] == nil {
		flags := u.flags(service)
		fallback := &musterstock.Fallback{Kubeconfig: flags["stock-kubeconfig"], Transport: u, Now: u.Now}
		u.dry.stores[start] = webhook.NewStore(webhook.StoreConfig{
			TokenFile: flags["token-file"], GuardFile: flags["guard-file"], Now: u.Now, Fallback: fallback.Authenticate,
		})
	}
	return u.dry.stores[start]
}

// RoundTrip carries a request without a body to the unit's API server.
func (u *unit) RoundTrip(r *http.Request) (*http.Response, error) {
	status, body, err := u.Try(token.Value(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")), r.Method, r.URL.RequestURI(), "")
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: status, Request: r, Body: io.NopCloser(bytes.NewReader(body))}, nil
}
