package cli

import (
	"math"
	"os"
	"runtime/debug"
	"sync"
)

// memoryLimit keeps the runtime's soft limit at what the webhook's reloads
// need. Left alone, the collector would let the heap grow to twice that.
type memoryLimit struct {
	mu                              sync.Mutex
	fileBytes, forTokens, forJoined int64
}

// makeRoom lifts the limit before a reload of files that have grown, which
// would otherwise spend its time in the collector.
func (m *memoryLimit) makeRoom(fileBytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if fileBytes > m.fileBytes+m.fileBytes/8 {
		debug.SetMemoryLimit(math.MaxInt64)
	}
	m.fileBytes = fileBytes
}

func (m *memoryLimit) fit(tokens int) {
	const base, perToken = 15 << 20, 600
	m.mu.Lock()
	defer m.mu.Unlock()
	m.forTokens = base + max(perToken*int64(tokens), 2*m.fileBytes)
	debug.SetMemoryLimit(m.forTokens + m.forJoined)
}

// fitJoined adds room for claims and Nodes, for a page of them, and for a burst of joins.
func (m *memoryLimit) fitJoined(objects int) {
	const base, perObject = 25 << 20, 3000
	m.mu.Lock()
	defer m.mu.Unlock()
	m.forJoined = base + perObject*int64(objects)
	debug.SetMemoryLimit(m.forTokens + m.forJoined)
}

// limitForReading keeps garbage from taking a command past 512 MiB on the
// largest token file.
func limitForReading() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(320 << 20)
	}
}
