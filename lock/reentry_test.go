package lock_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redweir/redweir"
	"github.com/redweir/redweir/internal/suite"
	"github.com/redweir/redweir/lock"
)

func TestLockingWhatTheContextHoldsFailsAtOnce(t *testing.T) {
	suite.Embedded(t, func(t *testing.T, env *suite.Env) {
		c := env.Client()
		check(t, lock.NewMutex(c, "outer").Do(t.Context(), func(ctx context.Context) error {
			return lock.NewMutex(c, "inner").Do(ctx, func(ctx context.Context) error {
				wantErr(t, errOf(lock.NewMutex(c, "outer").Lock(ctx)), lock.ErrAlreadyHeld)
				wantErr(t, errOf(lock.NewMutex(c, "inner").TryLock(context.WithoutCancel(ctx))), lock.ErrAlreadyHeld)
				wantErr(t, errOf(lock.NewMulti(c, []string{"a", "outer"}).Lock(ctx)), lock.ErrAlreadyHeld)
				wantErr(t, errOf(lock.NewMutex(env.Client(), "outer").TryLock(ctx)), lock.ErrHeld)
				return nil
			})
		}))
		wantNothingLeft(t, env)
	})
}

func TestNestedLeaseSharesTheGrant(t *testing.T) {
	t.Parallel()
	suite.Run(t, func(t *testing.T, env *suite.Env) {
		c, link := env.Faulty()
		rival := lock.NewMutex(env.Client(), "job")
		outer := must(lock.NewMutex(c, "job").Lock(t.Context()))(t)
		before := link.Scripts()
		short := lock.NewMutex(c, "job", lock.Reentrant(), lock.WithTTL(100*time.Millisecond), lock.WithoutRenewal())
		inner := must(short.Lock(outer.Context()))(t)
		check(t, must(short.Lock(inner.Context()))(t).Unlock())
		equal(t, "token", inner.Token(), outer.Token())
		equal(t, "script calls", link.Scripts(), before)

		time.Sleep(150 * time.Millisecond)
		check(t, inner.Context().Err())
		check(t, outer.Unlock())
		wantErr(t, inner.Context().Err(), context.Canceled)
		wantErr(t, errOf(rival.TryLock(t.Context())), lock.ErrHeld)
		check(t, inner.Unlock())
		wantNothingLeft(t, env)
	})
}

func TestGoroutinesThatShareAContextStillExcludeEachOther(t *testing.T) {
	suite.Embedded(t, func(t *testing.T, env *suite.Env) {
		mu := lock.NewMutex(env.Client(), "job", lock.Reentrant())
		outer := must(mu.Lock(t.Context()))(t)
		var (
			inside, runs atomic.Int32
			callers      sync.WaitGroup
		)
		for range 20 {
			callers.Go(func() {
				if err := mu.Do(outer.Context(), func(context.Context) error {
					if inside.Add(1) != 1 {
						t.Error("two are nested at once")
					}
					time.Sleep(time.Millisecond)
					inside.Add(-1)
					runs.Add(1)
					return nil
				}); err != nil {
					t.Error(err)
				}
			})
		}
		callers.Wait()
		equal(t, "runs", runs.Load(), 20)

		inner := must(mu.Lock(outer.Context()))(t)
		wantErr(t, errOf(mu.TryLock(outer.Context())), lock.ErrHeld)
		detached := start(func() (*lock.Lease, error) { return mu.Lock(context.WithoutCancel(outer.Context())) })
		stillWaits(t, detached)
		check(t, outer.Unlock())
		check(t, inner.Unlock())
		fresh := granted(t, detached).lease
		if fresh.Token() <= outer.Token() || fresh.Context().Err() != nil {
			t.Fatal("a caller that outlived the outer lease did not get a grant of its own")
		}
		check(t, fresh.Unlock())
	})
}

func TestLossReachesEveryLeaseInside(t *testing.T) {
	suite.Embedded(t, func(t *testing.T, env *suite.Env) {
		c := env.Client()
		mu := lock.NewMutex(c, "job", lock.Reentrant())
		outer := must(mu.Lock(t.Context()))(t)
		nested := must(mu.Lock(outer.Context()))(t)
		other := must(lock.NewMutex(c, "other").Lock(nested.Context()))(t)
		must(lock.Break(t.Context(), c, lock.Ref{Name: "job"}))(t)

		finished(t, other.Context().Done())
		wantErr(t, context.Cause(other.Context()), redweir.ErrLost)
		wantErr(t, errOf(mu.Lock(outer.Context())), redweir.ErrLost)
		wantErr(t, errOf(lock.NewMutex(c, "third").Lock(outer.Context())), redweir.ErrLost)
		check(t, other.Unlock())
		wantErr(t, nested.Unlock(), redweir.ErrLost)
		wantErr(t, outer.Unlock(), redweir.ErrLost)
		wantErr(t, errOf(mu.Lock(context.WithoutCancel(outer.Context()))), redweir.ErrLost)
		wantNothingLeft(t, env)
	})
}

func TestTurnIsKeptUntilTheInnermostUnlocks(t *testing.T) {
	suite.Embedded(t, func(t *testing.T, env *suite.Env) {
		mu := lock.NewMutex(env.Client(), "job", lock.Reentrant())
		outer := must(mu.Lock(t.Context()))(t)
		defer outer.Unlock()
		middle := must(mu.Lock(outer.Context()))(t)
		inner := must(mu.Lock(middle.Context()))(t)
		defer inner.Unlock()
		check(t, middle.Unlock())
		l, err := mu.TryLock(outer.Context())
		if err == nil {
			defer l.Unlock()
		}
		wantErr(t, err, lock.ErrHeld)
	})
}
