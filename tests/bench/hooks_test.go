package bench_test

import (
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/charm/pack/packer"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

const joinRounds = 11

// byDatabag puts every token in creds, which is then at its largest.
var byDatabag = cluster.Options{Mode: cluster.Packed, Config: map[string]string{"token-delivery": "databag"}}

// BenchmarkHooks measures the packed charm's processes. The control plane has
// one unit, since a lone leader does in one hook what it would otherwise spread
// over two. Each iteration is a whole experiment, so -benchtime=1x is enough.
func BenchmarkHooks(b *testing.B) {
	floor := build(b, "github.com/muster-charm/muster/tests/bench/floor")
	s := samples{}
	for b.Loop() {
		small, large := newFleet(b, byDatabag), newFleet(b, byDatabag)
		large.growTo(applications)
		s.count("calls-at-10", most(large.join(), calls))
		small.growTo(mostWorkers / 10)
		large.growTo(mostWorkers)
		s.count("sealed-bytes", large.sealedBytes())

		var joins []*juju.Record
		var resident int
		for range joinRounds {
			hooks := large.join()
			atLarge, atSmall, atFloor := large.costliest(hooks), small.costliest(small.join()), large.floorCPU(floor)
			s.add("floor-ratio", atLarge.CPU.Seconds()/atFloor.Seconds())
			s.add("size-ratio", atLarge.CPU.Seconds()/atSmall.CPU.Seconds())
			s.add("hook-ms", atLarge.CPU.Seconds()*1000)
			s.add("hook-at-500-ms", atSmall.CPU.Seconds()*1000)
			s.add("floor-ms", atFloor.Seconds()*1000)
			joins, resident = append(joins, hooks...), max(resident, atLarge.Resident)
		}
		s.add("hook-resident-MB", float64(resident)/1e6)
		s.count("calls-at-5000", most(joins, calls))
		s.count("processes", most(joins, commands))

		changed, updateStatus := large.idle()
		s.count("idle-writes", len(cluster.Changes(slices.Concat(changed, updateStatus)...)))
		s.count("idle-calls", most(changed, calls))
		s.count("update-status-calls", most(updateStatus, calls))

		longest, rows := large.listing()
		s.count("listing-bytes", longest)
		s.count("listing-rows", rows)
		s.count("tokens", len(large.Leader().Rows()))
	}
	s.report(b)
}

// BenchmarkIdleWithNodes measures the update-status that looks over every Node.
func BenchmarkIdleWithNodes(b *testing.B) {
	s := samples{}
	for b.Loop() {
		f := newFleet(b, byDatabag)
		f.growTo(mostWorkers)
		f.registerNodes()
		var hooks []*juju.Record
		for _, round := range []struct{ unit, pools string }{
			{"idle-with-nodes-ms", ""},
			{"idle-with-taints-ms", `[{match: "*-a", taints: ["dmz:NoSchedule"]}]`}, // The hook must now list whole Nodes.
		} {
			f.App.SetConfig(map[string]string{"pools": round.pools})
			f.UpdateUntil("every Node has its pool's taints", func() bool { return len(cluster.Changes(f.UpdateStatus()...)) == 0 })
			for range joinRounds {
				hook := f.Leader().UpdateStatus()
				require.Empty(b, cluster.Changes(hook))
				s.add(round.unit, f.costliest([]*juju.Record{hook}).CPU.Seconds()*1000)
				hooks = append(hooks, hook)
			}
		}
		s.add("idle-resident-MB", float64(f.costliest(hooks).Resident)/1e6)
	}
	s.report(b)
}

// BenchmarkBurst counts the changes to creds for workers that ask together.
// Each brings two hooks, so what has no bearing on tokens is left out.
func BenchmarkBurst(b *testing.B) {
	s := samples{}
	for b.Loop() {
		options := cluster.Options{Mode: cluster.Packed, Config: byDatabag.Config, Without: []string{"containerd", "calico"}, Unwatched: true}
		s.count("creds-changes", burst(b, options))
	}
	s.report(b)
}

// BenchmarkCharm reports the size of the packed charm.
func BenchmarkCharm(b *testing.B) {
	s := samples{}
	for b.Loop() {
		packed, err := packer.Pack(b.Context(), packer.Config{Dist: b.TempDir()})
		require.NoError(b, err)
		info, err := os.Stat(packed.Charm)
		require.NoError(b, err)
		s.count("charm-bytes", int(info.Size()))
	}
	s.report(b)
}

// costliest returns the most CPU time, and the most memory, that any of the
// leader's hooks used.
func (f *fleet) costliest(hooks []*juju.Record) (worst cluster.Cost) {
	for _, hook := range hooks {
		cost := f.Leader().Costs[hook]
		require.True(f.t, cost.CPU > 0 && cost.Resident > 0, "%s was not measured", hook)
		worst = cluster.Cost{CPU: max(worst.CPU, cost.CPU), Resident: max(worst.Resident, cost.Resident)}
	}
	return worst
}

// floorCPU runs the floor on a copy of the leader's token file, beside that file.
func (f *fleet) floorCPU(floor string) time.Duration {
	const copied = host.TokenFile + ".floor"
	leader := f.Leader()
	leader.WriteFile(copied, leader.ReadFile(host.TokenFile))
	cmd := exec.Command(floor, leader.Host.Path(copied))
	require.NoError(f.t, cmd.Start())
	cpu, err := cluster.CPUAtExit(cmd.Process.Pid)
	require.NoError(f.t, cmd.Wait())
	require.NoError(f.t, err)
	require.Equal(f.t, leader.ReadFile(host.TokenFile), leader.ReadFile(copied))
	return cpu
}
