package cli

import (
	"math"
	"os"
	"runtime/debug"
)

// memoryLimit keeps the runtime's soft limit at what the webhook's reloads
// need. Left alone, the collector would let the heap grow to twice that.
type memoryLimit struct{ fileBytes int64 }

// makeRoom lifts the limit before a reload of files that have grown, which
// would otherwise spend its time in the collector.
func (m *memoryLimit) makeRoom(fileBytes int64) {
	if fileBytes > m.fileBytes+m.fileBytes/8 {
		debug.SetMemoryLimit(math.MaxInt64)
	}
	m.fileBytes = fileBytes
}

func (m *memoryLimit) fit(tokens int) {
	const base, perToken = 15 << 20, 600
	debug.SetMemoryLimit(base + max(perToken*int64(tokens), 2*m.fileBytes))
}

// limitForReading keeps garbage from taking a command past 512 MiB on the
// largest token file.
func limitForReading() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(320 << 20)
	}
}
