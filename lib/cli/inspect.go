package cli

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/listing"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/tokenfile"
	"github.com/muster-charm/muster/lib/webhook"
)

var listCommand = command{
	name: "list", synopsis: "[--format F] [FILE]",
	summary: "List the identities in a token file, without their tokens",
	details: "Bad lines are named on standard error, and cost no other line.\n" + fileHelp,
	prepare: withFormat(list),
}

var checkCommand = command{
	name: "check", synopsis: "[FILE]",
	summary: "Find broken rows, shared uids and weak tokens in a token file",
	details: "It also warns of what kube-apiserver would refuse or misread. It exits 1 on a\nfault, and 0 on warnings alone.\n" + fileHelp,
	prepare: func(*flag.FlagSet) action { return check },
}

var identifyCommand = command{
	name: "identify", synopsis: "[--format F] [FILE] < TOKEN",
	summary: "Say who holds the token on standard input",
	details: "It exits 1 if the token is unknown, expired or revoked.\n" + fileHelp,
	prepare: withFormat(identify),
}

// withFormat adds --format to a command that prints a listing.
func withFormat(run func(context.Context, streams, []string, listing.Format) error) func(*flag.FlagSet) action {
	return func(flags *flag.FlagSet) action {
		name := flags.String("format", string(listing.Table), "print as `F`: table, json, yaml or csv")
		return func(ctx context.Context, s streams, args []string) error {
			format, err := listing.ParseFormat(*name)
			if err != nil {
				return errors.WithType(err, errUsage)
			}
			return run(ctx, s, args, format)
		}
	}
}

func list(_ context.Context, s streams, args []string, format listing.Format) error {
	file, err := readSource(args, tokenfile.Parse)
	if err != nil {
		return err
	}
	file.printProblems(s.err)
	if len(file.Rows) == 0 && file.FaultCount > 0 {
		return errors.Errorf("cannot read %s: no line is a row", file.path)
	}
	return listing.Write(s.out, file.describe(file.Rows, s.err), format)
}

func check(_ context.Context, s streams, args []string) error {
	file, err := readSource(args, tokenfile.Check)
	if err != nil {
		return err
	}
	file.printProblems(s.out)
	fmt.Fprintf(s.out, "%s: %s, %s, %s\n", file.path,
		count(len(file.Rows), "token"), count(file.FaultCount, "fault"), count(file.WarningCount, "warning"))
	if file.FaultCount > 0 {
		return errors.New("the lines with a fault authenticate no one")
	}
	return nil
}

func identify(ctx context.Context, s streams, args []string, format listing.Format) error {
	file, err := readSource(args, tokenfile.Parse)
	if err != nil {
		return err
	}
	tok, err := readToken(ctx, s.in)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(file.Rows, func(row tokenfile.Row) bool { return row.Token == tok })
	if i < 0 {
		file.printProblems(s.err)
		if id := tok.ID(); id != "" {
			return errors.Errorf("the token is not in %s; on a unit, look for its id %q in %s", file.path, id, host.AuditFile)
		}
		return errors.Errorf("the token is not in %s", file.path)
	}
	entries := slices.Collect(file.describe(file.Rows[i:i+1], s.err))
	if err := listing.Write(s.out, slices.Values(entries), format); err != nil {
		return err
	}
	if state := entries[0].State; state == webhook.StateExpired || state == webhook.StateRevoked {
		return errors.Errorf("the token is %s, and the webhook refuses it", state)
	}
	return nil
}

// readToken takes the first line that is not empty, so that a person can paste
// a token and press Enter. It gives up when ctx ends, as on Ctrl-C.
func readToken(ctx context.Context, in io.Reader) (token.Value, error) {
	line := make(chan []string, 1)
	go func() {
		var words []string
		for lines := bufio.NewScanner(io.LimitReader(in, tokenfile.MaxLineBytes)); len(words) == 0 && lines.Scan(); {
			words = strings.Fields(strings.TrimPrefix(lines.Text(), "\ufeff"))
		}
		line <- words
	}()
	select {
	case <-ctx.Done():
		return "", errors.Annotate(ctx.Err(), "cannot read a token")
	case words := <-line:
		if len(words) == 0 {
			return "", usageError("give a token on standard input")
		}
		// The last word is also the token of "Authorization: Bearer ..." and "token: ...".
		return token.Value(strings.Trim(words[len(words)-1], `"'`)), nil
	}
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
