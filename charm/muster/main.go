// Command muster is the charm's one binary. Run by Juju, it is a hook or an
// action. Run with arguments, it is a command that needs no Juju.
package main

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"time"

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

// A hook holds its machine's lock, and so holds up the next revocation. After
// workTime it starts no command and no API call, and finishes with what it has.
// After hookTime it fails, and Juju runs it again.
const (
	workTime = 25 * time.Minute
	hookTime = 30 * time.Minute
)

// memoryLimit keeps garbage from taking a hook past 512 MiB on the largest token file.
const memoryLimit = 320 << 20

func main() {
	// Juju passes no arguments. Under juju exec, a command has its environment too.
	if len(os.Args) > 1 || os.Getenv("JUJU_UNIT_NAME") == "" {
		os.Exit(cli.Run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr, builtVersion()))
	}
	// Juju 3 may run this hook on a new unit, with no hook tools and no unit name.
	if os.Getenv("JUJU_DISPATCH_PATH") == "hooks/meter-status-changed" {
		return
	}
	if err := runHook(); err != nil {
		fmt.Fprintln(os.Stderr, "muster:", err)
		os.Exit(1)
	}
}

func runHook() error {
	debug.SetMemoryLimit(memoryLimit)
	time.AfterFunc(hookTime, func() {
		fmt.Fprintln(os.Stderr, "muster: cannot finish the hook in", hookTime)
		os.Exit(1)
	})
	work, cancel := context.WithTimeout(context.Background(), workTime)
	defer cancel()

	env, err := hooktool.ReadEnv(os.Getenv, os.Args[0])
	if err != nil {
		return err
	}
	machine, err := host.FromEnv(os.Getenv)
	if err != nil {
		return err
	}
	machine.Deadline, _ = work.Deadline()
	u := reactive.NewUnit(env, hooktool.Exec{}, machine)
	u.Stdout, u.Work = os.Stdout, work
	return hooks.Run(u)
}
