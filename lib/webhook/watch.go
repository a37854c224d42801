package webhook

import (
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// timestampTick is longer than a tick of the clock that stamps files. Two
// writes within one tick can leave the same inode, size and times.
const timestampTick = 12 * time.Millisecond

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
type watched[T any] struct {
	paths []string
	// load is given the last value, or the zero value at first, to fall back on.
	load func(last T) T

	loading sync.Mutex
	current atomic.Pointer[version[T]]
}

type version[T any] struct {
	value  T
	stamps []stamp
}

func watch[T any](load func(last T) T, paths ...string) *watched[T] {
	return &watched[T]{paths: paths, load: load}
}

// get returns a value that reflects every write finished before the call.
func (w *watched[T]) get() T {
	if v := w.current.Load(); w.isFresh(v) {
		return v.value
	}
	w.loading.Lock()
	defer w.loading.Unlock()
	var next version[T]
	if v := w.current.Load(); w.isFresh(v) {
		return v.value
	} else if v != nil {
		next.value = v.value
	}
	var wait time.Duration
	for _, path := range w.paths {
		s := stampOf(path)
		next.stamps = append(next.stamps, s)
		if age := time.Since(time.Unix(0, s.changed)); age.Abs() < timestampTick {
			wait = max(wait, timestampTick-age)
		}
	}
	// Once the tick is over, any write that the load misses changes a stamp.
	time.Sleep(wait)
	next.value = w.load(next.value)
	w.current.Store(&next)
	return next.value
}

func (w *watched[T]) isFresh(v *version[T]) bool {
	if v == nil {
		return false
	}
	for i, path := range w.paths {
		if stampOf(path) != v.stamps[i] {
			return false
		}
	}
	return true
}
