package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/audit"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/listing"
	"github.com/muster-charm/muster/lib/sets"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/tokenfile"
	"github.com/muster-charm/muster/lib/webhook"
)

// maxFoundBytes bounds the text that is searched for tokens.
const maxFoundBytes = 16 << 20

var identifyCommand = command{
	name: "identify", synopsis: "[--format F] [FILE] < TEXT",
	summary: "Say who holds each token in the text on standard input",
	details: "Give it a bare token, a kubeconfig, a header or a piece of a log. It exits 1 if\n" +
		"there is no token, or one is unknown or no longer works.\n" + fileHelp,
	prepare: withFormat(identify),
}

func identify(ctx context.Context, s streams, args []string, format listing.Format) error {
	file, err := readSource(args, tokenfile.Parse)
	if err != nil {
		return err
	}
	text, err := readFound(ctx, s.in)
	if err != nil {
		return err
	}
	rows, others := file.search(text)
	entries := slices.Collect(file.describe(rows, s.err))
	known := file.joinedTokens(others, s.err)
	ended, err := file.endedTokens(others)
	if err != nil {
		fmt.Fprintf(s.err, "warning: %v\n", err)
	}
	for id, entry := range ended {
		// The trail knows only ids, and a joined node may have chosen an old one for a token that works.
		if joined, found := known[id]; !found || joined.State == webhook.StateRevoked && joined.Holder == entry.Holder {
			known[id] = entry
		}
	}
	var faults []string
	for _, id := range sets.Sorted(others) {
		if entry, ok := known[id]; ok {
			entries = append(entries, entry)
		} else {
			faults = append(faults, fmt.Sprintf("the token is not in %s; on a unit, look for its id %q in %s, or for a joined node's in %s",
				file.path, id, host.AuditFile, host.APIAuditLog))
		}
	}
	for _, e := range entries {
		if e.State == webhook.StateExpired || e.State == webhook.StateRevoked || e.State == string(identity.Retired) {
			faults = append(faults, fmt.Sprintf("%s: the token is %s, and the webhook refuses it", e.Holder, e.State))
		}
	}
	if len(entries) == 0 {
		file.printProblems(s.err)
		if len(faults) == 0 {
			return errors.Errorf("the token is not in %s", file.path)
		}
	} else if err := writeListing(s.out, listing.Identities, format, slices.Values(entries)); err != nil {
		return err
	}
	if len(faults) > 0 {
		return errors.New(strings.Join(faults, "\n"))
	}
	return nil
}

// strangers are tokens of Muster's that the token file lacks, by id. A text may
// have several with one id, such as a token and a shortened copy of it.
type strangers map[string][]token.Value

// search returns the rows whose tokens are in text, and Muster's other tokens there.
func (s source) search(text string) (rows []tokenfile.Row, others strangers) {
	byToken := make(map[token.Value]int, len(s.Rows))
	for i, row := range slices.Backward(s.Rows) {
		byToken[row.Token] = i
	}
	found, others := map[int]bool{}, strangers{}
	for candidate := range token.Candidates(text) {
		if i, known := byToken[candidate]; known {
			found[i] = true
		} else if id := candidate.ID(); id != "" {
			others[id] = append(others[id], candidate)
		}
	}
	for _, i := range sets.Sorted(found) {
		rows = append(rows, s.Rows[i])
	}
	return rows, others
}

// endedTokens describes those of the tokens that the audit trail shows the end of.
func (s source) endedTokens(tokens strangers) (map[string]listing.Entry, error) {
	if len(tokens) == 0 {
		return nil, nil
	}
	ended, issued := map[string]listing.Entry{}, map[string]time.Time{}
	err := audit.At(s.beside(host.AuditFile)).Source().Read(func(line audit.Line) bool {
		switch {
		case tokens[line.TokenID] == nil:
		case line.Event == identity.Issued:
			issued[line.TokenID] = line.Time
		case line.Event.Ends():
			ended[line.TokenID] = listing.Entry{
				Holder: line.Holder, Role: string(line.Role), User: line.User, Groups: line.Groups, TokenID: line.TokenID, State: string(line.Event),
				Issued: issued[line.TokenID], Expires: line.Time, Note: line.Reason,
			}
		}
		return true
	})
	if errors.Is(err, syscall.ENOTDIR) { // A file named muster beside the token file is the binary.
		err = nil
	}
	return ended, err
}

// readFound reads to the end, but takes one line from a terminal, so that a
// person can paste a token and press Enter. It gives up when ctx ends, as on Ctrl-C.
func readFound(ctx context.Context, in io.Reader) (string, error) {
	done := make(chan string, 1)
	go func() {
		var text strings.Builder
		lines, typed := bufio.NewReader(io.LimitReader(in, maxFoundBytes+1)), isTerminal(in)
		for {
			line, err := lines.ReadString('\n')
			text.WriteString(line)
			if err != nil || typed && strings.TrimSpace(line) != "" {
				break
			}
		}
		done <- text.String()
	}()
	select {
	case <-ctx.Done():
		return "", errors.Annotate(ctx.Err(), "cannot read a token")
	case text := <-done:
		switch {
		case len(text) > maxFoundBytes:
			return "", errors.Errorf("cannot search more than %d MiB: give it in parts", maxFoundBytes>>20)
		case strings.TrimSpace(text) == "":
			return "", usageError("give a token on standard input")
		}
		return text, nil
	}
}

func isTerminal(in io.Reader) bool {
	file, isFile := in.(*os.File)
	if !isFile {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&fs.ModeCharDevice != 0
}
