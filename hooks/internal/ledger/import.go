package ledger

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/reactive"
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
	file, err := tokenfile.Read(u.Host.Path(p.Path))
	if err != nil {
		return nil, err
	}
	imported, skipped := 0, file.Faults()
	for i, err := range d.Adopt(foreignTokens(file.Rows), "import-tokens") {
		if err == nil {
			imported++
		} else {
			skipped = append(skipped, tokenfile.Problem{Line: file.Rows[i].Line, Cause: err.Error()})
		}
	}
	results := reactive.Results{"imported": strconv.Itoa(imported), "skipped": describeSkipped(skipped)}
	if p.DryRun {
		return results, nil
	}
	return results, Commit(u)
}

func describeSkipped(problems []tokenfile.Problem) string {
	slices.SortStableFunc(problems, func(a, b tokenfile.Problem) int { return a.Line - b.Line })
	var lines []string
	for i, p := range problems {
		if i == words.InResult {
			lines = append(lines, fmt.Sprintf("and %d more", len(problems)-i))
			break
		}
		lines = append(lines, fmt.Sprintf("line %d: %s", p.Line, p.Cause))
	}
	return strings.Join(lines, "\n")
}
