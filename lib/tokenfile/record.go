package tokenfile

import (
	"regexp"
	"strings"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/token"
)

// The columns of a line.
const (
	tokenColumn = iota
	userColumn
	uidColumn
	groupsColumn
	roleColumn
	idColumn
	issuedColumn
	expiresColumn
	columnCount
)

// requiredColumns is how many columns kube-apiserver insists on.
const requiredColumns = uidColumn + 1

// record is a line in the usual order, as gocsv writes it.
type record struct {
	Token   string `csv:"token"`
	User    string `csv:"user"`
	UID     string `csv:"uid"`
	Groups  string `csv:"groups"`
	Role    string `csv:"role"`
	ID      string `csv:"id"`
	Issued  string `csv:"issued"`
	Expires string `csv:"expires"`
}

func newRecord(r Row) record {
	return record{
		Token: r.Token.Reveal(), User: r.User, UID: r.UID, Groups: strings.Join(r.Groups, ","),
		Role: r.Role, ID: r.ID, Issued: formatTime(r.Issued), Expires: formatTime(r.Expires),
	}
}

// hasMusterColumns tells Muster's own columns from groups that someone forgot
// to quote.
func (r *record) hasMusterColumns() bool {
	return isID(r.ID) || hasDateDigits(r.Issued) || hasDateDigits(r.Expires) ||
		r.Issued == "" && r.Expires != ""
}

// row returns the record's meaning, and a warning if part of it was ignored.
// Named says that a header has named its columns.
func (r *record) row(named bool) (row Row, warning string, err error) {
	row = Row{Token: token.Value(r.Token), User: r.User, UID: r.UID, Groups: splitGroups(r.Groups)}
	if !named && !r.hasMusterColumns() {
		if r.Role != "" || r.ID != "" || r.Issued != "" {
			warning = `only the fourth column counts as groups; quote the groups, as in "dev,ops"`
		}
		return row, warning, row.checkReadable()
	}
	row.Role, row.ID = r.Role, r.ID
	var ok bool
	if row.Expires, ok = parseTime(r.Expires); !ok {
		// To ignore it would make the token last for ever.
		return Row{}, "", errors.New("the expires column is not a time; write it like 2030-01-31T12:00:00Z")
	}
	if row.Issued, ok = parseTime(r.Issued); !ok {
		warning = "the issued column is not a time, and is ignored; write it like 2030-01-31T12:00:00Z"
	}
	if !isID(row.ID) && row.Issued.IsZero() && row.Expires.IsZero() {
		row.Role, row.ID = "", ""
	}
	return row, warning, row.checkReadable()
}

func splitGroups(cell string) []string {
	if cell == "" {
		return nil
	}
	var groups []string
	for group := range strings.SplitSeq(cell, ",") {
		if group = trim(group); group != "" {
			groups = append(groups, group)
		}
	}
	return groups
}

func isID(s string) bool {
	const idLength = 12
	if len(s) != idLength {
		return false
	}
	for _, c := range []byte(s) {
		if (c < '0' || c > '9') && (c < 'a' || c > 'f') {
			return false
		}
	}
	return true
}

var datePattern = regexp.MustCompile(`^\d{1,4}[-/. ]+(\d{1,2}|\pL{3,9})[-/. ]+\d{2,4}\b|^\d{4}-\d\d-\d\dT|^\pL{3,9} \d{1,2},? \d{4}`)

// isDate reports whether s opens with a day, a month and a year, in any order.
func isDate(s string) bool { return hasDateDigits(s) && datePattern.MatchString(s) }

// hasDateDigits reports whether s has the digits of a date in any notation.
func hasDateDigits(s string) bool {
	const fewestDigits = 4 // As in 1/2/30.
	digits := 0
	for _, c := range []byte(s) {
		if '0' <= c && c <= '9' {
			if digits++; digits == fewestDigits {
				return true
			}
		}
	}
	return false
}

// timeLayouts put the year first or name the month, so that day and month cannot
// be confused. A time without a zone is in UTC.
var timeLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04",
	"2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z0700", time.DateTime, "2006-01-02 15:04", time.DateOnly,
	"2006/01/02", "2006/01/02 15:04", "2006/01/02 15:04:05", "2 Jan 2006", "2-Jan-2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006",
}

func parseTime(cell string) (time.Time, bool) {
	if cell == "" {
		return time.Time{}, true
	}
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, cell); err == nil && inRange(t) {
			return t.UTC().Truncate(time.Second), true
		}
	}
	return time.Time{}, false
}

func inRange(t time.Time) bool {
	year := t.UTC().Year()
	return 1970 <= year && year <= 9999
}

func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
