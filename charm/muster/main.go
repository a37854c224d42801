// Command muster is the charm's one binary. Run by Juju, it is a hook or an
// action. Run with arguments, it is a command that needs no Juju.
package main

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/muster-charm/muster/hooks"
	"github.com/muster-charm/muster/lib/cli"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/reactive"
)

// version is set by the packer.
var version string

// builtVersion falls back on what go install records: a tag, or a commit and its date.
func builtVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

func main() {
	// Juju passes no arguments. Under juju exec, a command has its environment too.
	if len(os.Args) > 1 || os.Getenv("JUJU_UNIT_NAME") == "" {
		os.Exit(cli.Run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr, builtVersion()))
	}
	if err := runHook(); err != nil {
		fmt.Fprintln(os.Stderr, "muster:", err)
		os.Exit(1)
	}
}

func runHook() error {
	env, err := hooktool.ReadEnv(os.Getenv, os.Args[0])
	if err != nil {
		return err
	}
	machine, err := host.FromEnv(os.Getenv)
	if err != nil {
		return err
	}
	u := reactive.NewUnit(env, hooktool.Exec{}, machine)
	u.Stdout = os.Stdout
	return hooks.Run(u)
}
