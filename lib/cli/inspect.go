package cli

import (
	"context"
	"flag"
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/juju/errors"
	"golang.org/x/sys/unix"

	"github.com/muster-charm/muster/lib/listing"
	"github.com/muster-charm/muster/lib/tokenfile"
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

// writeListing fits a table to a terminal. Elsewhere each row stays on one line, for grep and awk.
func writeListing[T any](out io.Writer, layout listing.Layout[T], format listing.Format, rows iter.Seq[T]) error {
	if file, isFile := out.(*os.File); isFile {
		if size, err := unix.IoctlGetWinsize(int(file.Fd()), unix.TIOCGWINSZ); err == nil && size.Col > 0 {
			layout = layout.Within(max(int(size.Col), 80))
		}
	}
	return layout.Write(out, rows, format)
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
	return writeListing(s.out, listing.Identities, format, file.describe(file.Rows, s.err))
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

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
