// Package tokenfile reads and writes known_tokens.csv, the static token file
// of kube-apiserver with four more columns:
//
//	token,user,uid,groups,role,id,issued,expires
//
// It writes one strict form, and reads the file as editors and spreadsheets
// leave it. Nothing that it reports quotes the file, since any cell may hold
// a token.
package tokenfile

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/token"
)

// The limits past which a file is refused whole.
const (
	MaxFileBytes = 64 << 20
	MaxLineBytes = 64 << 10
)

// NodeUserPrefix opens the user name of a kubelet.
const NodeUserPrefix = "system:node:"

var errFileTooLarge = errors.WithType(errors.New("the file is over the limit of 64 MiB"), errors.NotValid)

// Row is one token and the identity that it proves.
type Row struct {
	Token     token.Value
	User, UID string
	Groups    []string
	// Role and ID are the columns of those names. Both are empty in a row
	// that someone added by hand.
	Role, ID string
	// Expires is zero unless it is enforced.
	Issued, Expires time.Time
	// Line is where the row was read, counted from 1. Marshal ignores it.
	Line int
}

// TokenID returns the row's public id, from the token itself or else from the
// id column. It is empty for a row that Muster has not adopted.
func (r Row) TokenID() string {
	if id := r.Token.ID(); id != "" {
		return id
	}
	return r.ID
}

// Application returns the Juju application whose unit holds the token, or ""
// when the holder is not a unit.
func (r Row) Application() string {
	application, number, _ := strings.Cut(r.UID, "/")
	if r.Role == "user" || !isDigits(number) {
		return ""
	}
	return application
}

// Problem is something wrong with one line.
type Problem struct {
	Line int
	// Fault is true when the line was dropped, and false for a warning.
	Fault bool
	// Cause says what is wrong and what to do. It never quotes the line.
	Cause string
}

// String returns the line number and the cause.
func (p Problem) String() string { return fmt.Sprintf("line %d: %s", p.Line, p.Cause) }

// File is what a token file holds. Rows are in file order and have distinct
// tokens; Problems are in line order.
type File struct {
	Rows     []Row
	Problems []Problem
	// Blank is true when there is not even a comment, as after a truncation.
	Blank bool
}

// Faults returns the problems that are more than warnings.
func (f File) Faults() []Problem {
	return slices.DeleteFunc(slices.Clone(f.Problems), func(p Problem) bool { return !p.Fault })
}

// Read parses the file at path. The error for a missing file matches
// fs.ErrNotExist.
func Read(path string) (File, error) {
	data, err := ReadBytes(path)
	if err != nil {
		return File{}, err
	}
	// Nothing else holds data, and a copy would add megabytes to each reload.
	file, err := parse(unsafe.String(unsafe.SliceData(data), len(data)))
	return file, errors.Annotatef(err, "cannot read %s", path)
}

// ReadBytes returns the content of the file at path, unless it is larger than
// MaxFileBytes.
func ReadBytes(path string) ([]byte, error) {
	data, err := readBounded(path)
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		err = pathErr.Err
	}
	return data, errors.Annotatef(err, "cannot read %s", path)
}

func readBounded(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > MaxFileBytes {
		return nil, errFileTooLarge
	}
	// A pipe has no size, so the read is bounded too.
	data := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(f, MaxFileBytes+1)); err != nil {
		return nil, err
	}
	if data.Len() > MaxFileBytes {
		return nil, errFileTooLarge
	}
	return data.Bytes(), nil
}

func isDigits(s string) bool {
	return s != "" && strings.Trim(s, "0123456789") == ""
}
