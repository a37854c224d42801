package cluster

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"time"

	"github.com/juju/errors"
	"golang.org/x/sys/unix"

	"github.com/muster-charm/muster/lib/hooktool"
)

// Cost is what a Packed hook's own process used. The hook tools and commands
// that it started are left out, which the kernel's rusage cannot do.
type Cost struct {
	CPU time.Duration
	// Resident is the peak, in bytes, up to the hook's last tool call.
	Resident int
}

// meter serves a hook's tool calls, and reads the hook's memory at each.
type meter struct {
	hooktool.Runner
	pid  int
	cost Cost
}

var peakResident = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

func (m *meter) Run(tool string, stdin []byte, args ...string) ([]byte, error) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", m.pid)) // The hook may have been killed.
	if match := peakResident.FindSubmatch(status); match != nil {
		kibibytes, _ := strconv.Atoi(string(match[1]))
		m.cost.Resident = kibibytes << 10
	}
	return m.Runner.Run(tool, stdin, args...)
}

// CPUAtExit waits for a child to exit, and returns the CPU time of its own
// threads. The child is left for its Wait to collect.
func CPUAtExit(pid int) (time.Duration, error) {
	err := error(unix.EINTR)
	for errors.Is(err, unix.EINTR) {
		err = unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil)
	}
	var used unix.Timespec
	if err == nil {
		// The id that clock_getcpuclockid(3) gives.
		err = unix.ClockGettime(int32(^pid<<3|2), &used)
	}
	return time.Duration(used.Nano()), errors.Annotate(err, "cannot read a process's CPU time")
}
