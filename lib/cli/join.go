package cli

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/join"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/when"
)

var joinCommand = command{
	name: "join", synopsis: "--server URL --ca-file FILE --token-file FILE [FLAGS]",
	summary: "Make this machine a node of a pool, with a token from create-join-token",
	details: `It claims the node's name, and starts the kubelet, kube-proxy and a timer that
runs muster renew. It waits while the API is away, and is safe to run again.
The machine needs systemd, containerd, kubelet and kube-proxy.`,
	prepare: func(flags *flag.FlagSet) action {
		var request join.Request
		var caFile string
		flags.StringVar(&request.Server, "server", "", "the `URL` of the API")
		flags.StringVar(&caFile, "ca-file", "", "the `FILE` with the cluster's CA, in PEM")
		flags.StringVar(&request.TokenFile, "token-file", "", "the `FILE` with the join token, which is read again to join afresh")
		flags.StringVar(&request.Name, "node-name", "", "the node's `NAME`, in place of the host name")
		flags.Func("address", "an IP `ADDRESS` or DNS name of the node, in place of the one that reaches the API; may be repeated", func(address string) error {
			request.Addresses = append(request.Addresses, claim.Canonical(address))
			return nil
		})
		flags.BoolVar(&request.NoServices, "no-services", false, "only write the files in DIR")
		return onNode(flags, 0, func(ctx context.Context, m join.Machine) (err error) {
			if request.Server == "" || caFile == "" || request.TokenFile == "" {
				return usageError("give --server, --ca-file and --token-file, from the results of create-join-token")
			}
			if err := absolute(&caFile, &request.TokenFile); err != nil {
				return err
			}
			if request.CA, err = join.ReadInput(m.Host.Path(caFile)); err != nil {
				return errors.Annotate(err, "cannot read --ca-file")
			}
			request.Name = strings.ToLower(request.Name)
			if err := request.Check(); err != nil {
				return errors.WithType(err, errUsage)
			}
			return m.Join(ctx, request)
		})
	},
}

var renewCommand = command{
	name: "renew", synopsis: "[--dir DIR] [--force]",
	summary: "Rotate a joined node's tokens when they are due",
	details: `Nothing restarts for new tokens. A node whose claim is gone joins afresh, with
the token file that muster join was given.`,
	prepare: func(flags *flag.FlagSet) action {
		force := flags.Bool("force", false, "rotate now")
		return onNode(flags, 5*time.Minute, func(ctx context.Context, m join.Machine) error { return m.Renew(ctx, *force) })
	},
}

// onNode declares the flags that join and renew share, and hands run the machine.
func onNode(flags *flag.FlagSet, patience time.Duration, run func(context.Context, join.Machine) error) action {
	dir := flags.String("dir", join.DefaultDir, "the `DIR` of the node's files")
	timeoutText := flags.String("timeout", when.FormatDuration(patience), "the `TIME` after which to stop waiting, or 0 for none")
	// A token that was typed in place of its file's name would come back in an error.
	mask := token.NewMask(slices.Values([]token.Value{}))
	return func(ctx context.Context, s streams, args []string) error {
		if len(args) > 0 || *dir == "" {
			return usageError("give only flags, with a folder for --dir")
		}
		timeout, err := when.ParseDuration(*timeoutText)
		if err != nil {
			return usageError("cannot use --timeout: %s", mask.Hide(err.Error()))
		}
		if err := absolute(dir); err != nil {
			return err
		}
		h, err := host.FromEnv(os.Getenv)
		if err != nil {
			return err
		}
		if timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, timeout)
			defer cancel()
		}
		say := func(format string, args ...any) { fmt.Fprintln(s.out, mask.Hide(fmt.Sprintf(format, args...))) }
		switch err := run(ctx, join.Machine{Host: h, Dir: *dir, Say: say, Now: time.Now, Sleep: join.Sleep}); {
		case err == nil:
			return nil
		case errors.Is(err, errUsage):
			return usageError("%s", mask.Hide(err.Error()))
		default:
			return errors.New(mask.Hide(err.Error()))
		}
	}
}

// absolute makes paths mean the same to the timer, which runs elsewhere.
func absolute(paths ...*string) (err error) {
	for _, path := range paths {
		if *path, err = filepath.Abs(*path); err != nil {
			return errors.Annotate(err, "cannot find the working directory")
		}
	}
	return nil
}
