package redweirtest_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/redweir/redweir"
	"github.com/redweir/redweir/limit"
	"github.com/redweir/redweir/lock"
	"github.com/redweir/redweir/redweirtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestWorkStopsWhenTheLockExpires(t *testing.T) {
	c := redweirtest.New(t)
	err := lock.NewMutex(c, "order:42").Do(t.Context(), func(ctx context.Context) error {
		redweirtest.ExpireLock(t, c, "order:42")
		return ctx.Err()
	})
	if !errors.Is(err, redweir.ErrLost) || !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want a lost lease and an ended context", err)
	}
}

func TestAStoreFromOpenClosesWithItsClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // which fails if a goroutine is left
		if _, err := redweirtest.Open(redweir.WithPrefix("{")); !errors.Is(err, redweir.ErrInvalid) {
			t.Fatalf("a bad option gave %v", err)
		}
		c, err := redweirtest.Open()
		if err != nil {
			t.Fatal(err)
		}
		mu := lock.NewMutex(c, "job")
		lease, err := mu.Lock(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		defer lease.Unlock()
		waiter := make(chan error)
		go func() { waiter <- mu.Do(t.Context(), func(context.Context) error { return nil }) }()
		synctest.Wait()
		if err := c.Close(); err != nil {
			t.Fatal(err)
		}
		if err := <-waiter; !errors.Is(err, redweir.ErrClosed) {
			t.Fatalf("the waiter got %v", err)
		}
	})
}

//nolint:gocritic // It wants context.Cause for the function, which would read the wrong context.
func TestRivalTakesOverFromAClientThatIsCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := redweirtest.NewStore()
		defer store.Close()
		a, b := store.Client(t), store.Client(t)

		lease, err := lock.NewMutex(a, "job").Lock(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		redweirtest.Cut(a)
		err = lock.NewMutex(b, "job").Do(t.Context(), func(context.Context) error { // 30 s pass at once
			return context.Cause(lease.Context())
		})
		if !errors.Is(err, redweir.ErrLost) {
			t.Fatalf("got %v, want the first lease lost", err)
		}

		redweirtest.Heal(a)
		if err := lock.NewMutex(a, "job").Do(t.Context(), func(context.Context) error { return nil }); err != nil {
			t.Fatal(err)
		}
	})
}

func TestDroppedReplyIsChargedOnce(t *testing.T) {
	c := redweirtest.New(t)
	l := limit.New(c, "api", limit.FixedWindow(5, time.Hour))
	redweirtest.DropReply(c)
	if _, err := l.Allow(t.Context(), "u"); !errors.Is(err, redweir.ErrOutcomeUnknown) {
		t.Fatalf("got %v, want an unknown outcome", err)
	}
	if d, err := l.Allow(t.Context(), "u"); err != nil || d.Remaining != 3 {
		t.Fatalf("got %+v and %v, want 3 remaining", d, err)
	}
}

func TestExpireLockSparesOtherNamesAndReachesOtherClients(t *testing.T) {
	store := redweirtest.NewStore()
	defer store.Close()
	a, b := store.Client(t), store.Client(t)
	expired, err := lock.NewSemaphore(a, "job", 2).Acquire(t.Context(), 1)
	spared, err2 := lock.NewMutex(a, "job:2").Lock(t.Context())
	if err := errors.Join(err, err2); err != nil {
		t.Fatal(err)
	}
	redweirtest.ExpireLock(t, b, "job")
	if expired.Context().Err() == nil || spared.Context().Err() != nil {
		t.Fatalf("the contexts have errors %v and %v", expired.Context().Err(), spared.Context().Err())
	}
}

func TestClosedStoreOpensNoClient(t *testing.T) {
	store := redweirtest.NewStore()
	store.Close()
	store.Close()
	if _, err := store.Open(); err == nil {
		t.Fatal("it opened one")
	}
}
