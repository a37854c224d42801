package bench_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// samples holds repeated measurements, by the unit that each is reported in.
type samples map[string][]float64

func (s samples) add(unit string, values ...float64) { s[unit] = append(s[unit], values...) }

func (s samples) count(unit string, n int) { s.add(unit, float64(n)) }

// report gives each unit's median.
func (s samples) report(b *testing.B) {
	for unit, values := range s {
		b.ReportMetric(slices.Sorted(slices.Values(values))[len(values)/2], unit)
	}
	b.ReportMetric(0, "ns/op")
}

// build compiles a program as the charm's binary is compiled, and returns its path.
func build(b *testing.B, pkg string) string {
	binary := filepath.Join(b.TempDir(), filepath.Base(pkg))
	compile := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", binary, pkg)
	compile.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err := compile.CombinedOutput()
	require.NoError(b, err, "%s", output)
	return binary
}
