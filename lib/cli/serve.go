package cli

import (
	"context"
	"flag"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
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
		flags.StringVar(&s.PoolsFile, "pools-file", "", "the charm's `FILE` of pool rules, for /admit")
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
	}
	name, _, err := net.SplitHostPort(s.listen)
	if err != nil {
		return usageError("--listen needs a host and a port, such as 127.0.0.1:5001")
	}
	if s.CertFile == "" && name != "localhost" && !net.ParseIP(name).IsLoopback() {
		return usageError("tokens would cross the network in clear; listen on 127.0.0.1, or give --tls-cert and --tls-key")
	}
	if s.GuardFile != "" {
		return nil // On a unit, the hooks write a missing token file again.
	}
	_, err = tokenfile.Read(s.TokenFile)
	return err
}

func (s *serveSettings) serve(ctx context.Context, streams streams, args []string) error {
	if err := s.validate(args); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	s.Log = slog.New(slog.NewTextHandler(streams.err, nil))
	if os.Getenv("GOMEMLIMIT") == "" {
		s.Reloaded = fitMemory
	}
	if s.stockKubeconfig != "" {
		s.Fallback = (&stock.Fallback{Kubeconfig: s.stockKubeconfig, Now: time.Now}).Authenticate
	}
	server, err := webhook.NewServer(s.Config)
	if err != nil {
		return err
	}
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

// fitMemory sets the runtime's soft limit to what a reload of that many tokens
// needs. Left alone, the collector would let the heap grow to twice that.
func fitMemory(tokens int) {
	const base, perToken = 15 << 20, 600
	debug.SetMemoryLimit(base + perToken*int64(tokens))
}
