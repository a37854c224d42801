package audit

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"slices"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/host"
)

// A unit that joins late fetches the older lines from a peer, a piece at a
// time and the newest first, and puts each piece in front of what it has.

// Mark names a line that the trails of several units may have.
type Mark struct {
	Generation uint64 `json:"generation"`
	Event      string `json:"event"`
	TokenID    string `json:"token-id"`
}

func markOf(l Line) Mark { return Mark{l.Generation, string(l.Event), l.TokenID} }

// Extent is how far back a trail goes.
type Extent struct {
	// Oldest is zero for a trail with no line.
	Oldest Mark
	// Missed is the generation of its last gap.
	Missed uint64
	// Full says that it has no room for older lines.
	Full bool
}

// Extent reads only the trail's first line.
func (t Trail) Extent() (Extent, error) {
	s := t.Source()
	e := Extent{Missed: s.head.Missed, Full: sizeOf(t.file(t.Backups)) > t.MaxBytes-2*t.pieceBytes()}
	err := s.Read(func(l Line) bool {
		e.Oldest = markOf(l)
		return false
	})
	return e, err
}

// pieceBytes is 4 MiB on a unit, so two pieces fit in a databag even if they do not compress.
func (t Trail) pieceBytes() int64 { return t.MaxBytes / 5 }

// Piece is the lines that come just before a mark.
type Piece struct {
	Before Mark `json:"before"`
	// Packed is the lines, in gzip.
	Packed []byte `json:"packed,omitempty"`
	// Start is where the chain stood before them, and End where it should stand after.
	Start Hash `json:"start,omitempty"`
	End   Hash `json:"end,omitempty"`
	// More says that there are older lines still.
	More bool `json:"more,omitempty"`
}

// PieceBefore returns the lines before a mark, with any damage that they have.
// If the trail lacks that line, they are those of earlier generations.
func (t Trail) PieceBefore(mark Mark) (Piece, error) {
	s, marked := t.Source(), false
	err := s.Read(func(l Line) bool {
		marked = markOf(l) == mark
		return !marked
	})
	if err != nil {
		return Piece{}, err
	}
	piece, w := Piece{Before: mark, End: s.head.End}, window{limit: t.pieceBytes()}
	reached := false
	err = s.follow(func(st step) bool {
		line, ok := parseLine(st.raw)
		isEvent := ok && line.Event != copied
		if reached = isEvent && (markOf(line) == mark || !marked && line.Generation >= mark.Generation); !reached {
			w.add(st, isEvent)
		} else if piece.End = st.link.prev; piece.End == "" {
			piece.End = st.before
		}
		return !reached
	})
	if err != nil || len(w.steps) == 0 {
		return Piece{Before: mark}, err
	}
	if piece.End == "" {
		piece.End = w.steps[len(w.steps)-1].after
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	for _, st := range w.steps {
		_, _ = packer.Write(append(st.raw, '\n')) // Close has the error.
	}
	err = packer.Close()
	piece.Packed, piece.Start, piece.More = packed.Bytes(), w.steps[0].before, w.dropped
	return piece, errors.Annotate(err, "cannot compress the audit trail")
}

// window holds the last lines that fit its limit, and at least one event. It
// starts at one, so that a mark can name its start.
type window struct {
	steps       []step
	events      []bool
	size, limit int64
	dropped     bool
}

func (w *window) add(s step, isEvent bool) {
	s.raw, s.link = bytes.Clone(s.raw), link{}
	w.steps, w.events, w.size = append(w.steps, s), append(w.events, isEvent), w.size+int64(len(s.raw)+1)
	for len(w.steps) > 0 && (!w.events[0] || w.size > w.limit && slices.Contains(w.events[1:], true)) {
		w.size, w.dropped = w.size-int64(len(w.steps[0].raw)+1), w.dropped || w.events[0]
		w.steps, w.events = w.steps[1:], w.events[1:]
	}
}

// Prepend puts a piece of another unit's trail in front of this one.
func (t Trail) Prepend(piece Piece, from string, now time.Time) (err error) {
	defer errors.DeferredAnnotatef(&err, "cannot copy the audit trail from %s", from)
	if len(piece.Packed) == 0 {
		return nil
	}
	c := chain{at: piece.End}
	unpacker, err := gzip.NewReader(bytes.NewReader(piece.Packed))
	if err == nil {
		_, err = c.ReadFrom(io.LimitReader(unpacker, t.MaxBytes+1))
	}
	if err != nil || int64(c.Len()) > t.MaxBytes || !bytes.HasSuffix(c.Bytes(), []byte("\n")) || !piece.Start.Valid() || !piece.End.Valid() {
		return errors.New("what it sent is damaged")
	}
	h, err := t.ownHead()
	if err != nil {
		return err
	}
	for raw := range bytes.Lines(c.Bytes()) {
		if line, _ := parseLine(bytes.TrimSpace(raw)); line.Event == Missed {
			h.Missed = max(h.Missed, line.Generation)
		}
	}
	var oldest step
	if err := t.follow(h, func(s step) bool { oldest = s; return false }); err != nil {
		return err
	}
	if oldest.before != piece.End {
		joint := Line{Time: now.UTC().Truncate(time.Second), Generation: piece.Before.Generation, Event: copied, Reason: "the lines before this one came from " + from}
		if err := c.add(joint, oldest.before); err != nil {
			return err
		}
	}
	if err := t.nameJoints(&h, c.Bytes(), now); err != nil {
		return err
	}
	return t.moveStart(&h, firstLine(c.Bytes()), piece.Start, func() error { return t.putInFront(c.Bytes()) })
}

// nameJoints appends a line for each joint among some lines, so that every later hash vouches for it.
func (t Trail) nameJoints(h *head, lines []byte, now time.Time) (err error) {
	var c chain
	if c.at, err = t.end(*h); err != nil {
		return err
	}
	for raw := range bytes.Lines(lines) {
		if joint := linkOf(bytes.TrimSpace(raw)); joint.resumes != "" {
			line := Line{Time: now.UTC().Truncate(time.Second), Generation: h.Generation, Event: copied, TokenID: string(joint.hash), Reason: "older lines were joined on"}
			if err := c.add(line, ""); err != nil {
				return err
			}
		}
	}
	h.End = c.at
	return t.write(c.Bytes())
}

func (t Trail) putInFront(lines []byte) error {
	age := t.Backups
	for age > 0 && sizeOf(t.file(age)) == 0 {
		age--
	}
	if age < t.Backups && sizeOf(t.file(age))+int64(len(lines)) > t.MaxBytes {
		return host.WriteAtomic(t.file(age+1), lines, 0o600)
	}
	newer, err := os.ReadFile(t.file(age))
	if err != nil {
		return err
	}
	return host.WriteAtomic(t.file(age), slices.Concat(lines, newer), 0o600)
}
