package registrar

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"sync"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/kubeconfig"
	"github.com/muster-charm/muster/lib/tokenfile"
)

// tick is how often the registrar looks at its files and the clock.
const tick = time.Second

// Run follows the API server and does the chores until ctx ends. While there is
// no policy it only looks for one.
func (r *Registrar) Run(ctx context.Context) {
	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() { r.keepCopy(ctx) })
	lastFailure := ""
	for ok := true; ok; ok = pause(ctx, tick) {
		v, begun := r.view()
		if !begun || v.keys == nil {
			continue
		}
		began := time.Now()
		if err := r.follow(ctx, v.keys); ctx.Err() == nil && (err.Error() != lastFailure || time.Since(began) > time.Minute) {
			lastFailure = err.Error()
			r.config.Log.Warn("serving joined nodes from the last copy", "cause", lastFailure)
		}
	}
}

// pause returns false if ctx ends first.
func pause(ctx context.Context, wait time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(wait):
		return true
	}
}

// follow lists and watches until something fails, and returns why. Meanwhile it does the chores.
func (r *Registrar) follow(ctx context.Context, keys *claim.Keys) error {
	transport := &http.Transport{
		ForceAttemptHTTP2: true, DisableCompression: true, HTTP2: &http.HTTP2Config{SendPingTimeout: time.Minute},
	}
	defer transport.CloseIdleConnections()
	client, err := r.connect(transport)
	if err != nil {
		return err
	}
	watches, err := r.list(ctx, client.Fork(), keys)
	if err != nil {
		return err
	}
	defer r.change(func(b *book) { b.following = time.Time{} })
	ctx, stop := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	for _, watch := range watches {
		running.Go(func() { stop(watch(ctx, client.Fork())) })
	}
	stop(r.work(ctx, client, keys))
	running.Wait()
	return context.Cause(ctx)
}

func (r *Registrar) connect(transport *http.Transport) (*kube.Client, error) {
	text, err := tokenfile.ReadBytes(r.config.Kubeconfig)
	if err != nil {
		return nil, err
	}
	config, err := kubeconfig.Parse(text)
	if err != nil {
		return nil, err
	}
	transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
	if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(config.CA) {
		return nil, errors.Errorf("cannot trust the API server: %s has no CA", r.config.Kubeconfig)
	}
	return kube.New(config.Server, nil, config.Token, transport)
}

type watcher func(context.Context, *kube.Client) error

// list fills the book, and returns the watches that keep it so.
func (r *Registrar) list(ctx context.Context, client *kube.Client, keys *claim.Keys) ([]watcher, error) {
	now := func() time.Time { return r.config.Now().UTC() }
	began := now()
	var claims []claim.Claim
	var requests []signingRequest
	nodes := map[string]*node{}
	claimsAt, err := claimFeed.List(ctx, client, func(c claim.Claim) { claims = append(claims, c) })
	if err != nil {
		return nil, err
	}
	r.sized(2 * len(claims))
	nodesAt, err := nodeFeed.List(ctx, client, func(o NodeObject) { nodes[o.Metadata.Name] = o.digest() })
	if err != nil {
		return nil, err
	}
	requestsAt, err := requestFeed.List(ctx, client, func(s signingRequest) {
		if s.isOpen() {
			requests = append(requests, s)
		}
	})
	if err != nil {
		return nil, err
	}
	r.change(func(b *book) {
		b.claims, b.nodes, b.requests = make(map[string]*stored, len(claims)), nodes, map[string]*signingRequest{}
		b.following, b.synced = now(), began
		b.edits++
		for _, c := range claims {
			b.see(c, keys, b.following)
		}
		for _, s := range requests {
			b.seeRequest(s, false, b.following)
		}
	})
	return []watcher{
		watching(r, claimFeed, claimsAt, func(b *book, change kube.Change, c claim.Claim) {
			r.hurry()
			switch b.synced = now(); change {
			case kube.Bookmark:
			case kube.Deleted:
				b.seeDeleted(c, now())
			default:
				b.see(c, keys, now())
			}
		}),
		watching(r, nodeFeed, nodesAt, func(b *book, change kube.Change, o NodeObject) {
			switch change {
			case kube.Bookmark:
			case kube.Deleted:
				b.seeNodeDeleted(o, now())
			default:
				b.nodes[o.Metadata.Name] = o.digest()
			}
		}),
		watching(r, requestFeed, requestsAt, func(b *book, change kube.Change, s signingRequest) {
			r.hurry()
			b.seeRequest(s, change == kube.Deleted, now())
		}),
	}, nil
}

func watching[T any](r *Registrar, feed kube.Feed[T], version string, see func(*book, kube.Change, T)) watcher {
	return func(ctx context.Context, client *kube.Client) error {
		return feed.Watch(ctx, client, version, func(change kube.Change, object T) {
			r.change(func(b *book) { see(b, change, object) })
		})
	}
}

func (r *Registrar) sized(objects int) {
	if r.config.Sized != nil {
		r.config.Sized(objects)
	}
}

// keepCopy writes the copy soon after a change, and often enough for the
// watermark to move, until ctx ends.
func (r *Registrar) keepCopy(ctx context.Context) {
	r.mu.RLock()
	edits, synced := r.book.edits, r.book.synced
	r.mu.RUnlock()
	for running, failing := true, false; running; {
		running = pause(ctx, tick/2)
		r.mu.RLock()
		b := r.book
		if b.edits == edits && b.synced.Sub(synced).Abs() < claim.Skew/2 {
			r.mu.RUnlock()
			continue
		}
		c, at, objects := b.copy(), b.edits, len(b.members)+len(b.nodes)
		r.mu.RUnlock()
		r.sized(objects)
		err := writeCopy(r.config.CopyFile, c)
		if err == nil {
			edits, synced = at, c.Synced
		} else if !failing {
			r.config.Log.Warn(err.Error())
		}
		failing = err != nil
	}
}
