package tokenfile

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Check is Parse, with further warnings: weak tokens, uids that two nodes
// share, and whatever kube-apiserver would refuse or misread if it were given
// the file as --token-auth-file.
func Check(data []byte) (File, error) {
	file, err := Parse(data)
	if err != nil {
		return File{}, err
	}
	file.Problems = slices.Concat(file.Problems, apiServerWarnings(string(data), file), weakTokens(file.Rows), sharedUIDs(file.Rows))
	sortProblems(file.Problems)
	return file, nil
}

func weakTokens(rows []Row) []Problem {
	const fewestCharacters, fewestDistinct = 16, 6
	var problems []Problem
	for _, row := range rows {
		characters := []byte(row.Token.Reveal())
		slices.Sort(characters)
		if len(characters) < fewestCharacters || len(slices.Compact(characters)) < fewestDistinct {
			problems = append(problems, Problem{Line: row.Line, Cause: "the token is weak; use 32 random characters or more"})
		}
	}
	return problems
}

// sharedUIDs finds the mark of tokens that were keyed by unit number alone.
func sharedUIDs(rows []Row) []Problem {
	var problems []Problem
	firstNode := make(map[string]Row)
	for _, row := range rows {
		if row.UID == "" || !strings.HasPrefix(row.User, NodeUserPrefix) {
			continue
		}
		if first, seen := firstNode[row.UID]; !seen {
			firstNode[row.UID] = row
		} else if first.User != row.User {
			problems = append(problems, Problem{Line: row.Line, Cause: fmt.Sprintf(
				"two nodes share a uid, on lines %d and %d, so a tool that updates rows by uid overwrites one; give each its own",
				first.Line, row.Line)})
		}
	}
	return problems
}

// apiServerWarnings compares file with kube-apiserver's reading of data.
func apiServerWarnings(data string, file File) []Problem {
	decoded, _ := decode(data) // Parse has.
	text := withLF(decoded)
	switch {
	case decoded != data:
		return []Problem{{Line: 1, Cause: "kube-apiserver reads neither UTF-16 nor a byte-order mark; save the file as plain UTF-8"}}
	case detectDelimiter(text) != ',':
		return []Problem{{Line: 1, Cause: "kube-apiserver reads only commas between columns; save the file with commas"}}
	case strings.Count(text, "\n") != strings.Count(data, "\n"):
		return []Problem{{Line: 1, Cause: "kube-apiserver does not end a line at a lone carriage return; save the file with LF line ends"}}
	}
	if slices.ContainsFunc(file.Problems, func(p Problem) bool { return p.Cause == reorderedWarning }) {
		return nil // That says it for every row.
	}
	rows := make(map[int]Row, len(file.Rows))
	for _, row := range file.Rows {
		rows[row.Line] = row
	}
	reported := make(map[int]bool, len(file.Problems))
	for _, problem := range file.Problems {
		_, read := rows[problem.Line]
		reported[problem.Line] = !read
	}
	var problems []Problem
	for i, line := range strings.Split(text, "\n") {
		if line == "" || reported[i+1] || !utf8.ValidString(line) {
			continue
		}
		if cause := apiServerWarning(line, rows[i+1]); cause != "" {
			problems = append(problems, Problem{Line: i + 1, Cause: cause})
		}
	}
	return problems
}

// apiServerWarning says how kube-apiserver, which uses encoding/csv and trims
// nothing, differs from Parse on line. The row is zero if Parse skipped it.
func apiServerWarning(line string, row Row) string {
	cells, err := csv.NewReader(strings.NewReader(line)).Read()
	skipped := row.Token == ""
	switch {
	case strings.HasPrefix(line, byteOrderMark):
		return "kube-apiserver would read the byte-order mark as part of the line; save the file without it"
	case skipped && (err != nil || len(cells) < requiredColumns):
		return "kube-apiserver would refuse the file, as it skips no comment or line of spaces; delete the line"
	case skipped && isComment(line):
		return "kube-apiserver knows no comments, and would accept this line's token with the # before it; delete the line"
	case skipped && !isEmptyLine(line):
		return "kube-apiserver knows no header, and would accept its first word as a token; delete the line"
	case skipped:
		return ""
	case err != nil:
		return "kube-apiserver would refuse the file; remove the spaces around the quotes"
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
	return slices.Equal(cells[:min(len(cells), requiredColumns)], []string{row.Token.Reveal(), row.User, row.UID}) &&
		slices.Equal(groups, row.Groups)
}
