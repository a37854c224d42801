package cluster

import (
	"io/fs"
	"syscall"

	"github.com/muster-charm/muster/hooks"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/tests/juju"
)

// KillAtStep kills the unit's next hook or action in place of the nth step of
// its atomic writes, counted from 1. If it takes fewer steps it runs to its
// end; see Record.Killed.
func (cp *ControlPlane) KillAtStep(n int) {
	cp.mustRunInProcess()
	cp.killAtStep = n
}

// FillDisk makes every write of a file's content fail, until FreeDisk.
func (cp *ControlPlane) FillDisk() {
	cp.mustRunInProcess()
	cp.diskFull = true
}

// FreeDisk undoes FillDisk.
func (cp *ControlPlane) FreeDisk() { cp.diskFull = false }

func (cp *ControlPlane) mustRunInProcess() {
	if cp.cluster.options.Mode == Packed {
		cp.cluster.t.Fatalf("cannot reach into the writes of a Packed unit")
	}
}

func (cp *ControlPlane) runInProcess(hook *juju.Context) error {
	c := cp.cluster
	env, err := hook.Env()
	if err != nil {
		return err
	}
	// The real webhook does this every few seconds.
	if !cp.diskFull {
		if err := cp.store.FlushUsage(); err != nil {
			return err
		}
	}
	cp.seemToHaveServed()
	h := *cp.Host
	h.BeforeStep = cp.faultyDisk(hook)
	u := reactive.NewUnit(env, hook, &h)
	u.Now, u.Sleep, u.Rand = c.Now, c.Advance, c.random
	u.SigningKey = c.nextSigningKey
	u.APITransport = unitTransport{cp, hook.Record}
	return hooks.Run(u)
}

// faultyDisk returns a BeforeStep that also calls the one a test has set.
func (cp *ControlPlane) faultyDisk(hook *juju.Context) func(step, path string) error {
	stepsLeft := cp.killAtStep
	cp.killAtStep = 0
	return func(step, path string) error {
		if hook.Record.Killed {
			return juju.ErrKilled
		}
		if stepsLeft--; stepsLeft == 0 {
			hook.Kill()
		}
		if cp.diskFull && step == host.StepWrite {
			return &fs.PathError{Op: "write", Path: path, Err: syscall.ENOSPC}
		}
		if cp.Host.BeforeStep != nil {
			return cp.Host.BeforeStep(step, path)
		}
		return nil
	}
}

// seemToHaveServed makes a Bare unit one whose API server was ready once and is
// now down. Workers are sent to no other.
func (cp *ControlPlane) seemToHaveServed() {
	c := cp.cluster
	if c.options.Mode == Bare && len(c.App.Relations("peer")) > 0 && c.Peers().UnitBag(cp.Unit) != nil {
		c.Peers().SetUnitBag(cp.Unit, juju.Bag{"muster-api-served": "true"})
	}
}
