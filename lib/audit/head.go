package audit

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/host"
)

// HeadFile lies beside a trail, and holds down both ends of its chain.
const HeadFile = "audit-head.json"

// head is what HeadFile holds. The zero head is of a chain that is about to begin.
type head struct {
	// Starts gives, by the hash of the oldest line, where the chain stood before
	// it. It has two while that line changes, so that a crash breaks nothing.
	Starts map[Hash]Hash `json:"starts,omitempty"`
	// End is where the chain stands. After a crash more lines may follow.
	End Hash `json:"end,omitempty"`
	// Generation is the newest of the ledger with this Lineage that has been logged, and Missed that of the last gap.
	Generation uint64 `json:"generation,omitempty"`
	Lineage    string `json:"lineage,omitempty"`
	Missed     uint64 `json:"missed,omitempty"`
}

// startBefore returns where the chain stood before the oldest line, and whether
// that is the line that the head knows.
func (h head) startBefore(oldest []byte) (Hash, bool) {
	if start, known := h.Starts[hashOf(oldest)]; known {
		return start, true
	}
	if starts := slices.Sorted(maps.Values(h.Starts)); len(starts) > 0 {
		return starts[0], false
	}
	if prev := linkOf(oldest).prev; prev != "" {
		return prev, false
	}
	return hashOf(oldest), false
}

func (t Trail) headPath() string { return filepath.Join(filepath.Dir(t.Path), HeadFile) }

// readHead reports false for a head that is missing or damaged.
func (t Trail) readHead() (head, bool) {
	var h head
	data, err := os.ReadFile(t.headPath())
	if err != nil || json.Unmarshal(data, &h) != nil || h.End != "" && !h.End.Valid() {
		return head{}, false
	}
	return h, true
}

func (t Trail) saveHead(h head) error {
	data, err := json.Marshal(h)
	if err != nil {
		return errors.Trace(err)
	}
	return host.WriteAtomic(t.headPath(), data, 0o600)
}

// ownHead returns the head, and makes one for a trail that has none.
func (t Trail) ownHead() (head, error) {
	h, found := t.readHead()
	if h.End != "" {
		return h, nil
	}
	if err := t.dropHalfLine(); err != nil {
		return head{}, err
	}
	chained := false
	err := t.follow(h, func(s step) bool {
		if h.Starts == nil {
			h.Starts = map[Hash]Hash{hashOf(s.raw): s.before}
		}
		h.End, chained = s.after, chained || s.link.hash != ""
		return true
	})
	if err != nil {
		return head{}, err
	}
	if chained && !found {
		h.End = hashOf(nil) // Lines may have gone with the head, so the next one shows a break.
	}
	return h, t.saveHead(h)
}

// moveStart has change give the trail another oldest line.
func (t Trail) moveStart(h *head, oldest []byte, start Hash, change func() error) error {
	only := map[Hash]Hash{hashOf(oldest): start}
	both := maps.Clone(only)
	maps.Copy(both, h.Starts)
	h.Starts = both
	if err := t.saveHead(*h); err != nil {
		return err
	}
	if err := change(); err != nil {
		return err
	}
	h.Starts = only
	return t.saveHead(*h)
}
