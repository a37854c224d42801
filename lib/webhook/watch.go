package webhook

import (
	"cmp"
	"hash/maphash"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-charm/muster/lib/tokenfile"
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
	// racy is true when a file was read within a tick of being written, so that
	// a further write may not have changed its stamp. Until a later look, only
	// the checksum of the files can tell.
	racy     bool
	checksum uint64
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
	last := cmp.Or(w.current.Load(), &version[T]{racy: true})
	if w.isFresh(last) {
		return last.value
	}
	next, now := &version[T]{value: last.value}, time.Now()
	for _, path := range w.paths {
		s := stampOf(path)
		next.stamps = append(next.stamps, s)
		next.racy = next.racy || now.Sub(time.Unix(0, s.changed)).Abs() < timestampTick
	}
	sameStamps := slices.Equal(next.stamps, last.stamps)
	if next.racy || sameStamps {
		next.checksum = checksum(w.paths)
	}
	if !sameStamps || next.checksum != last.checksum {
		next.value = w.load(last.value)
	}
	w.current.Store(next)
	return next.value
}

func (w *watched[T]) isFresh(v *version[T]) bool {
	if v == nil || v.racy {
		return false
	}
	for i, path := range w.paths {
		if stampOf(path) != v.stamps[i] {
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
		if file, err := os.Open(path); err == nil {
			_, _ = io.CopyN(&sum, file, tokenfile.MaxFileBytes)
			_ = file.Close()
		}
	}
	return sum.Sum64()
}
