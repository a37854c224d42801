package cli

import (
	"context"
	"flag"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/muster-charm/muster/lib/stock"
	"github.com/muster-charm/muster/lib/tokenfile"
	"github.com/muster-charm/muster/lib/webhook"
)

var serveCommand = command{
	name: "serve", synopsis: "--token-file FILE --listen ADDR [FLAGS]",
	summary: "Answer kube-apiserver's TokenReviews from a token file, with live reload",
	details: `Point --authentication-token-webhook-config-file at a kubeconfig whose server is
https://ADDR/authenticate. Without --tls-cert it serves plain HTTP, and only on
loopback. Every file is read again when it changes. Under systemd it takes its
socket from LISTEN_FDS.`,
	prepare: func(flags *flag.FlagSet) action {
		var s serveSettings
		flags.StringVar(&s.TokenFile, "token-file", "", "the token `FILE` to serve")
		flags.StringVar(&s.listen, "listen", "", "the `ADDR` for reviews, such as 127.0.0.1:5001")
		flags.StringVar(&s.CertFile, "tls-cert", "", "the certificate `FILE`, in PEM")
		flags.StringVar(&s.KeyFile, "tls-key", "", "the private key `FILE`, in PEM")
		flags.StringVar(&s.metricsListen, "metrics-listen", "", "the `ADDR` for /metrics, over plain HTTP")
		flags.StringVar(&s.UsageFile, "usage-file", "", "the `FILE` in which to record the use of each token id")
		flags.StringVar(&s.ForwardFile, "forward-file", "", "a `FILE` with the URL of a webhook to ask about unknown tokens")
		flags.StringVar(&s.GuardFile, "guard-file", "", "the charm's `FILE` of live token ids")
		flags.Func("revoked-file", "a `FILE` of dead token ids and hashes, which outranks the others; may be repeated", func(path string) error {
			s.RevokedFiles = append(s.RevokedFiles, path)
			return nil
		})
		flags.Func("expiry-files", "certificate `FILES`, separated by colons, whose expiry /metrics reports", func(list string) error {
			s.ExpiryFiles = slices.Compact(slices.Sorted(slices.Values(filepath.SplitList(list))))
			return nil
		})
		flags.StringVar(&s.ChangesFile, "changes-file", "", "the charm's `FILE` of undone changes and pending restarts, for /metrics")
		flags.StringVar(&s.KeysFile, "keys-file", "", "the charm's `FILE` of its keys' ages and rotations, for /metrics")
		flags.StringVar(&s.PoolsFile, "pools-file", "", "the charm's `FILE` of pool rules, for /admit")
		flags.StringVar(&s.JoinedDir, "joined-dir", "", "the charm's `DIR` of what concerns joined nodes")
		flags.StringVar(&s.Kubeconfig, "kubeconfig", "", "an administrator's kubeconfig `FILE`, with which to follow joined nodes")
		flags.StringVar(&s.stockKubeconfig, "stock-kubeconfig", "", "while this kubeconfig `FILE` exists, also accept the stock charm's token Secrets")
		return s.serve
	},
}

type serveSettings struct {
	webhook.Config
	listen, metricsListen, stockKubeconfig string
}

func (s *serveSettings) validate(args []string) error {
	switch {
	case len(args) > 0 || s.TokenFile == "":
		return usageError("name the token file with --token-file")
	case s.listen == "":
		return usageError("give an address with --listen, such as 127.0.0.1:5001")
	case (s.CertFile == "") != (s.KeyFile == ""):
		return usageError("give both --tls-cert and --tls-key, or neither")
	case (s.JoinedDir == "") != (s.Kubeconfig == ""):
		return usageError("give both --joined-dir and --kubeconfig, or neither")
	}
	name, _, err := net.SplitHostPort(s.listen)
	if err != nil {
		return usageError("--listen needs a host and a port, such as 127.0.0.1:5001")
	}
	if s.CertFile == "" && name != "localhost" && !net.ParseIP(name).IsLoopback() {
		return usageError("tokens would cross the network in clear; listen on 127.0.0.1, or give --tls-cert and --tls-key")
	}
	if err := s.validateFiles(); err != nil {
		return err
	}
	if s.GuardFile != "" {
		return nil // On a unit, the hooks write a missing token file again.
	}
	_, err = tokenfile.Read(s.TokenFile)
	return err
}

// validateFiles finds the slips that would destroy a file, or leave the guard
// off without a word.
func (s *serveSettings) validateFiles() error {
	read := append([]string{s.TokenFile, s.GuardFile, s.CertFile, s.KeyFile, s.ForwardFile, s.PoolsFile, s.Kubeconfig, s.stockKubeconfig}, s.RevokedFiles...)
	if slices.ContainsFunc(read, func(path string) bool { return sameFile(s.UsageFile, path) }) {
		return usageError("--usage-file is overwritten, so it must not name the file of another flag")
	}
	if sameFile(s.GuardFile, s.TokenFile) {
		return usageError("--guard-file must not name the token file")
	}
	if s.GuardFile == "" {
		return nil
	}
	if info, err := os.Stat(s.GuardFile); err == nil && info.IsDir() {
		return usageError("--guard-file names a folder; name the file in it")
	}
	if info, err := os.Stat(filepath.Dir(s.GuardFile)); err != nil || !info.IsDir() || strings.HasSuffix(s.GuardFile, "/") {
		return usageError("cannot find the folder of --guard-file; correct the path")
	}
	return nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return a != "" && filepath.Clean(a) == filepath.Clean(b) || errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func (s *serveSettings) serve(ctx context.Context, streams streams, args []string) error {
	if err := s.validate(args); err != nil {
		return err
	}
	// Neither a terminal nor a log that goes away may stop the answers.
	signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE)
	log := newLogQueue(streams.err)
	defer log.flush()
	s.Log = slog.New(slog.NewTextHandler(log, nil))
	if os.Getenv("GOMEMLIMIT") == "" {
		var limit memoryLimit
		s.Reloading, s.Reloaded, s.Joined = limit.makeRoom, limit.fit, limit.fitJoined
	}
	if s.stockKubeconfig != "" {
		s.Fallback = (&stock.Fallback{Kubeconfig: s.stockKubeconfig, Now: time.Now}).Authenticate
	}
	server, err := webhook.NewServer(s.Config)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	listeners, err := webhook.Listen(s.listen, s.metricsListen, s.Log)
	if err != nil {
		return err
	}
	scheme := "https"
	if s.CertFile == "" {
		scheme = "http"
		s.Log.Warn("without --tls-cert, any local process that takes this port while muster is down can pose as it")
	}
	s.Log.Info("listening", "url", scheme+"://"+listeners.Reviews.Addr().String()+"/authenticate")
	return server.Serve(ctx, listeners)
}
