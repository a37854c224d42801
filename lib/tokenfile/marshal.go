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

// typicalLineBytes sizes the output, so that it seldom has to grow.
const typicalLineBytes = 192

// Marshal returns rows as a file that is valid for --token-auth-file, sorted
// by uid, role and time of issue, so that the same rows give the same bytes in
// any order. Times are cut to the second. No rows give no bytes. It fails if a
// row is not valid, or if two have the same token.
func Marshal(rows []Row) ([]byte, error) {
	if len(rows) == 0 {
		return nil, nil
	}
	records := make([]record, len(rows))
	sorted := make([]*record, len(rows))
	seen := make(map[token.Value]struct{}, len(rows))
	for i, row := range rows {
		if err := row.Validate(); err != nil {
			return nil, errors.Annotatef(err, "cannot write row %d", i+1)
		}
		if seen[row.Token] = struct{}{}; len(seen) <= i {
			return nil, errors.Errorf("cannot write row %d: an earlier row has the same token", i+1)
		}
		records[i] = newRecord(row)
		sorted[i] = &records[i]
	}
	slices.SortFunc(sorted, compareRecords)

	out := bytes.NewBuffer(make([]byte, 0, len(rows)*typicalLineBytes))
	if err := gocsv.MarshalWithoutHeaders(sorted, out); err != nil {
		return nil, errors.Annotate(err, "cannot write the token file")
	}
	if out.Len() > MaxFileBytes {
		return nil, errors.Annotate(errFileTooLarge, "cannot write the token file")
	}
	return out.Bytes(), nil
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
