package main

import (
	"strconv"
	"strings"
)

// metrics is what the benchmarks reported, by unit.
type metrics struct {
	cpu    string
	values map[string]float64
	// missing lists the units that were asked for in vain.
	missing []string
}

// parse reads the output of go test -bench, whose results are a name, a count
// of iterations, and then pairs of a value and its unit.
func parse(output string) *metrics {
	m := &metrics{cpu: "an unknown processor", values: map[string]float64{}}
	for line := range strings.Lines(output) {
		if cpu, ok := strings.CutPrefix(line, "cpu:"); ok {
			m.cpu = strings.TrimSpace(cpu)
		}
		fields := strings.Fields(line)
		for i := 2; i+1 < len(fields) && strings.HasPrefix(line, "Benchmark"); i += 2 {
			if value, err := strconv.ParseFloat(fields[i], 64); err == nil {
				m.values[fields[i+1]] = value
			}
		}
	}
	return m
}

func (m *metrics) of(unit string) float64 {
	value, reported := m.values[unit]
	if !reported {
		m.missing = append(m.missing, unit)
	}
	return value
}
