package cli

import (
	"bytes"
	"io"
	"time"
)

// logQueue is a log that never makes its writer wait. While nobody reads it,
// the lines past its capacity are dropped.
type logQueue struct {
	lines   chan []byte
	flushed chan struct{}
}

func newLogQueue(out io.Writer) *logQueue {
	const capacity = 256
	q := &logQueue{lines: make(chan []byte, capacity), flushed: make(chan struct{})}
	go func() {
		defer close(q.flushed)
		for line := <-q.lines; line != nil; line = <-q.lines {
			_, _ = out.Write(line) // There is nowhere to report a broken log.
		}
	}()
	return q
}

func (q *logQueue) Write(line []byte) (int, error) {
	select {
	case q.lines <- bytes.Clone(line):
	default:
	}
	return len(line), nil
}

// flush ends the log, and gives its reader a moment to take what is queued.
func (q *logQueue) flush() {
	timeout := time.After(2 * time.Second)
	select {
	case q.lines <- nil:
	case <-timeout:
		return
	}
	select {
	case <-q.flushed:
	case <-timeout:
	}
}
