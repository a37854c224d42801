// Pack builds the muster binary and the charm that holds it.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"runtime"

	"github.com/muster-charm/muster/charm/pack/packer"
)

func main() {
	var config packer.Config
	flag.StringVar(&config.Dist, "dist", "dist", "the `directory` to build in")
	flag.StringVar(&config.Arch, "arch", runtime.GOARCH, "the architecture of the charm: amd64, arm64 or s390x")
	flag.StringVar(&config.Version, "version", "", "the version to report (default: what git describes)")
	flag.StringVar(&config.Unpacked, "unpacked", "", "a `directory` that also receives the charm's files, for Charmcraft")
	flag.Parse()

	built, err := packer.Pack(context.Background(), config)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Printf("Packed %s (version %s, %.1f MB)\n", built.Charm, built.Version, float64(built.Size)/1e6)
}
