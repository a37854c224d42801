package cli

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/certs"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/listing"
	"github.com/muster-charm/muster/lib/sets"
)

var loginsCommand = command{
	name: "logins", synopsis: "[--format F] < AUDIT-LOG",
	summary: "Say who has logged in with a client certificate",
	details: "It reads an API server's audit log, such as " + host.APIAuditLog + ", on standard input.\n" +
		"Before Kubernetes 1.32, a login through OIDC looks the same, and is listed too.",
	prepare: func(flags *flag.FlagSet) action {
		format := flags.String("format", "", "print as `F`: table, json, yaml or csv")
		return func(_ context.Context, s streams, args []string) error { return logins(s, args, *format) }
	},
}

func logins(s streams, args []string, formatName string) error {
	format, err := listing.ParseFormat(formatName)
	if err != nil {
		return errors.WithType(err, errUsage)
	}
	if len(args) > 0 {
		return usageError("give the audit log on standard input")
	}
	last, err := certs.Logins(s.in)
	if err != nil {
		return err
	}
	if formatName != "" {
		return writeListing(s.out, listing.Layout[string]{Columns: []listing.Column[string]{
			listing.Text("user", func(user string) string { return user }),
			listing.Time("last-login", func(user string) time.Time { return last[user] }),
		}}, format, slices.Values(sets.Sorted(last)))
	}
	for _, user := range sets.Sorted(last) {
		fmt.Fprintf(s.out, "%q, last at %s\n", user, last[user].UTC().Format(time.RFC3339))
	}
	fmt.Fprintln(s.out, count(len(last), "user"), "logged in with a certificate")
	return nil
}
