package cli

import (
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/listing"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/tokenfile"
	"github.com/muster-charm/muster/lib/webhook"
)

const fileHelp = "FILE defaults to " + host.TokenFile + "."

// source is a token file that was named on the command line.
type source struct {
	path string
	tokenfile.File
}

// readSource reads the file that args names, or else the unit's own.
func readSource(args []string, parse func([]byte) (tokenfile.File, error)) (source, error) {
	path, err := sourcePath(args)
	if err != nil {
		return source{}, err
	}
	limitForReading()
	data, err := tokenfile.ReadStream(path)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return source{}, errors.Errorf("%v; try sudo", err)
	case errors.Is(err, fs.ErrNotExist) && len(args) == 0:
		return source{}, errors.Errorf("%v; name a token file, or run this on a control-plane unit", err)
	case errors.Is(err, fs.ErrNotExist) && couldBeToken(path):
		return source{}, errors.New("cannot read FILE: no such file or directory; a token is never an argument")
	case err != nil:
		return source{}, err
	}
	file, err := parse(data)
	return source{path, file}, errors.Annotatef(err, "cannot read %s", path)
}

func sourcePath(args []string) (string, error) {
	if len(args) > 1 {
		return "", usageError("name one file at most")
	}
	if len(args) == 1 {
		return args[0], nil
	}
	machine, err := host.FromEnv(os.Getenv)
	if err != nil {
		return "", err
	}
	return machine.Path(host.TokenFile), nil
}

// couldBeToken reports whether a file name is unsafe to repeat in a message.
func couldBeToken(path string) bool {
	return token.Value(path).IsMuster() || !filepath.IsAbs(path) && !strings.EqualFold(filepath.Ext(path), ".csv")
}

// printProblems uses the form that editors can jump to.
func (s source) printProblems(w io.Writer) {
	for _, problem := range s.Problems {
		kind := "warning"
		if problem.Fault {
			kind = "fault"
		}
		fmt.Fprintf(w, "%s:%d: %s: %s\n", s.path, problem.Line, kind, problem.Cause)
	}
	if n := s.Unlisted(); n > 0 {
		fmt.Fprintf(w, "%s: %s not shown\n", s.path, count(n, "more problem"))
	}
}

// describe returns an entry for each row. It draws on the guard, the
// revocations and the usage file where they lie as they do on a unit.
func (s source) describe(rows []tokenfile.Row, warnings io.Writer) iter.Seq[listing.Entry] {
	guard, guardErr := webhook.ReadGuard(s.beside(host.GuardFile))
	uses, usageErr := webhook.ReadUsage(s.beside(host.UsageFile))
	errs, revoked := []error{guardErr, usageErr}, []webhook.Revocations{}
	for _, path := range s.revocationFiles() {
		listed, err := webhook.ReadRevocations(path)
		errs, revoked = append(errs, err), append(revoked, listed)
	}
	for _, err := range errs {
		// A file named muster beside the token file is the binary, not the state.
		if err != nil && !errors.Is(err, syscall.ENOTDIR) {
			fmt.Fprintf(warnings, "warning: %v\n", err)
		}
	}
	judge, now := webhook.NewJudge(guard), time.Now()
	return func(yield func(listing.Entry) bool) {
		for _, row := range rows {
			id, hash, state := row.TokenID(), row.Token.Hash(), judge.State(row, now)
			if slices.ContainsFunc(revoked, func(r webhook.Revocations) bool { return r.Has(id, hash) }) {
				state = webhook.StateRevoked
			}
			if !yield(listing.Entry{
				Holder: row.UID, Application: row.Application(), Role: row.Role, User: row.User, Groups: row.Groups,
				TokenID: id, State: state, Issued: row.Issued, Expires: row.Expires, LastUsed: uses[id].Last,
			}) {
				return
			}
		}
	}
}

// revocationFiles include the one in memory only if the source is a unit's own token file.
func (s source) revocationFiles() []string {
	files := []string{s.beside(webhook.RevokedOnDisk)}
	path, _ := filepath.Abs(s.path) // A path that it cannot resolve is not a unit's.
	if root, onUnit := strings.CutSuffix(path, host.TokenFile); onUnit {
		files = append(files, root+webhook.RevokedInMemory)
	}
	return files
}

// beside returns where a file of Muster's state is, relative to the source.
func (s source) beside(stateFile string) string {
	return filepath.Join(filepath.Dir(s.path), strings.TrimPrefix(stateFile, host.CDKDir))
}
