package clock_test

import (
	"context"
	"encoding"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redweir/redweir"
	"github.com/redweir/redweir/counter"
	"github.com/redweir/redweir/dev/chaos/internal/clock"
	"github.com/redweir/redweir/internal/testkit/suite"
	"github.com/redweir/redweir/limit"
	"github.com/redweir/redweir/lock"
)

const (
	term = 6 * time.Second // of every lease and limit here. It is shorter than each step
	// A script that starts just as the clock takes smallStep still runs. After largeStep it is turned away.
	smallStep = -7 * time.Second
	largeStep = -48 * time.Hour
)

// taker asks for some of the thing with that name, and returns how many units it got. Calls
// that are made together have different values of n, from 1 up.
type taker func(ctx context.Context, c *redweir.Client, name string, n int64) (int64, error)

var unrenewed = []lock.Option{lock.WithTTL(term), lock.WithoutRenewal()}

// held returns a taker's result for an attempt to lock. The lease is released when ctx ends.
func held(ctx context.Context, try func(context.Context) (*lock.Lease, error)) (int64, error) {
	lease, err := try(ctx)
	if errors.Is(err, lock.ErrHeld) {
		return 0, nil
	} else if err == nil {
		context.AfterFunc(ctx, func() { _ = lease.Unlock() })
	}
	return 1, err
}

func admitted(ctx context.Context, l *limit.Limiter, key string, units int64) (int64, error) {
	d, err := l.AllowN(ctx, key, units)
	if !d.Allowed {
		return 0, err
	}
	return units, err
}

func mutex(opts ...lock.Option) taker {
	return func(ctx context.Context, c *redweir.Client, name string, _ int64) (int64, error) {
		return held(ctx, lock.NewMutex(c, name, append(opts, unrenewed...)...).TryLock)
	}
}

func writer(ctx context.Context, c *redweir.Client, name string, _ int64) (int64, error) {
	return held(ctx, lock.NewRWMutex(c, name, append(unrenewed, lock.Shared())...).TryLock)
}

func permit(ctx context.Context, c *redweir.Client, name string, _ int64) (int64, error) {
	return held(ctx, func(ctx context.Context) (*lock.Lease, error) {
		return lock.NewSemaphore(c, name, 2, unrenewed...).TryAcquire(ctx, 1)
	})
}

func slot(ctx context.Context, c *redweir.Client, name string, _ int64) (int64, error) {
	return admitted(ctx, limit.New(c, name, limit.Concurrent(2), limit.WithSlotTTL(term), limit.WithoutRenewal()), "key", 1)
}

func limiter(policy limit.Policy) taker {
	return func(ctx context.Context, c *redweir.Client, name string, n int64) (int64, error) {
		return admitted(ctx, limit.New(c, name, policy), "key", n)
	}
}

// tenant makes equal calls for different users, which share their tenant's key.
func tenant(ctx context.Context, c *redweir.Client, name string, n int64) (int64, error) {
	group, policy := limit.WithGroup("g"), limit.FixedWindow(2, term)
	users, tenants := limit.New(c, name, policy, group), limit.New(c, name+"tenants", policy, group)
	return admitted(ctx, users.And(tenants, "key"), fmt.Sprint(n), 1)
}

func count(ctx context.Context, c *redweir.Client, name string, n int64) (int64, error) {
	_, err := counter.NewWindow(c, name, 4, term).Add(ctx, n)
	if errors.Is(err, counter.ErrAboveMax) {
		return 0, nil
	}
	return n, err
}

// See internal/batch/ttl.lua for what Redis does before 7.2.
func TestAStepBackAnywhereInAScriptGrantsNothingTwice(t *testing.T) {
	if !clock.Supported {
		t.Skip("it needs Linux")
	}
	for _, tc := range []struct {
		name string
		take taker
		most int64
	}{
		{"mutex", mutex(), 1},
		{"shared mutex", mutex(lock.Shared()), 1},
		{"shared read-write mutex", writer, 1},
		{"semaphore", permit, 2},
		{"slots", slot, 2},
		{"sliding window", limiter(limit.SlidingWindow(4, term)), 4},
		{"approximate window", limiter(limit.ApproxSlidingWindow(4, term/2)), 4},
		{"fixed window", limiter(limit.FixedWindow(4, term)), 4},
		{"bucket", limiter(limit.TokenBucket(1, term, 4)), 4},
		{"two limits", limiter(limit.All(limit.TokenBucket(1, term, 9), limit.FixedWindow(4, term))), 4},
		{"two limiters", tenant, 2},
		{"counter's window", count, 4},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c := suite.Must(clock.New(t.Context()))(t)
			t.Cleanup(c.Close)
			suite.Own(t, c.Args(), func(t *testing.T, env *suite.Env) {
				for _, step := range []time.Duration{smallStep, largeStep} {
					for _, inUse := range []bool{false, true} {
						trial{env, c, tc.take, step, inUse}.sweep(t, tc.most)
					}
				}
			})
		})
	}
}

// trial sends three calls in one flight, and steps the clock while the server runs them.
type trial struct {
	env   *suite.Env
	clock *clock.Clock
	take  taker
	step  time.Duration
	inUse bool // a unit has been taken before
}

// sweep has the step come at each of the server's reads of the clock in turn.
func (tr trial) sweep(t *testing.T, most int64) {
	const mostTrials = 2000
	for read, trials := 1, 0; trials < mostTrials; trials++ {
		granted, together, stepped := tr.run(t, fmt.Sprintf("%v-%t-%d-", tr.step, tr.inUse, trials), read)
		switch {
		case granted > most || granted == 0:
			t.Errorf("a step of %v at read %d, in use %t: %d units were granted, of %d", tr.step, read, tr.inUse, granted, most)
			return
		case together && !stepped && read > 1:
			return
		case together && stepped:
			read++
		}
	}
	t.Fatal("the calls did not leave together, or the clock was never stepped")
}

// run returns how many units were granted in all, whether calls shared a script call, and
// whether the step came before their flight was back.
func (tr trial) run(t *testing.T, name string, read int) (granted int64, together, stepped bool) {
	defer tr.clock.Step(0)
	ctx, cancel := context.WithTimeout(t.Context(), term/2)
	defer cancel()

	// The calls gather behind a flight for another name, which is delayed.
	const other = "other"
	var armed atomic.Bool
	delayed := make(chan struct{}, 1)
	rdb := tr.env.NewRedis(nil)
	defer rdb.Close()
	rdb.AddHook(suite.PipelineHook(func(ctx context.Context, cmds []redis.Cmder, next redis.ProcessPipelineHook) error {
		key, several := describe(cmds[0])
		switch {
		case strings.Contains(key, name+other) && armed.Load():
			select {
			case delayed <- struct{}{}:
			default:
			}
			time.Sleep(2 * time.Millisecond)
		case strings.Contains(key, name) && armed.CompareAndSwap(true, false):
			together = several
			stop := tr.clock.StepAtRead(read, tr.step)
			defer func() { stepped = stop() }()
		}
		return next(ctx, cmds)
	}))
	c := tr.env.ClientOn(rdb)
	defer c.Close()

	var total atomic.Int64
	take := func(name string, n int64, sum *atomic.Int64) {
		units, err := tr.take(ctx, c, name, n)
		if err != nil {
			t.Errorf("a step of %v at read %d: %v", tr.step, read, err)
		}
		sum.Add(units)
	}
	take(name+other, 1, new(atomic.Int64))
	if tr.inUse {
		take(name, 1, &total)
	}
	armed.Store(true)
	var calls sync.WaitGroup
	calls.Go(func() { take(name+other, 1, new(atomic.Int64)) })
	select {
	case <-delayed:
	case <-ctx.Done():
	}
	for n := range int64(3) {
		calls.Go(func() { take(name, n+1, &total) })
	}
	calls.Wait()
	for n := range int64(4) {
		take(name, 4-n, &total)
	}
	return total.Load(), together, stepped
}

// describe returns the first key of a script call, and whether it serves several calls. A lone
// call's shape has five bytes.
func describe(cmd redis.Cmder) (key string, several bool) {
	args := cmd.Args()
	if cmd.Name() != "evalsha" {
		return "", false
	}
	first, ok := args[3].(*string)
	if !ok {
		return "", false
	}
	shape, _ := args[3+args[2].(int)].(encoding.BinaryMarshaler).MarshalBinary()
	return *first, len(shape) > 5
}
