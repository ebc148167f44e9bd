//go:build interop

package interop_test

import (
	"sync"
	"testing"
	"time"

	"github.com/redweir/redweir/internal/suite"
)

func TestMain(m *testing.M) { suite.Main(m, holderProcess) }

const (
	// defaultTTL is the lease of both libraries.
	defaultTTL = 30 * time.Second
	// shortTTL is for the tests that outwait a lease.
	shortTTL = 3 * time.Second
	// patience bounds each wait. It ends before a default lease would, so a waiter
	// that sleeps until the holder's TTL fails.
	patience = 20 * time.Second
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func errOf[T any](_ T, err error) error { return err }

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func hold[P party](t *testing.T, p P) P {
	t.Helper()
	must(p.lock())(t)
	return p
}

func keptOut(t *testing.T, what string, p party) {
	t.Helper()
	equal(t, what+" gets the lock", must(p.tryLock())(t), false)
}

func letIn(t *testing.T, what string, p party) {
	t.Helper()
	equal(t, what+" gets the lock", must(p.tryLock())(t), true)
}

// wait has p lock in the background. granted waits for that, and returns when it happened.
func wait(t *testing.T, p party) (granted func() time.Time) {
	var (
		at      time.Time
		err     error
		waiting sync.WaitGroup
	)
	waiting.Go(func() { err, at = errOf(p.lock()), time.Now() })
	return func() time.Time {
		t.Helper()
		waiting.Wait()
		check(t, err)
		return at
	}
}

// step is one turn of a loop.
type step = func() error

// repeat calls each step in a loop of its own, until stop is called or the test ends.
func repeat(t *testing.T, steps ...step) (stop func()) {
	var looping sync.WaitGroup
	stopped := make(chan struct{})
	for _, turn := range steps {
		looping.Go(func() {
			for {
				select {
				case <-stopped:
					return
				default:
				}
				if err := turn(); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	stop = sync.OnceFunc(func() {
		close(stopped)
		looping.Wait()
	})
	t.Cleanup(stop)
	return stop
}
