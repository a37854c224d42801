package registrar

import (
	"context"
	"maps"
	"reflect"
	"sync"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/kube"
)

const (
	// batchSize chores run at once. A long list of slow ones then cannot hold up a
	// join, and grants keep up with the claims that an API server takes at once.
	batchSize = 128
	// gather lets a burst of changes share one pass over the book.
	gather = 25 * time.Millisecond
	// retryAfter is ample for the watch to show that a chore was done.
	retryAfter = 5 * time.Second
)

// work does the chores until the lists have to be read again, and returns why.
func (r *Registrar) work(ctx context.Context, client *kube.Client, keys *claim.Keys) error {
	tried := map[[3]string]time.Time{}
	for pause(ctx, gather) {
		v, begun := r.view()
		if !begun || !reflect.DeepEqual(v.keys, keys) {
			return errors.New("the keys have changed, so every stamp is checked again")
		}
		r.change(func(b *book) { b.applyEnds(v) })
		r.mu.RLock()
		chores := r.book.chores(r.name, v)
		r.mu.RUnlock()

		maps.DeleteFunc(tried, func(_ [3]string, at time.Time) bool { return time.Since(at) > retryAfter })
		var batch []chore
		for _, c := range chores {
			if key := [3]string{c.what, c.name, c.version}; tried[key].IsZero() && len(batch) < batchSize {
				tried[key], batch = time.Now(), append(batch, c)
			}
		}
		if err := r.do(ctx, client, batch); errors.Is(err, errors.Unauthorized) {
			return err // The administrator's token has been rotated.
		} else if err != nil && ctx.Err() == nil {
			r.config.Log.Warn(err.Error())
		}
		if len(batch) < batchSize {
			select {
			case <-r.wake:
			case <-ctx.Done():
			case <-time.After(tick):
			}
		}
	}
	return ctx.Err()
}

// do runs a batch, and returns one of its failures.
func (r *Registrar) do(ctx context.Context, client *kube.Client, batch []chore) (failure error) {
	errs := make([]error, len(batch))
	var running sync.WaitGroup
	for i, c := range batch {
		running.Go(func() { errs[i] = c.do(ctx, client.Fork()) })
	}
	running.Wait()
	for i, err := range errs {
		_, refused := errors.AsType[claim.Refusal](err)
		switch c := batch[i]; {
		case err == nil:
			r.config.Log.Info(c.what, "name", c.name)
		case refused:
			r.Count(err)
			r.config.Log.Info(c.what, "name", c.name, "cause", err.Error())
		case errors.Is(err, kube.Conflict), errors.Is(err, errors.AlreadyExists):
			// Another daemon was first.
		default:
			failure = err
		}
	}
	return failure
}
