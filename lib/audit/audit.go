// Package audit keeps the trail of what happened to tokens and keys: a JSON
// line each, chained by hashes.
package audit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/identity"
)

// Trail is a log file that is rotated by size: Path, then Path.1 and so on.
type Trail struct {
	Path     string
	MaxBytes int64
	Backups  int
}

// At returns a unit's trail, which keeps about half a million lines.
func At(path string) Trail { return Trail{Path: path, MaxBytes: 20 << 20, Backups: 9} }

// News is what a generation of the ledger has to tell a unit.
type News struct {
	// Served is the generation that the unit served until now, and zero for none.
	Served, Generation uint64
	Lineage            string
	Changed            time.Time
	// Events are all that the ledger has.
	Events []identity.Event
	// Uncounted says that the leader keeps no event for the unit yet.
	Uncounted bool
}

// NewsOf returns the news for a control-plane unit.
func NewsOf(l *identity.Ledger, unit string, served uint64) News {
	return News{
		Served: served, Generation: l.Generation, Lineage: l.Lineage, Changed: l.Changed, Events: l.FullEvents(),
		Uncounted: !slices.Contains(l.ControlPlane(), unit),
	}
}

// Unlogged returns the lines that Append would write.
func (t Trail) Unlogged(news News) []Line {
	h, found := t.readHead()
	return news.unlogged(h, found, len(t.files()) == 0)
}

// unlogged starts no trail before the unit is counted in: it could miss the next events, and never know.
func (n News) unlogged(h head, hasHead, empty bool) []Line {
	starting := empty && h.End == ""
	switch {
	case starting && n.Uncounted:
		return nil
	case !starting && h.Lineage != "" && (h.Lineage != n.Lineage || n.Generation < h.Generation):
		gap := Line{Time: n.Changed, Generation: n.Generation, Event: Missed, Reason: "the unit has changed to another ledger, as in a restore"}
		return append(Lines(n.Events), gap)
	case starting && hasHead || n.Served == 0:
		return Lines(n.Events)
	}
	logged := max(n.Served, h.Generation)
	events := slices.DeleteFunc(slices.Clone(n.Events), func(e identity.Event) bool { return e.Generation <= logged })
	gap := Line{Time: n.Changed, Generation: n.Generation, Event: Missed}
	if len(events) > 0 {
		gap.Time, gap.Generation = time.Time{}, events[0].Generation
	}
	for _, e := range events {
		if e.Generation == gap.Generation && e.Time.After(gap.Time) { // A joined node's issue is told of late.
			gap.Time = e.Time
		}
	}
	switch {
	case starting:
		gap.Reason = "the unit's earlier lines are gone"
	case h.Generation != 0 && h.Generation < n.Served:
		gap.Reason = fmt.Sprintf("the unit could not log generations %d to %d", h.Generation+1, n.Served)
	case len(events) > 0 && events[0].Forgotten > logged:
		gap.Reason = fmt.Sprintf("the unit was too far behind to log all of generations %d to %d", logged+1, events[0].Forgotten)
	default:
		return Lines(events)
	}
	return append([]Line{gap}, Lines(events)...)
}

// Append logs the news. It returns the hash of the last line, if it wrote any.
func (t Trail) Append(news News) (_ Hash, err error) {
	defer errors.DeferredAnnotatef(&err, "cannot write the audit trail")
	if err := os.MkdirAll(filepath.Dir(t.Path), 0o700); err != nil {
		return "", err
	}
	lines := t.Unlogged(news)
	h, err := t.ownHead()
	if err != nil {
		return "", err
	}
	if len(lines) == 0 {
		if h.Generation == news.Generation && h.Lineage == news.Lineage {
			return "", nil
		}
		h.Generation, h.Lineage = news.Generation, news.Lineage
		return "", t.saveHead(h)
	}
	var c chain
	if c.at, err = t.end(h); err != nil {
		return "", err
	}
	for _, line := range lines {
		if err := c.add(line, ""); err != nil {
			return "", err
		}
	}
	if err := t.makeRoom(&h, c.Bytes()); err != nil {
		return "", err
	}
	if err := t.write(c.Bytes()); err != nil {
		return "", err
	}
	if h.End == "" {
		oldest := firstLine(c.Bytes())
		h.Starts = map[Hash]Hash{hashOf(oldest): linkOf(oldest).prev}
	}
	if i := slices.IndexFunc(lines, func(l Line) bool { return l.Event == Missed }); i >= 0 {
		h.Missed = lines[i].Generation
	}
	h.End, h.Generation, h.Lineage = c.at, news.Generation, news.Lineage
	return h.End, t.saveHead(h)
}

func firstLine(lines []byte) []byte {
	line, _, _ := bytes.Cut(lines, []byte("\n"))
	return line
}

// end returns what the next line follows on from. If the trail has lost its
// last line that is the head's End all the same, so the loss shows for good.
func (t Trail) end(h head) (Hash, error) {
	if h.End == "" || t.endsWith(string(h.End)+"\"}\n") {
		return h.End, nil
	}
	if err := t.dropHalfLine(); err != nil {
		return "", err
	}
	end, reached := h.End, false
	err := t.follow(h, func(s step) bool {
		if reached = reached || s.after == h.End; reached {
			end = s.after
		}
		return true
	})
	return end, err
}

func (t Trail) endsWith(text string) bool {
	f, err := os.Open(t.Path)
	if err != nil {
		return false
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return false
	}
	tail := make([]byte, len(text))
	_, err = f.ReadAt(tail, info.Size()-int64(len(tail)))
	return err == nil && string(tail) == text
}

// dropHalfLine removes what a power cut has left of a line, which is then written again.
func (t Trail) dropHalfLine() error {
	data, err := os.ReadFile(t.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	whole := bytes.LastIndexByte(data, '\n') + 1
	switch rest := data[whole:]; {
	case len(rest) == 0:
		return nil
	case json.Valid(rest): // An editor has taken only the newline.
		return t.write([]byte("\n"))
	}
	return os.Truncate(t.Path, int64(whole))
}

func (t Trail) makeRoom(h *head, lines []byte) error {
	if size := sizeOf(t.Path); size == 0 || size+int64(len(lines)) <= t.MaxBytes {
		return nil
	}
	rotate := func() error {
		for n := t.Backups; n > 0; n-- {
			if err := os.Rename(t.file(n-1), t.file(n)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		return nil
	}
	dropped := t.file(t.Backups)
	if sizeOf(dropped) == 0 {
		return rotate()
	}
	var oldest step
	err := t.follow(*h, func(s step) bool {
		oldest = s
		return s.file == dropped
	})
	if err != nil {
		return err
	}
	return t.moveStart(h, oldest.raw, oldest.before, func() error {
		if err := os.Remove(dropped); err != nil {
			return err
		}
		return rotate()
	})
}

func sizeOf(path string) int64 {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		return info.Size()
	}
	return 0
}

func (t Trail) file(age int) string {
	if age == 0 {
		return t.Path
	}
	return fmt.Sprintf("%s.%d", t.Path, age)
}

// write appends whole lines or nothing, so that a full disk leaves no half line.
func (t Trail) write(lines []byte) error {
	f, err := os.OpenFile(t.Path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }() // Sync has the last word on the data.
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if _, err := f.Write(lines); err != nil {
		_ = f.Truncate(info.Size())
		return err
	}
	return f.Sync()
}
