// Package audit keeps the trail of what happened to tokens, a JSON line each.
package audit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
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

// At returns a unit's trail, which keeps about a million lines.
func At(path string) Trail { return Trail{Path: path, MaxBytes: 20 << 20, Backups: 9} }

// Line is one thing that happened to one token.
type Line struct {
	Time       time.Time       `json:"time"`
	Generation uint64          `json:"generation"`
	Event      identity.Action `json:"event"`
	TokenID    string          `json:"token-id"`
	Holder     string          `json:"holder"`
	Role       identity.Role   `json:"role"`
	Reason     string          `json:"reason"`
	User       string          `json:"user,omitempty"`
	Groups     []string        `json:"groups,omitempty"`
	Expires    time.Time       `json:"expires,omitzero"`
	Action     string          `json:"action,omitempty"`
	ActionID   string          `json:"action-id,omitempty"`
}

// Append adds a line for each token of each event.
func (t Trail) Append(events []identity.Event) error {
	if len(events) == 0 {
		return nil
	}
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	for _, e := range events {
		for _, token := range e.Tokens {
			line := Line{e.Time, e.Generation, e.Action, token.ID, e.Holder, token.Role, e.Reason, token.User, token.Groups, token.Expires, e.Task.Name, e.Task.ID}
			if err := encoder.Encode(line); err != nil {
				return errors.Annotate(err, "cannot encode an audit line")
			}
		}
	}
	if err := t.makeRoom(int64(lines.Len())); err != nil {
		return errors.Annotate(err, "cannot rotate the audit trail")
	}
	return errors.Annotate(t.write(lines.Bytes()), "cannot write the audit trail")
}

func (t Trail) makeRoom(size int64) error {
	info, err := os.Stat(t.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return os.MkdirAll(filepath.Dir(t.Path), 0o700)
	}
	if err != nil || info.Size() == 0 || info.Size()+size <= t.MaxBytes {
		return err
	}
	for n := t.Backups; n > 0; n-- {
		if err := os.Rename(t.file(n-1), t.file(n)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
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
