package tokenfile

import "github.com/juju/errors"

// The limits past which a file is refused whole. Together they bound the
// memory that reading one takes.
const (
	MaxFileBytes = 64 << 20
	MaxLineBytes = 64 << 10
	// MaxLines does not count empty lines.
	MaxLines = 500_000
	// MaxGroups counts the groups of all rows.
	MaxGroups = 2_000_000
)

// The limits on a row that Muster has not adopted. Even with every byte a
// quote, which CSV doubles, they leave room in a line for Muster's columns.
const (
	MaxTokenBytes = 8 << 10
	// MaxNameBytes is for the user, and again for the uid.
	MaxNameBytes = 1 << 10
	// MaxGroupsBytes counts the commas between the groups.
	MaxGroupsBytes = 16 << 10
)

// MaxProblems is how many faults a File lists, and how many warnings.
const MaxProblems = 200

var (
	errFileTooLarge  = overLimit("the file is over the limit of 64 MiB")
	errTooManyLines  = overLimit("the file is over the limit of %d lines", MaxLines)
	errTooManyGroups = overLimit("the file is over the limit of %d groups in all", MaxGroups)
)

func overLimit(format string, args ...any) error {
	return errors.WithType(errors.Errorf(format, args...), errors.NotValid)
}
