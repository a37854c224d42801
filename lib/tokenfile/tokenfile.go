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
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-charm/muster/lib/token"
)

// NodeUserPrefix opens the user name of a kubelet.
const NodeUserPrefix = "system:node:"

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

// Ending is how the last row of a file ends.
type Ending int

const (
	// Ended means that a newline follows the row, or that there is no row.
	Ended Ending = iota
	// Unended is a row with no newline after it, as some editors leave it.
	Unended
	// LikelyCut is such a row that has probably lost its last columns.
	LikelyCut
)

// File is what a token file holds.
type File struct {
	// Rows are in file order, and have distinct tokens.
	Rows []Row
	// Problems are in line order. Past MaxProblems of a kind, they are only counted.
	Problems                 []Problem
	FaultCount, WarningCount int
	// Blank is true when there is not even a comment, as after a truncation.
	Blank bool
	// Headed is true when there is a title, a header or a comment: a sign that a
	// file without rows was meant to have none.
	Headed bool
	Ending Ending
}

// Faults returns the listed problems that are more than warnings.
func (f File) Faults() []Problem {
	return slices.DeleteFunc(slices.Clone(f.Problems), func(p Problem) bool { return !p.Fault })
}

// Unlisted returns how many problems were only counted.
func (f File) Unlisted() int { return f.FaultCount + f.WarningCount - len(f.Problems) }

func (f *File) fault(line int, cause string) {
	if f.FaultCount++; f.FaultCount <= MaxProblems {
		f.Problems = append(f.Problems, Problem{line, true, cause})
	}
}

func (f *File) warn(line int, cause string) {
	if f.WarningCount++; f.WarningCount <= MaxProblems {
		f.Problems = append(f.Problems, Problem{line, false, cause})
	}
}

func (f *File) sortProblems() {
	slices.SortStableFunc(f.Problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
}

func isDigits(s string) bool {
	return s != "" && strings.Trim(s, "0123456789") == ""
}
