package e2e_test

import (
	"flag"
	"testing"
)

// seats holds a value for each test that is running. Left to itself, go test starts
// parallel tests in no order, and a long one that comes last adds all of its minutes.
var seats chan struct{}

// openSeats takes over the limit of -parallel.
func openSeats() {
	flag.Parse()
	parallel := flag.Lookup("test.parallel").Value
	seats = make(chan struct{}, parallel.(flag.Getter).Get().(int))
	_ = parallel.Set("1000") // It is a number.
}

// runFirst is t.Parallel for one of the longest tests. It books a seat before any test has begun.
func runFirst(t *testing.T) {
	select {
	case seats <- struct{}{}:
		t.Cleanup(func() { <-seats })
		t.Parallel()
	default:
		runInTurn(t)
	}
}

// runInTurn is t.Parallel for any other. The time that go test reports includes its wait for a seat.
func runInTurn(t *testing.T) {
	t.Parallel()
	seats <- struct{}{}
	t.Cleanup(func() { <-seats })
}
