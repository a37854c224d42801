package cli

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
)

// memoryLimit keeps the runtime's soft limit at what the webhook's reloads
// need. Left alone, the collector would let the heap grow to twice that.
type memoryLimit struct {
	mu                              sync.Mutex
	fileBytes, forTokens, forJoined int64
}

// makeRoom comes before a reload. It clears away the garbage of reviews, on top
// of which large files would be read. For files that have grown it lifts the
// limit, as the reload would otherwise spend its time in the collector.
func (m *memoryLimit) makeRoom(fileBytes int64) {
	const large = 1 << 20
	if fileBytes > large {
		runtime.GC()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if fileBytes > m.fileBytes+m.fileBytes/8 {
		debug.SetMemoryLimit(math.MaxInt64)
	}
	m.fileBytes = fileBytes
}

func (m *memoryLimit) fit(tokens int) {
	const base, perToken = 14 << 20, 600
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
