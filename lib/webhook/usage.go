package webhook

import (
	"bufio"
	"encoding/json"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/quickjson"
	"github.com/muster-charm/muster/lib/tokenfile"
)

// Use is when a token was first and last accepted on this unit. The API server
// caches an acceptance for 10 seconds, so Last can be that much early.
type Use struct {
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
}

// ReadUsage returns the uses in the file at path, by token id. A missing file
// holds none.
func ReadUsage(path string) (map[string]Use, error) {
	data, err := tokenfile.ReadBytes(path)
	if errors.Is(err, fs.ErrNotExist) {
		return map[string]Use{}, nil
	} else if err != nil {
		return nil, err
	}
	var uses map[string]Use
	// The decoder's error is dropped because it can quote the file.
	if quickjson.Unmarshal(data, &uses) != nil || uses == nil {
		return nil, errors.Errorf("cannot read %s: it is damaged; the webhook writes it again", path)
	}
	return uses, nil
}

// span is a Use in Unix nanoseconds, at a third of the size.
type span struct{ first, last int64 }

// tokenUse is a span with its token's id.
type tokenUse struct {
	id string
	span
}

// usage collects uses for the usage file.
type usage struct {
	path string
	// firstUse is signalled when a token is used for the first time, which a
	// rotation waits to hear.
	firstUse chan struct{}

	flushing sync.Mutex
	mu       sync.Mutex
	uses     map[string]span
	dirty    bool
	written  stamp // Guarded by flushing.
}

func newUsage(path string, log *slog.Logger) *usage {
	u := &usage{path: path, firstUse: make(chan struct{}, 1), uses: map[string]span{}, written: stampOf(path)}
	if path == "" {
		return u
	}
	uses, err := ReadUsage(path)
	if err != nil {
		log.Warn("starting with no record of use", "cause", err.Error())
		u.dirty = true
	}
	for id, use := range uses {
		u.uses[id] = span{use.First.UnixNano(), use.Last.UnixNano()}
	}
	return u
}

func (u *usage) note(id string, now time.Time) {
	if id == "" || u.path == "" {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	use, seen := u.uses[id]
	if !seen {
		use.first = now.UnixNano()
		select {
		case u.firstUse <- struct{}{}:
		default:
		}
	}
	if now.UnixNano() > use.last {
		use.last = now.UnixNano()
		u.uses[id], u.dirty = use, true
	}
}

// flush drops the ids that keep rejects, and writes the file if it is out of
// date or someone else has changed it. Reviews do not wait for the disk.
func (u *usage) flush(keep func(id string) bool) error {
	if u.path == "" {
		return nil
	}
	u.flushing.Lock()
	defer u.flushing.Unlock()
	uses, changed := u.take(keep, stampOf(u.path) != u.written)
	if !changed {
		return nil
	}
	text, encoded := io.Pipe()
	defer text.Close()
	go func() { encoded.CloseWithError(writeUses(encoded, uses)) }()
	if err := host.WriteAtomicFrom(u.path, text, 0o600); err != nil {
		u.mu.Lock()
		u.dirty = true
		u.mu.Unlock()
		return errors.Annotate(err, "cannot record the use of tokens")
	}
	u.written = stampOf(u.path)
	return nil
}

// take returns a copy of the uses if they need writing, and marks them clean.
func (u *usage) take(keep func(id string) bool, force bool) ([]tokenUse, bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	before := len(u.uses)
	maps.DeleteFunc(u.uses, func(id string, _ span) bool { return !keep(id) })
	if !force && !u.dirty && len(u.uses) == before {
		return nil, false
	}
	u.dirty = false
	uses := make([]tokenUse, 0, len(u.uses))
	for id, use := range u.uses {
		uses = append(uses, tokenUse{id, use})
	}
	return uses, true
}

// writeUses writes what ReadUsage reads. To encode the whole map at once would
// take six times the file's size in memory.
func writeUses(w io.Writer, uses []tokenUse) error {
	slices.SortFunc(uses, func(a, b tokenUse) int { return strings.Compare(a.id, b.id) })
	// Flush reports any failure, as every string and every time in Unix nanoseconds encodes.
	text := bufio.NewWriterSize(w, 32<<10)
	_ = text.WriteByte('{')
	for i, use := range uses {
		if i > 0 {
			_ = text.WriteByte(',')
		}
		id, _ := json.Marshal(use.id)
		times, _ := json.Marshal(Use{time.Unix(0, use.first).UTC(), time.Unix(0, use.last).UTC()})
		_, _ = text.Write(append(id, ':'))
		_, _ = text.Write(times)
	}
	_ = text.WriteByte('}')
	return text.Flush()
}
