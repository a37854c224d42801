package inventory

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/lib/audit"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/listing"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/when"
)

// The first lines of a listing are held in memory, up to either limit. Each is
// more than fits in a result, in any format.
const (
	heldLines = listing.MeasuredRows
	heldBytes = 2 << 20
)

// linesAhead lets the reader of the trail run beside the writer of the listing.
const linesAhead = 256

type eventsParams struct {
	Since   reactive.Text `json:"since"`
	Until   reactive.Text `json:"until"`
	Holder  string        `json:"holder"`
	TokenID string        `json:"token-id"`
	Group   string        `json:"group"`
	Format  string        `json:"format"`
}

// history is this unit's trail, and the lines that its next hook will add.
type history struct {
	source   audit.Source
	unlogged []audit.Line
}

func historyOf(u *reactive.Unit, o ledger.Opened) history {
	trail := audit.At(u.Host.Path(host.AuditFile))
	h := history{source: trail.Source()}
	if o.Ledger != nil {
		h.unlogged = trail.Unlogged(o.News(u))
	}
	return h
}

// listEvents needs no ledger, so it answers even when that cannot be opened.
func listEvents(u *reactive.Unit, p eventsParams) (reactive.Results, error) {
	format, err := listing.ParseFormat(p.Format)
	if err != nil {
		return nil, err
	}
	o, err := ledger.Open(u)
	if err == nil {
		err = ledger.RefuseTokens(u, o.Ledger)
	} else {
		err = reactive.FatalOnly(err)
	}
	if err != nil {
		return nil, err
	}
	picks, err := audit.Query{Since: string(p.Since), Until: string(p.Until), Holder: p.Holder, TokenID: p.TokenID, Group: p.Group}.Filter(u.Now())
	if err != nil {
		return nil, err
	}
	// A long trail is read once, and checked while its file is written.
	var (
		count    int
		verdict  audit.Verdict
		checkErr error
	)
	h, picked := historyOf(u, o), make(chan audit.Line, linesAhead)
	go func() {
		defer close(picked)
		verdict, checkErr = h.source.Check("", h.unlogged, func(line audit.Line) {
			if picks(line) {
				count++
				picked <- line
			}
		})
	}()
	first, all := hold(picked)
	results, err := audit.Layout.ResultsOf(u.Host, "events", first, all, format)
	for range picked { // The check goes on to its end, even if the file could not be written.
	}
	if checkErr != nil || results == nil {
		return nil, cmp.Or(checkErr, err)
	}
	maps.Copy(results, verdictResults(verdict))
	results["count"] = strconv.Itoa(count)
	return results, err
}

// hold keeps the first lines. all gives those, and then the rest.
func hold(lines <-chan audit.Line) (first []audit.Line, all iter.Seq[audit.Line]) {
	bytes := 0
	for line := range lines {
		first, bytes = append(first, line), bytes+textBytes(line)
		if len(first) == heldLines || bytes >= heldBytes {
			break
		}
	}
	return first, func(yield func(audit.Line) bool) {
		for _, line := range first {
			if !yield(line) {
				return
			}
		}
		for line := range lines {
			if !yield(line) {
				return
			}
		}
	}
}

// textBytes counts what can make a line long.
func textBytes(line audit.Line) int {
	return len(line.Holder) + len(line.User) + len(line.Reason) + len(strings.Join(line.Groups, ","))
}

// verdictResults say how far an answer from the trail can be trusted.
func verdictResults(v audit.Verdict) reactive.Results {
	results := reactive.Results{"integrity": "intact"}
	if len(v.Faults) > 0 {
		results["integrity"] = "broken"
	} else if len(v.Doubts) > 0 {
		results["integrity"] = "unchecked"
	}
	if warnings := slices.Concat(v.Faults, v.Doubts, v.Gaps()); len(warnings) > 0 {
		results["warning"] = strings.Join(warnings, "\n") + "\n"
	}
	if !v.Since.IsZero() {
		results["known-since"] = v.Since.Format(time.RFC3339)
	}
	if v.End != "" {
		results["head"] = string(v.End)
	}
	return results
}

// pastEntries returns the tokens that worked at a time, and what goes with that answer.
func pastEntries(u *reactive.Unit, o ledger.Opened, at, onNode string) ([]listing.Entry, reactive.Results, error) {
	span, err := when.ParseTime(at, u.Now())
	if err != nil {
		return nil, nil, errors.Annotate(err, "cannot use at")
	}
	if span.Start.After(u.Now()) {
		return nil, nil, errors.Errorf("cannot use at: %s has yet to come; leave it out for the present", span.Start.Format(time.RFC3339))
	}
	h, past := historyOf(u, o), audit.PastAt(span)
	verdict, err := h.source.Check("", h.unlogged, past.Add)
	if err != nil {
		return nil, nil, err
	}
	results := verdictResults(verdict)
	since := cmp.Or(verdict.Since, u.Now().UTC())
	if !since.Before(span.End) {
		return nil, results, errors.Errorf("cannot tell who held tokens at %s: the audit trail of %s knows back to %s; give a later time, or ask another unit",
			span.Start.Format(time.RFC3339), u.Env.Unit, since.Format(time.RFC3339))
	}
	if since.After(span.Start) {
		results["warning"] += "the answer covers only the time from " + since.Format(time.RFC3339) + "\n"
	}
	if o.Ledger.Joining.Begun() {
		results["warning"] += "joined nodes make their own tokens, so only those that still work or were revoked are listed\n"
	}
	entries := past.Entries(ledger.Records(u, o.Ledger))
	if onNode == "" {
		return entries, results, nil
	}
	holders := map[string]bool{}
	for _, e := range entries {
		holders[e.Holder] = holders[e.Holder] || strings.EqualFold(e.User, identity.NodeUserPrefix+onNode)
	}
	return slices.DeleteFunc(entries, func(e listing.Entry) bool { return !holders[e.Holder] }), results, nil
}
