package ledger

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/tokenfile"
	"github.com/muster-charm/muster/lib/words"
)

type importParams struct {
	Path   string `json:"path"`
	DryRun bool   `json:"dry-run"`
}

func importTokens(u *reactive.Unit, p importParams) (reactive.Results, error) {
	if !filepath.IsAbs(p.Path) {
		return nil, errors.New("path must be the absolute path of a file on the leader; copy one there with juju scp")
	}
	d, err := Edit(u)
	if err != nil {
		return nil, err
	}
	file, err := tokenfile.ReadForImport(u.Host.Path(p.Path))
	if err != nil {
		return nil, err
	}
	skipped := problems{file.Faults(), file.FaultCount}
	warnings := problems{slices.DeleteFunc(file.Problems, func(p tokenfile.Problem) bool { return p.Fault }), file.WarningCount}

	imported := 0
	// In parts, so that the largest file is never held twice.
	for rows := range slices.Chunk(file.Rows, identity.MaxPersonTokens) {
		fit := rows[:0]
		for _, row := range rows {
			if err := admit(row, maskOf(u)); err != nil {
				skipped.add(row.Line, err)
			} else {
				fit = append(fit, row)
			}
		}
		for i, err := range d.Adopt(foreignTokens(fit), "import-tokens") {
			if err != nil {
				skipped.add(fit[i].Line, err)
			} else {
				imported++
			}
		}
	}
	results := reactive.Results{"imported": strconv.Itoa(imported), "skipped": skipped.String(), "warnings": warnings.String()}
	if p.DryRun {
		return results, nil
	}
	return results, Commit(u)
}

const errShowsToken = errors.ConstError("the user, the uid or a group holds a token of the ledger, which listings would show")

// admit is the check of a row that is about to be adopted.
func admit(row tokenfile.Row, known token.Mask) error {
	showsToken := func(text string) bool { return known.Hide(text) != text }
	if showsToken(row.User) || showsToken(row.UID) || slices.ContainsFunc(row.Groups, showsToken) {
		return errShowsToken
	}
	return row.Validate()
}

// problems counts what is wrong with a file, and keeps enough to show.
type problems struct {
	listed []tokenfile.Problem
	count  int
}

func (ps *problems) add(line int, err error) {
	if ps.count++; len(ps.listed) < tokenfile.MaxProblems+words.InResult {
		ps.listed = append(ps.listed, tokenfile.Problem{Line: line, Cause: err.Error()})
	}
}

func (ps problems) String() string {
	slices.SortStableFunc(ps.listed, func(a, b tokenfile.Problem) int { return a.Line - b.Line })
	var lines []string
	for _, p := range ps.listed[:min(len(ps.listed), words.InResult)] {
		lines = append(lines, p.String())
	}
	if more := ps.count - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(lines, "\n")
}
