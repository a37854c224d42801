package tokenfile

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/gocarina/gocsv"
	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/token"
)

// Omission is a row that could not be written.
type Omission struct {
	// ID is the row's token id, or empty if it has none.
	ID    string
	Cause error
}

// Marshal is MarshalValid for rows that must all be written.
func Marshal(rows []Row) ([]byte, error) {
	data, omitted := MarshalValid(rows)
	if len(omitted) > 0 {
		return nil, errors.Annotate(omitted[0].Cause, "cannot write a row of the token file")
	}
	return data, nil
}

// MarshalValid returns rows as a file that is valid for --token-auth-file,
// sorted by uid, role and time of issue, so that the same rows give the same
// bytes in any order. Times are cut to the second. No rows give no bytes.
//
// No row can stop it: one that would not be read back, repeats a token, or
// takes the file past a limit is left out. Rows with an id come first for that.
func MarshalValid(rows []Row) (data []byte, omitted []Omission) {
	records := make([]record, len(rows))
	sorted := make([]*record, 0, len(rows))
	used := room{tokens: make(map[token.Value]bool, len(rows))}
	for _, adopted := range []bool{true, false} {
		for i, row := range rows {
			if isID(row.ID) != adopted {
				continue
			}
			if err := used.take(row); err != nil {
				omitted = append(omitted, Omission{row.TokenID(), err})
				continue
			}
			records[i] = newRecord(row)
			sorted = append(sorted, &records[i])
		}
	}
	if len(sorted) == 0 {
		return nil, omitted
	}
	slices.SortFunc(sorted, compareRecords)
	out := bytes.NewBuffer(make([]byte, 0, used.bytes))
	_ = gocsv.MarshalWithoutHeaders(sorted, out) // Any strings can be written to a buffer.
	return out.Bytes(), omitted
}

// room is how much of a file's limits the rows so far take up.
type room struct {
	tokens        map[token.Value]bool
	bytes, groups int
}

func (r *room) take(row Row) error {
	size := row.lineBytes()
	switch err := row.checkReadable(); {
	case err != nil:
		return err
	case r.tokens[row.Token]:
		return errors.New("another row has the same token")
	case r.bytes+size > MaxFileBytes:
		return errFileTooLarge
	case len(r.tokens) == MaxLines:
		return errTooManyLines
	case r.groups+len(row.Groups) > MaxGroups:
		return errTooManyGroups
	}
	r.tokens[row.Token], r.bytes, r.groups = true, r.bytes+size, r.groups+len(row.Groups)
	return nil
}

func compareRecords(a, b *record) int {
	if order := strings.Compare(a.UID, b.UID); order != 0 {
		return order
	}
	return cmp.Or(
		strings.Compare(a.Role, b.Role),
		strings.Compare(a.Issued, b.Issued),
		strings.Compare(a.Token, b.Token),
	)
}
