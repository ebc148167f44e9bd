package lock_test

import (
	"context"
	"testing"
	"time"

	"github.com/redweir/redweir"
	"github.com/redweir/redweir/internal/suite"
	"github.com/redweir/redweir/lock"
)

// bothLayouts runs test on an ordinary RWMutex and on a shared one.
func bothLayouts(t *testing.T, run func(*testing.T, suite.Test), test func(*testing.T, *suite.Env, lock.Ref, []lock.Option)) {
	t.Parallel()
	for name, opts := range map[string][]lock.Option{"own": nil, "shared": {lock.Shared()}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(t, func(t *testing.T, env *suite.Env) {
				test(t, env, lock.Ref{Name: env.Prefix + "job", Kind: lock.KindRWMutex, Shared: opts != nil}, opts)
			})
		})
	}
}

func TestReadersEnterTogetherBehindAWaitingWriter(t *testing.T) {
	bothLayouts(t, suite.Run, func(t *testing.T, env *suite.Env, ref lock.Ref, opts []lock.Option) {
		rw, ctx := lock.NewRWMutex(env.Client(), ref.Name, opts...), t.Context()
		first, second := must(rw.RLock(ctx))(t), must(rw.TryRLock(ctx))(t)
		equal(t, "a reader's token", first.Token(), 0)
		wantErr(t, errOf(rw.TryLock(ctx)), lock.ErrHeld)

		writer := start(func() (*lock.Lease, error) { return rw.Lock(ctx) })
		awaitWaiters(t, env, ref, 1)
		wantErr(t, errOf(rw.TryRLock(ctx)), lock.ErrHeld)
		readers := make([]<-chan taken, 150)
		for i := range readers {
			readers[i] = start(func() (*lock.Lease, error) { return rw.RLock(ctx) })
		}
		awaitWaiters(t, env, ref, 1+len(readers))

		check(t, first.Unlock())
		stillWaits(t, writer)
		check(t, second.Unlock())
		write := granted(t, writer).lease
		stillWaits(t, readers[0])
		released := time.Now()
		check(t, write.Unlock())
		var held []*lock.Lease
		for _, reader := range readers {
			got := granted(t, reader)
			promptly(t, env, released, got.at, 0)
			held = append(held, got.lease)
		}
		unlockAll(t, held)
		wantNothingLeft(t, env)
	})
}

func TestDeadReadersShareLapsesWhileAnotherRenews(t *testing.T) {
	bothLayouts(t, suite.Run, func(t *testing.T, env *suite.Env, ref lock.Ref, opts []lock.Option) {
		doomed, link := env.Faulty()
		c := env.Client()
		live := must(lock.NewRWMutex(c, ref.Name, opts...).RLock(t.Context()))(t)
		dead := must(lock.NewRWMutex(doomed, ref.Name, append(opts, lock.WithTTL(1500*time.Millisecond))...).RLock(t.Context()))(t)
		link.Cut()
		env.Eventually(t, "one holds", func() bool { return must(lock.Inspect(t.Context(), c, ref))(t).Held == 1 })
		wantErr(t, context.Cause(dead.Context()), redweir.ErrLost)
		check(t, live.Unlock())
		check(t, must(lock.NewRWMutex(c, ref.Name, opts...).TryLock(t.Context()))(t).Unlock())
		wantNothingLeft(t, env)
	})
}

func TestReaderThatAsksToWriteIsRefusedAtOnce(t *testing.T) {
	bothLayouts(t, suite.Embedded, func(t *testing.T, env *suite.Env, ref lock.Ref, opts []lock.Option) {
		c := env.Client()
		rw, again := lock.NewRWMutex(c, ref.Name, opts...), lock.NewRWMutex(c, ref.Name, append(opts, lock.Reentrant())...)
		check(t, rw.RDo(t.Context(), func(ctx context.Context) error {
			wantErr(t, errOf(rw.Lock(ctx)), lock.ErrUpgrade)
			wantErr(t, errOf(again.Lock(ctx)), lock.ErrUpgrade)
			wantErr(t, errOf(rw.RLock(ctx)), lock.ErrAlreadyHeld)
			_, writes := rw.Token(ctx)
			equal(t, "has a token", writes, false)
			unlockAll(t, []*lock.Lease{must(again.RLock(ctx))(t), must(again.RLock(ctx))(t)})
			return nil
		}))
		check(t, rw.Do(t.Context(), func(ctx context.Context) error {
			return again.RDo(ctx, func(context.Context) error { return nil })
		}))
		wantNothingLeft(t, env)
	})
}

func TestDowngradeLetsNoWriterBetween(t *testing.T) {
	bothLayouts(t, suite.Run, func(t *testing.T, env *suite.Env, ref lock.Ref, opts []lock.Option) {
		c, link := env.Faulty()
		rw, other := lock.NewRWMutex(c, ref.Name, opts...), lock.NewRWMutex(env.Client(), ref.Name, opts...)
		write := must(rw.Lock(t.Context()))(t)
		reader := start(func() (*lock.Lease, error) { return other.RLock(t.Context()) })
		awaitWaiters(t, env, ref, 1)
		writer := start(func() (*lock.Lease, error) { return other.Lock(t.Context()) })
		awaitWaiters(t, env, ref, 2)

		dropped := link.DropReply("job")
		read := must(rw.Downgrade(write))(t)
		finished(t, dropped)
		wantErr(t, write.Context().Err(), context.Canceled)
		check(t, read.Context().Err())
		check(t, write.Unlock())
		wantErr(t, errOf(rw.Downgrade(read)), redweir.ErrInvalid)

		check(t, granted(t, reader).lease.Unlock())
		stillWaits(t, writer)
		check(t, read.Unlock())
		check(t, granted(t, writer).lease.Unlock())
		wantNothingLeft(t, env)
	})
}

func TestTryAcquireSeesPastManyDeadHolders(t *testing.T) {
	suite.Embedded(t, func(t *testing.T, env *suite.Env) {
		rw := lock.NewRWMutex(env.Client(), "job")
		dying, cut := env.Faulty()
		for range 60 {
			must(lock.NewRWMutex(dying, "job", lock.WithTTL(time.Second)).RLock(t.Context()))(t)
		}
		check(t, rw.RDo(t.Context(), nothing))
		cut.Cut()
		time.Sleep(5 * time.Second)
		check(t, must(rw.TryLock(t.Context()))(t).Unlock())
	})
}
