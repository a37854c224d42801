package webhook

import (
	"bufio"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/juju/errors"
	"golang.org/x/sys/unix"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/tokenfile"
)

// A unit's two revocation files. Neither needs free space on its disk.
const (
	// RevokedInMemory is on a tmpfs, and so is lost in a reboot.
	RevokedInMemory = "/run/muster/revoked"
	// RevokedOnDisk is reserved ahead and written in place, which needs no new
	// block unless the filesystem copies on write.
	RevokedOnDisk = host.StateDir + "/revoked"
)

// reservedBytes has room for the ids and hashes of a ledger at its limits.
const reservedBytes = 4 << 20

// Revocations are tokens that are dead whatever the guard and the token file
// say. Their file has an id or a hash on each line, up to its first NUL. It is
// only added to, so a write that is cut short loses nothing older.
type Revocations struct {
	ids    map[string]bool
	hashes map[token.Hash]bool
}

// NewRevocations returns the set with those members. A token that Muster did
// not mint needs its hash, as its row can lose its id.
func NewRevocations(ids []string, hashes []token.Hash) Revocations {
	r := Revocations{make(map[string]bool, len(ids)), make(map[token.Hash]bool, len(hashes))}
	for _, id := range ids {
		if id != "" {
			r.ids[id] = true
		}
	}
	for _, hash := range hashes {
		r.hashes[hash] = true
	}
	return r
}

// Has reports whether the token with that id or that hash is dead.
func (r Revocations) Has(id string, hash token.Hash) bool { return r.ids[id] || r.hashes[hash] }

// List returns the members, sorted.
func (r Revocations) List() (ids []string, hashes []token.Hash) {
	for id := range r.ids {
		ids = append(ids, id)
	}
	for hash := range r.hashes {
		hashes = append(hashes, hash)
	}
	slices.Sort(ids)
	slices.SortFunc(hashes, compareHashes)
	return ids, hashes
}

// ReadRevocations returns the set in the file at path. A missing file holds none.
func ReadRevocations(path string) (Revocations, error) {
	text, err := readWritten(path)
	return parseRevocations(text), errors.Annotatef(err, "cannot read %s", path)
}

func parseRevocations(text []byte) Revocations {
	r := NewRevocations(nil, nil)
	for line := range strings.FieldsSeq(string(text)) {
		var hash token.Hash
		if len(line) == 2*len(hash) && hash.UnmarshalText([]byte(line)) == nil {
			r.hashes[hash] = true
		} else {
			r.ids[line] = true
		}
	}
	return r
}

// readWritten returns the whole lines that come before the reserved space.
func readWritten(path string) ([]byte, error) {
	f, err := tokenfile.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	scanner := bufio.NewScanner(f)
	scanner.Buffer(nil, tokenfile.MaxFileBytes)
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if text, _, found := bytes.Cut(data, []byte{0}); found || atEOF {
			return 0, text[:bytes.LastIndexByte(text, '\n')+1], bufio.ErrFinalToken
		}
		return 0, nil, nil
	})
	scanner.Scan()
	return scanner.Bytes(), scanner.Err()
}

// AddTo durably adds the set to the file at path, which it makes if need be. It
// writes nothing if the file has every member.
func (r Revocations) AddTo(path string) error {
	text, err := readWritten(path)
	if err != nil {
		return errors.Annotatef(err, "cannot record the revocation in %s", path)
	}
	listed := parseRevocations(text)
	var added []byte
	ids, hashes := r.List()
	for _, id := range ids {
		if !listed.ids[id] {
			added = append(added, id+"\n"...)
		}
	}
	for _, hash := range hashes {
		if !listed.hashes[hash] {
			added = append(added, hash.String()+"\n"...)
		}
	}
	return errors.Annotatef(writeInPlace(path, added, len(text)), "cannot record the revocation in %s", path)
}

// ClearRevocations empties the file at path, and keeps its space. It is safe
// once the guard and the token file both leave those tokens out.
func ClearRevocations(path string) error {
	text, err := readWritten(path)
	if err == nil {
		err = writeInPlace(path, make([]byte, len(text)), 0)
	}
	return errors.Annotatef(err, "cannot clear %s", path)
}

// ReserveRevocations sets disk space aside for the file at path, unless that
// is done already. What the file holds stays.
func ReserveRevocations(path string) error {
	if info, err := os.Stat(path); err == nil && info.Size() >= reservedBytes {
		return nil
	}
	err := changeInPlace(path, func(f *os.File) error { return unix.Fallocate(int(f.Fd()), 0, 0, reservedBytes) })
	return errors.Annotatef(err, "cannot reserve space for revocations in %s", path)
}

func writeInPlace(path string, data []byte, offset int) error {
	if len(data) == 0 {
		return nil
	}
	return changeInPlace(path, func(f *os.File) error {
		_, err := f.WriteAt(data, int64(offset))
		return err
	})
}

func changeInPlace(path string, change func(*os.File) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }() // Sync has reported any failure.
	if err := change(f); err != nil {
		return err
	}
	return f.Sync()
}
