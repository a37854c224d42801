package webhook

import (
	"context"
	"hash/maphash"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/juju/errors"
	"golang.org/x/sys/unix"

	"github.com/muster-charm/muster/lib/tokenfile"
)

// timestampTick is longer than a tick of the clock that stamps files. Two
// writes within one tick can leave the same inode, size and times.
const timestampTick = 12 * time.Millisecond

const (
	// loadPatience is how long callers wait for a load before they go on with
	// the last value. It is half of what a review may take.
	loadPatience = requestTimeout / 2
	// A failed load is tried again after a pause within these bounds.
	shortestRetry, longestRetry = time.Second, 10 * time.Second
)

// stamp identifies one version of a file. It is zero for a missing file.
type stamp struct {
	inode   uint64
	size    int64
	changed int64
}

func stampOf(path string) stamp {
	var st unix.Stat_t
	if path == "" || unix.Stat(path, &st) != nil {
		return stamp{}
	}
	return stamp{inode: st.Ino, size: st.Size, changed: st.Ctim.Nano()}
}

// watched is a value made from files, and made again when one of them changes.
// Each get costs a stat per file, which, unlike a notification, cannot be late.
// No caller touches the disk itself, as even a stat can hang.
type watched[T any] struct {
	paths []string
	// load is given the last value, or the zero value at first, to fall back on.
	// With an error it still returns the best value that it can.
	load     func(last T) (T, error)
	stat     func(path string) stamp
	patience time.Duration

	current atomic.Pointer[version[T]]
	mu      sync.Mutex
	// loading is nil between loads. It ends when its load does, or is overdue.
	loading context.Context
}

type version[T any] struct {
	value T
	// err is why value is not what the files say, and retry when to look again.
	err    error
	retry  time.Time
	stamps []stamp
	// racy is true when a file was read within a tick of being written, so that
	// a further write may not have changed its stamp. Until a later look, only
	// the checksum of the files can tell.
	racy     bool
	checksum uint64
}

func (v *version[T]) isDueForRetry() bool { return v.err != nil && time.Now().After(v.retry) }

func watch[T any](load func(last T) (T, error), paths ...string) *watched[T] {
	return &watched[T]{paths: paths, load: load, stat: stampOf, patience: loadPatience}
}

// get is look, for a caller that can only go on with the value.
func (w *watched[T]) get() T {
	value, _ := w.look()
	return value
}

// look returns a value that reflects every write finished before the call, or
// else an older one and the reason.
func (w *watched[T]) look() (T, error) {
	var v *version[T]
	// A load that is under way may have missed a write, but the next cannot.
	for range 2 {
		loading, started := w.startLoad()
		<-loading.Done()
		if v = w.current.Load(); errors.Is(loading.Err(), context.DeadlineExceeded) {
			return v.value, errors.Errorf("cannot read %s: it is taking over %v", w.paths[0], w.patience)
		} else if started {
			break
		}
	}
	return v.value, v.err
}

// startLoad starts a load, unless one is under way. Most find nothing to read.
func (w *watched[T]) startLoad() (loading context.Context, started bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.loading != nil {
		return w.loading, false
	}
	last := w.current.Load()
	var finish context.CancelFunc
	if last == nil { // There is nothing to go on with, so callers must wait.
		w.loading, finish = context.WithCancel(context.Background())
	} else {
		w.loading, finish = context.WithTimeout(context.Background(), w.patience)
	}
	go func() {
		defer finish()
		w.current.Store(w.after(last))
		w.mu.Lock()
		defer w.mu.Unlock()
		w.loading = nil
	}()
	return w.loading, true
}

// after returns the version that follows last, which is nil at first.
func (w *watched[T]) after(last *version[T]) *version[T] {
	if w.isFresh(last) {
		return last
	} else if last == nil {
		last = &version[T]{}
	}
	next, start := &version[T]{value: last.value, err: last.err, retry: last.retry}, time.Now()
	for _, path := range w.paths {
		s := w.stat(path)
		next.stamps = append(next.stamps, s)
		next.racy = next.racy || start.Sub(time.Unix(0, s.changed)).Abs() < timestampTick
	}
	sameStamps := slices.Equal(next.stamps, last.stamps)
	if next.racy || sameStamps && last.racy {
		next.checksum = checksum(w.paths)
	}
	if !sameStamps || next.checksum != last.checksum || last.isDueForRetry() {
		next.value, next.err = w.load(last.value)
		// Reviews wait for a retry, so a slow one comes less often.
		next.retry = time.Now().Add(min(max(10*time.Since(start), shortestRetry), longestRetry))
	}
	return next
}

func (w *watched[T]) isFresh(v *version[T]) bool {
	if v == nil || v.racy || v.isDueForRetry() {
		return false
	}
	for i, path := range w.paths {
		if w.stat(path) != v.stamps[i] {
			return false
		}
	}
	return true
}

var checksumSeed = maphash.MakeSeed()

// checksum covers as much of the files as can be read. To say why a file
// cannot be is left to the load.
func checksum(paths []string) uint64 {
	var sum maphash.Hash
	sum.SetSeed(checksumSeed)
	for _, path := range paths {
		if file, err := tokenfile.Open(path); err == nil {
			_, _ = io.CopyN(&sum, file, tokenfile.MaxFileBytes)
			_ = file.Close()
		}
	}
	return sum.Sum64()
}
