// Package cli is muster as a command, which needs no Juju.
package cli

import (
	"context"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/host"
)

// Exit codes.
const (
	exitOK      = 0
	exitFailure = 1
	exitUsage   = 2
)

// errUsage marks an error in how a command was called.
const errUsage = errors.ConstError("bad usage")

// streams are a command's standard input, output and error.
type streams struct {
	in       io.Reader
	out, err io.Writer
}

// action is a command whose flags have been parsed.
type action func(ctx context.Context, s streams, args []string) error

type command struct {
	name, synopsis, summary, details string
	// prepare declares the flags, and returns the action that reads them.
	prepare func(*flag.FlagSet) action
}

var commands = []command{listCommand, checkCommand, identifyCommand, auditCommand, loginsCommand, etcdKeysCommand, serveCommand, joinCommand, renewCommand, fetchKeyCommand}

// Run runs the command in args, which leaves out the program's name, and
// returns its exit code. No message quotes an argument that it did not
// understand, since that could be a token.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer, version string) int {
	if len(args) == 0 {
		printOverview(stderr)
		return exitUsage
	}
	if args[0] == "help" && len(args) > 1 {
		args = []string{args[1], "--help"}
	}
	switch strings.TrimLeft(args[0], "-") {
	case "help", "h":
		printOverview(stdout)
		return exitOK
	case "version":
		fmt.Fprintln(stdout, "muster", version)
		return exitOK
	}
	i := slices.IndexFunc(commands, func(c command) bool { return c.name == args[0] })
	if i < 0 {
		fmt.Fprint(stderr, "muster: no such command\n\n")
		printOverview(stderr)
		return exitUsage
	}
	err := commands[i].run(ctx, streams{stdin, stdout, stderr}, args[1:], version)
	if err == nil {
		return exitOK
	}
	fmt.Fprintf(stderr, "muster %s: %v\n", args[0], err)
	if errors.Is(err, errUsage) {
		fmt.Fprintf(stderr, "Run 'muster %s --help' for more.\n", args[0])
		return exitUsage
	}
	return exitFailure
}

func (c command) run(ctx context.Context, s streams, args []string, version string) error {
	flags := flag.NewFlagSet(c.name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	act := c.prepare(flags)
	showVersion := flags.Bool("version", false, "print the version")
	operands, err := parseFlags(flags, args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		c.printHelp(s.out, flags)
		return nil
	case err != nil:
		return usageError("a flag is unknown or has no value; usage: muster %s %s", c.name, c.synopsis)
	case *showVersion:
		fmt.Fprintln(s.out, "muster", version)
		return nil
	}
	return act(ctx, s, operands)
}

// parseFlags allows flags after the operands too.
func parseFlags(flags *flag.FlagSet, args []string) (operands []string, err error) {
	for {
		if err := flags.Parse(args); err != nil || flags.NArg() == 0 {
			return operands, err
		}
		operands, args = append(operands, flags.Arg(0)), flags.Args()[1:]
	}
}

func usageError(format string, args ...any) error {
	return errors.WithType(errors.Errorf(format, args...), errUsage)
}

func printOverview(w io.Writer) {
	fmt.Fprint(w, "Muster inspects and serves Kubernetes token files, and joins machines to a cluster.\n\nUsage: muster COMMAND [FLAGS] [FILE]\n\nCommands:\n")
	for _, c := range commands {
		fmt.Fprintf(w, "  %-10s%s\n", c.name, c.summary)
	}
	fmt.Fprintf(w, "\nFILE defaults to %s.\nRun 'muster COMMAND --help' for a command's flags, and 'muster --version' for the version.\n", host.TokenFile)
}

func (c command) printHelp(w io.Writer, flags *flag.FlagSet) {
	fmt.Fprintf(w, "Usage: muster %s %s\n\n%s.\n\n%s\n\nFlags:\n", c.name, c.synopsis, c.summary, c.details)
	flags.VisitAll(func(f *flag.Flag) {
		value, usage := flag.UnquoteUsage(f)
		if value != "" && f.DefValue != "" {
			usage += " (default " + f.DefValue + ")"
		}
		fmt.Fprintf(w, "  --%-22s%s\n", f.Name+" "+value, usage)
	})
}
