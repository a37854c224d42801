package stock

import (
	"context"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/kubeconfig"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/webhook"
)

const (
	// hitAge is how long a deleted Secret works on, as with the stock webhook.
	hitAge = time.Minute
	// missAge keeps a flood of bad tokens to one listing a second.
	missAge = time.Second
	// listTimeout leaves time to answer the review that is waiting.
	listTimeout = 5 * time.Second
)

// Fallback accepts what the stock webhook accepts besides the token file: the
// token of the admin kubeconfig, and the Secrets that this kubeconfig can list.
// While there is no such file it accepts nothing. It is safe for concurrent use.
type Fallback struct {
	Kubeconfig string
	// Transport carries calls to the API server. Nil means the network.
	Transport http.RoundTripper
	Now       func() time.Time

	listing sync.Mutex
	last    atomic.Pointer[listed]
}

type listed struct {
	tokens *Tokens
	at     time.Time
}

// Authenticate returns who holds a token. If the Secrets cannot be listed, it
// goes by the last that were.
func (f *Fallback) Authenticate(value token.Value) (webhook.Identity, bool) {
	if value == "" || value.IsMuster() {
		return webhook.Identity{}, false
	}
	text, err := os.ReadFile(f.Kubeconfig)
	if err != nil {
		return webhook.Identity{}, false
	}
	config, _ := kubeconfig.Parse(text) // The stock charm rewrites it in place.
	// Listing the Secrets brings a review of this token, which must not wait for it.
	tokens := &Tokens{}
	if tokens.AddAdmin(config.Token); !tokens.Has(value) {
		tokens = f.secrets(config, value)
	}
	s, found := tokens.Subject(value)
	return webhook.Identity{User: s.User, UID: s.UID, Groups: s.Groups}, found
}

// secrets returns a listing that is new enough to judge a token by.
func (f *Fallback) secrets(config kubeconfig.Config, value token.Value) *Tokens {
	if last := f.last.Load(); last == nil || !last.tokens.Has(value) {
		f.listing.Lock()
	} else if f.Now().Sub(last.at) < hitAge || !f.listing.TryLock() {
		return last.tokens
	}
	defer f.listing.Unlock()
	next := listed{tokens: &Tokens{}}
	if last := f.last.Load(); last != nil {
		if next = *last; f.Now().Sub(last.at) < missAge {
			return last.tokens
		}
	}
	if secrets, err := f.list(config); err == nil {
		next.tokens = &Tokens{}
		next.tokens.AddSecrets(secrets)
	}
	next.at = f.Now()
	f.last.Store(&next)
	return next.tokens
}

func (f *Fallback) list(config kubeconfig.Config) ([]kube.Secret, error) {
	client, err := kube.New(config.Server, config.CA, config.Token, f.Transport)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), listTimeout)
	defer cancel()
	return client.Secrets(ctx, kube.SystemNamespace)
}
