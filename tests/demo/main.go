// Command demo runs Muster on this machine, without root or Juju, and tells
// what happens. It exits with 1 if anything that it claims turns out false.
//
// The packed charm, etcd and kube-apiserver are real. Juju, systemd and the
// workers are the stand-ins that the tests use.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/muster-charm/muster/tests/cluster"
)

// Exit codes.
const (
	exitOK          = 0
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130
)

func main() {
	keep := flag.Bool("keep", false, "leave the cluster running until Ctrl-C, with a kubeconfig for kubectl")
	hooks := flag.Bool("hooks", false, "show each hook that the charm runs")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: make demo [DEMOFLAGS='-keep -hooks']")
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(exitUsage)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// Otherwise `make demo | head` would end the process before it has cleaned up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	s := newStage(ctx, os.Stdout)
	s.Cleanup(cluster.Shutdown)
	code := s.perform(func() {
		t := &tour{stage: s, showHooks: *hooks}
		t.run()
		if *keep {
			t.stayOpen()
		} else {
			t.say("\nTo explore the cluster with kubectl: make demo DEMOFLAGS=-keep")
		}
	})
	stop()
	os.Exit(code)
}
