package cli

import (
	"context"
	"flag"
	"fmt"
	"time"

	"github.com/muster-charm/muster/lib/certs"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/sets"
)

var loginsCommand = command{
	name: "logins", synopsis: "< AUDIT-LOG",
	summary: "Say who has logged in with a client certificate",
	details: "It reads an API server's audit log, such as " + host.APIAuditLog + ", on standard input.\n" +
		"Before Kubernetes 1.32, a login through OIDC looks the same, and is listed too.",
	prepare: func(*flag.FlagSet) action { return logins },
}

func logins(_ context.Context, s streams, args []string) error {
	if len(args) > 0 {
		return usageError("give the audit log on standard input")
	}
	last, err := certs.Logins(s.in)
	if err != nil {
		return err
	}
	for _, user := range sets.Sorted(last) {
		fmt.Fprintf(s.out, "%q, last at %s\n", user, last[user].UTC().Format(time.RFC3339))
	}
	fmt.Fprintln(s.out, count(len(last), "user"), "logged in with a certificate")
	return nil
}
