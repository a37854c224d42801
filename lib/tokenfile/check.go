package tokenfile

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
)

// Check is Parse, with further warnings: guessable tokens, uids that two nodes
// share, and whatever kube-apiserver would refuse or misread if it were given
// the file as --token-auth-file.
func Check(data []byte) (File, error) { return parse(string(data), newChecker(), nil) }

// checker gives the further warnings of Check. A nil one gives none.
type checker struct {
	// comparing is false once a warning has said that kube-apiserver would
	// misread every line.
	comparing bool
	firstNode map[string]node // By uid.
}

type node struct {
	user string
	line int
}

func newChecker() *checker { return &checker{comparing: true, firstNode: map[string]node{}} }

func (c *checker) stopComparing() {
	if c != nil {
		c.comparing = false
	}
}

// checkText looks at the file as a whole, before and after it was decoded.
func (c *checker) checkText(f *File, data, decoded string, delimiter byte) {
	switch {
	case c == nil:
		return
	case decoded != data:
		f.warn(1, "kube-apiserver reads neither UTF-16 nor a byte-order mark; save the file as plain UTF-8")
	case delimiter != ',':
		f.warn(1, "kube-apiserver reads only commas between columns; save the file with commas")
	case strings.Count(data, "\r") != strings.Count(data, "\r\n"):
		f.warn(1, "kube-apiserver does not end a line at a lone carriage return; save the file with LF line ends")
	default:
		return
	}
	c.stopComparing()
}

// checkSkipped looks at an empty line, a comment or a header.
func (c *checker) checkSkipped(f *File, number int, line string) {
	switch {
	case c == nil || !c.comparing || line == "":
	case strings.Count(line, ",") < requiredColumns-1:
		f.warn(number, "kube-apiserver would refuse the file, as it skips no comment or line of spaces; delete the line")
	case isComment(line):
		f.warn(number, "kube-apiserver knows no comments, and would accept this line's token with the # before it; delete the line")
	case !isEmptyLine(line):
		f.warn(number, "kube-apiserver knows no header, and would accept its first word as a token; delete the line")
	}
}

func (c *checker) checkRow(f *File, line string, row Row) {
	if c == nil {
		return
	}
	if c.comparing {
		if cause := apiServerWarning(line, row); cause != "" {
			f.warn(row.Line, cause)
		}
	}
	if secret := row.Token.Reveal(); isGuessable(secret) || secret == row.User || secret == row.UID {
		f.warn(row.Line, "the token is weak, and could be guessed; use 32 random characters or more")
	}
	// A shared uid is the mark of tokens that were keyed by unit number alone.
	if row.UID == "" || !strings.HasPrefix(row.User, NodeUserPrefix) {
		return
	}
	if first, seen := c.firstNode[row.UID]; !seen {
		c.firstNode[row.UID] = node{row.User, row.Line}
	} else if first.user != row.User {
		f.warn(row.Line, fmt.Sprintf(
			"two nodes share a uid, on lines %d and %d, so a tool that updates rows by uid overwrites one; give each its own",
			first.line, row.Line))
	}
}

// apiServerWarning says how kube-apiserver, which uses encoding/csv and trims
// nothing, differs from Parse on the line of row.
func apiServerWarning(line string, row Row) string {
	cells, err := csv.NewReader(strings.NewReader(line)).Read()
	switch {
	case strings.HasPrefix(line, byteOrderMark):
		return "kube-apiserver would read the byte-order mark as part of the line; save the file without it"
	case err != nil:
		return "kube-apiserver would refuse the file; remove the spaces around the quotes"
	case len(cells) < requiredColumns:
		return "kube-apiserver would refuse the file; add a uid column"
	case !sameIdentity(cells, row):
		return "kube-apiserver would keep the spaces around the values; remove them"
	}
	return ""
}

func sameIdentity(cells []string, row Row) bool {
	var groups []string
	if len(cells) > groupsColumn {
		groups = strings.FieldsFunc(cells[groupsColumn], func(r rune) bool { return r == ',' })
	}
	return slices.Equal(cells[:requiredColumns], []string{row.Token.Reveal(), row.User, row.UID}) && slices.Equal(groups, row.Groups)
}
