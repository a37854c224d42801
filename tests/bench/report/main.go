// Report runs the benchmarks, and prints each target beside what was measured.
// It exits with 1 if a target is missed.
package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/juju/errors"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "report:", err)
		os.Exit(1)
	}
}

func run() error {
	start := time.Now()
	var output bytes.Buffer
	benchmarks := exec.Command("go", "test", "-run=^$", "-bench=.", "-benchtime=1x", "-timeout=1h", "github.com/muster-charm/muster/tests/bench")
	benchmarks.Stdout, benchmarks.Stderr = io.MultiWriter(&output, os.Stderr), os.Stderr
	if err := benchmarks.Run(); err != nil {
		return errors.Annotate(err, "cannot run the benchmarks")
	}
	m := parse(output.String())
	rows := targets(m)
	if len(m.missing) > 0 {
		return errors.Errorf("the benchmarks did not report %q", m.missing)
	}
	fmt.Printf("\n%s\n%d cores of %s; %s; %s\n", table(rows), runtime.NumCPU(), m.cpu, runtime.Version(), time.Since(start).Round(time.Second))
	for _, r := range rows {
		if !r.met {
			return errors.New("a target is missed")
		}
	}
	return nil
}
