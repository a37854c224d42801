package cli

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/audit"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/listing"
	"github.com/muster-charm/muster/lib/token"
)

var auditCommand = command{
	name: "audit", synopsis: "[--since T] [--until T] [--holder H] [--token-id ID] [--group G] [--head HASH] [--format F] [FILE...]",
	summary: "List the events of an audit trail, and check that no line was changed",
	details: "A time is a date in UTC such as 2026-03-03, RFC 3339, or how long ago, such as 36h.\n" +
		"Give all the files of one unit's trail, in any order, with " + audit.HeadFile + " beside\n" +
		"them. It exits 1 if a line was removed or altered.\nFILE defaults to " + host.AuditFile + " and its older files.",
	prepare: func(flags *flag.FlagSet) action {
		var q audit.Query
		flags.StringVar(&q.Since, "since", "", "only events at `T` or later")
		flags.StringVar(&q.Until, "until", "", "only events at `T` or earlier")
		flags.StringVar(&q.Holder, "holder", "", "only those of `H`: a unit, an application, a person or a key")
		flags.StringVar(&q.TokenID, "token-id", "", "only those of the token with this `ID`")
		flags.StringVar(&q.Group, "group", "", "only those of tokens in the group `G`")
		head := flags.String("head", "", "also check that the trail still has the line with this `HASH`")
		return withFormat(func(ctx context.Context, s streams, args []string, format listing.Format) error {
			return listEvents(ctx, s, args, q, audit.Hash(strings.ToLower(*head)), format)
		})(flags)
	},
}

func listEvents(ctx context.Context, s streams, args []string, q audit.Query, head audit.Hash, format listing.Format) error {
	mask := token.NewMask(slices.Values[[]token.Value](nil))
	if slices.ContainsFunc(slices.Concat(args, []string{q.Since, q.Until, q.Holder, q.TokenID, q.Group}), func(text string) bool { return mask.Hide(text) != text }) {
		return usageError("a token is never an argument; `muster identify` gives its id")
	}
	if head != "" && !head.Valid() {
		return usageError("give --head the 32 hex digits that list-events gave as head")
	}
	picks, err := q.Filter(time.Now())
	if err != nil {
		return errors.WithType(err, errUsage)
	}
	source, err := auditSource(args)
	var verdict audit.Verdict
	if err == nil {
		verdict, err = source.Check(head, nil, func(audit.Line) {})
	}
	if errors.Is(err, fs.ErrPermission) {
		return errors.Errorf("%v; try sudo", err)
	} else if err != nil {
		return err
	}
	var readErr error
	err = writeListing(s.out, audit.Layout, format, func(yield func(audit.Line) bool) {
		readErr = source.Read(func(line audit.Line) bool { return ctx.Err() == nil && (!picks(line) || yield(line)) })
	})
	if err := cmp.Or(err, readErr, ctx.Err()); err != nil {
		return err
	}
	for _, warning := range slices.Concat(verdict.Doubts, verdict.Gaps()) {
		fmt.Fprintln(s.err, "warning:", warning)
	}
	if len(verdict.Faults) > 0 {
		return errors.New("the trail is broken:\n" + strings.Join(verdict.Faults, "\n"))
	}
	return nil
}

func auditSource(args []string) (audit.Source, error) {
	if len(args) > 0 {
		source, err := audit.Copies(args)
		if err == nil && source.Empty() {
			err = usageError("name the trail's files too, such as audit.jsonl")
		}
		return source, err
	}
	machine, err := host.FromEnv(os.Getenv)
	if err != nil {
		return audit.Source{}, err
	}
	source := audit.At(machine.Path(host.AuditFile)).Source()
	if source.Empty() {
		return source, errors.Errorf("cannot find %s; name a trail's files, or run this on a control-plane unit", machine.Path(host.AuditFile))
	}
	return source, nil
}
