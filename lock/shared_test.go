package lock_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/redweir/redweir"
	"github.com/redweir/redweir/internal/suite"
	"github.com/redweir/redweir/lock"
)

// These tests play Redisson's part by hand. interop/ runs the real thing.

// asJava writes a Redisson lock's hash.
func asJava(t *testing.T, env *suite.Env, name string, fields ...string) {
	t.Helper()
	pipe := env.Redis().TxPipeline()
	pipe.HSet(t.Context(), name, fields)
	pipe.Expire(t.Context(), name, 30*time.Second)
	must(pipe.Exec(t.Context()))(t)
}

func TestSharedMutexIsAnRLock(t *testing.T) {
	t.Parallel()
	suite.Run(t, func(t *testing.T, env *suite.Env) {
		s, c, rdb, ctx := about(t, env, kinds[1]), env.Client(), env.Redis(), t.Context()
		name, channel := s.ref.Name, "redisson_lock__channel:{"+s.ref.Name+"}"
		asJava(t, env, name, "uuid:1", "2")
		refusal, _ := errors.AsType[*lock.HeldError](errOf(lock.NewMutex(c, name, lock.Shared()).TryLock(ctx)))
		equal(t, "the holder is foreign", refusal.Holder.Foreign, true)
		wantErr(t, errOf(lock.Break(ctx, c, s.ref)), lock.ErrForeign)

		waiter := s.queue(c, 1)
		stillWaits(t, waiter)
		released := time.Now()
		check(t, errors.Join(rdb.Del(ctx, name).Err(), rdb.Publish(ctx, channel, "0").Err()))
		got := granted(t, waiter)
		promptly(t, env, released, got.at, 0)
		equal(t, "hold counts", fmt.Sprint(must(rdb.HVals(ctx, name).Result())(t)), "[1]")
		equal(t, "the key expires", must(rdb.PTTL(ctx, name).Result())(t) > 0, true)

		// Our own subscription to Redisson's channel does not pass for a Java waiter.
		check(t, got.lease.Unlock())
		wantNothingLeft(t, env)
	})
}

func TestReleaseWakesJavaAndGivesItTheFirstTurn(t *testing.T) {
	t.Parallel()
	suite.Run(t, func(t *testing.T, env *suite.Env) {
		s, c := about(t, env, kinds[1]), env.Client()
		held := s.hold(c)
		waiter := s.queue(c, 1)
		java := env.Redis().Subscribe(t.Context(), "redisson_lock__channel:{"+s.ref.Name+"}")
		defer java.Close()
		must(java.Receive(t.Context()))(t)

		released := time.Now()
		check(t, held.Unlock())
		equal(t, "message", must(java.ReceiveMessage(t.Context()))(t).Payload, "0")
		got := granted(t, waiter)
		if waited := got.at.Sub(released); waited < 45*time.Millisecond {
			t.Errorf("Java had only %v", waited)
		}
		promptly(t, env, released, got.at, 55*time.Millisecond)
		check(t, got.lease.Unlock())
	})
}

func TestSharedMutexNoticesTheReleaseOfAPlainLock(t *testing.T) {
	t.Parallel()
	suite.Run(t, func(t *testing.T, env *suite.Env) {
		s, rdb, ctx := about(t, env, kinds[1]), env.Redis(), t.Context()
		equal(t, "SET NX", must(rdb.SetNX(ctx, s.ref.Name, "theirs", time.Minute).Result())(t), true)
		waiter := s.queue(env.Client(), 1)
		stillWaits(t, waiter)
		released := time.Now()
		check(t, rdb.Del(ctx, s.ref.Name).Err())
		got := granted(t, waiter)
		promptly(t, env, released, got.at, 100*time.Millisecond)
		equal(t, "SET NX", must(rdb.SetNX(ctx, s.ref.Name, "theirs", time.Minute).Result())(t), false)

		// A forced unlock and a new holder: ours must not release theirs.
		check(t, rdb.Set(ctx, s.ref.Name, "theirs", time.Minute).Err())
		wantErr(t, got.lease.Unlock(), redweir.ErrLost)
		equal(t, "value", must(rdb.Get(ctx, s.ref.Name).Result())(t), "theirs")
	})
}

func TestDataUnderASharedNameIsNeverChanged(t *testing.T) {
	t.Parallel()
	suite.Run(t, func(t *testing.T, env *suite.Env) {
		c, name := env.Client(), env.Prefix+"job"
		check(t, env.Redis().HSet(t.Context(), name, "mode", "read").Err())
		wantErr(t, errOf(lock.NewMutex(c, name, lock.Shared()).Lock(t.Context())), redweir.ErrWrongType)
		wantErr(t, errOf(lock.NewRWMutex(c, name, lock.Shared()).RLock(t.Context())), redweir.ErrWrongType)
		wantErr(t, errOf(lock.BreakNow(t.Context(), c, lock.Ref{Name: name, Shared: true})), redweir.ErrWrongType)
		after := env.Snapshot()
		maps.DeleteFunc(after, func(key, _ string) bool { return strings.Contains(key, ":probe:") })
		equal(t, "keys", fmt.Sprint(after), fmt.Sprint(map[string]string{name: `hash map[string]string{"mode":"read"}`}))
	})
}

func TestFencedTokensRiseWithRedissonsCounter(t *testing.T) {
	t.Parallel()
	suite.Run(t, func(t *testing.T, env *suite.Env) {
		name, rdb := env.Prefix+"job", env.Redis()
		counter := "redisson_lock_token:{" + name + "}"
		mu := lock.NewMutex(env.Client(), name, lock.SharedFenced())
		first := must(mu.Lock(t.Context()))(t)
		check(t, first.Unlock())
		java := must(rdb.IncrBy(t.Context(), counter, time.Hour.Microseconds()).Result())(t)
		equal(t, "Java's token", java, first.Token()+time.Hour.Microseconds())
		second := must(mu.Lock(t.Context()))(t)
		equal(t, "token", second.Token(), java+1)
		check(t, second.Unlock())

		if err := lock.NewMutex(env.Client(), env.Prefix+"a{b", lock.SharedFenced()).Do(t.Context(), nothing); env.Name == "cluster" {
			wantErr(t, err, redweir.ErrInvalid)
		} else {
			check(t, err)
		}
	})
}

func TestSharedReadersJoinJavasAndOutliveADeadOne(t *testing.T) {
	t.Parallel()
	suite.Run(t, func(t *testing.T, env *suite.Env) {
		name, rdb, ctx := env.Prefix+"job", env.Redis(), t.Context()
		rw, javaLease := lock.NewRWMutex(env.Client(), name, lock.Shared()), "{"+name+"}:uuid:1:rwlock_timeout:1"
		asJava(t, env, name, "mode", "read", "uuid:1", "1")
		check(t, rdb.Set(ctx, javaLease, "1", time.Minute).Err())
		wantErr(t, errOf(rw.TryLock(ctx)), lock.ErrHeld)
		check(t, rw.RDo(ctx, nothing))
		equal(t, "fields", must(rdb.HLen(ctx, name).Result())(t), 2)

		check(t, rw.RDo(ctx, func(context.Context) error { return rdb.Del(ctx, javaLease).Err() }))
		wantNothingLeft(t, env)

		asJava(t, env, name, "mode", "write", "uuid:1:write", "1")
		wantErr(t, errOf(rw.TryRLock(ctx)), lock.ErrHeld)
	})
}

func TestOverlappingReadersDoNotStarveAJavaWriter(t *testing.T) {
	t.Parallel()
	suite.Run(t, func(t *testing.T, env *suite.Env) {
		name := env.Prefix + "job"
		rw := lock.NewRWMutex(env.Client(), name, lock.Shared())
		first := must(rw.RLock(t.Context()))(t)
		java := env.Redis().Subscribe(t.Context(), "redisson_rwlock:{"+name+"}")
		defer java.Close()
		must(java.Receive(t.Context()))(t)

		wantErr(t, errOf(rw.TryRLock(t.Context())), lock.ErrHeld)
		check(t, first.Unlock())
		equal(t, "message", must(java.ReceiveMessage(t.Context()))(t).Payload, "0")
	})
}
