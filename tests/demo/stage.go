package main

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"
)

const (
	patience     = 3 * time.Minute
	pollInterval = 250 * time.Millisecond
)

var anyToken = regexp.MustCompile(`muster_[[:alnum:]]+_[\w-]{20,}`)

// stage prints the story and checks its claims. As a cluster.TB, it does for
// the demo what testing.T does for a test.
type stage struct {
	ctx      context.Context
	out      io.Writer
	chapters int
	cleanups []func()
	exitCode int
}

func newStage(ctx context.Context, out io.Writer) *stage { return &stage{ctx: ctx, out: out} }

// perform runs the story until it ends, fails or is interrupted. Then it cleans
// up, and returns the exit code.
func (s *stage) perform(story func()) int {
	acknowledged := make(chan struct{})
	cancel := context.AfterFunc(s.ctx, func() {
		defer close(acknowledged)
		s.Logf("\nStopping...")
	})
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		story()
	}()
	<-ended
	if !cancel() {
		<-acknowledged
	}
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
	s.Logf("The demo's servers have stopped, and its files are gone.")
	return s.exitCode
}

// Helper implements cluster.TB.
func (*stage) Helper() {}

// Cleanup has a function run after the story, the latest first.
func (s *stage) Cleanup(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

// Failed reports whether the story was stopped by a fault.
func (s *stage) Failed() bool { return s.exitCode == exitFailure }

// Fatalf ends the story. Ctrl-C also ends the compiler, which is no fault.
func (s *stage) Fatalf(format string, args ...any) {
	s.stopIfInterrupted()
	s.Logf("\nThe demo failed: "+format, args...)
	s.end(exitFailure)
}

// Logf prints a line, with any token in it hidden.
func (s *stage) Logf(format string, args ...any) {
	fmt.Fprintln(s.out, anyToken.ReplaceAllString(fmt.Sprintf(format, args...), "(hidden token)"))
}

func (s *stage) end(exitCode int) {
	s.exitCode = exitCode
	runtime.Goexit()
}

func (s *stage) stopIfInterrupted() {
	if s.ctx.Err() != nil {
		s.end(exitInterrupted)
	}
}

// say prints a line of the story. A token there is a fault of the product.
func (s *stage) say(format string, args ...any) {
	s.stopIfInterrupted()
	text := fmt.Sprintf(format, args...)
	if anyToken.MatchString(text) {
		s.Fatalf("a token got into this text: %s", text)
	}
	s.Logf("%s", text)
}

func (s *stage) chapter(title string) {
	s.chapters++
	heading := fmt.Sprintf("%d. %s", s.chapters, title)
	s.say("\n%s\n%s", heading, strings.Repeat("-", len(heading)))
}

// typed shows what an operator would type for the step that follows.
func (s *stage) typed(format string, args ...any) { s.say("  $ "+format, args...) }

// show prints a command's output.
func (s *stage) show(output string) {
	for line := range strings.Lines(output) {
		s.say("    %s", strings.TrimRight(line, "\n"))
	}
}

// claim prints a statement if it is true, and otherwise ends the story.
func (s *stage) claim(holds bool, format string, args ...any) {
	if !holds {
		s.Fatalf("this is not true: "+format, args...)
	}
	s.say("  ✓ "+format, args...)
}

func (s *stage) check(err error) {
	if err != nil {
		s.Fatalf("%v", err)
	}
}

// await polls until done.
func (s *stage) await(what string, done func() bool) {
	for deadline := time.Now().Add(patience); !done(); time.Sleep(pollInterval) {
		s.stopIfInterrupted()
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting until %s", what)
		}
	}
}
