package limit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redweir/redweir/internal/batch"
	"github.com/redweir/redweir/internal/errs"
	"github.com/redweir/redweir/internal/keys"
)

var (
	// ErrTooLarge means that a wait was for a cost that can never fit.
	ErrTooLarge = errors.New("the cost can never fit the limit")

	// ErrDeadline means that a wait would outlast its context's deadline, so it
	// ended early. It also matches [context.DeadlineExceeded].
	ErrDeadline = fmt.Errorf("the wait would outlast the deadline: %w", context.DeadlineExceeded)
)

const (
	// A waiter looks again after half of its wait, so that it moves up when
	// others leave, but no sooner than shortNap unless it is due.
	shortNap = time.Second
	// placeGrace is how late a waiter may be before its place lapses.
	placeGrace = 2 * time.Second
)

// Wait is WaitN with a cost of 1.
func (l *Limiter) Wait(ctx context.Context, key string) error {
	return l.WaitN(ctx, key, 1)
}

// WaitN blocks until n units fit, and charges them to key. Waiters in all
// processes go in order of arrival, each waking when its own turn is due. Calls
// to Allow do not queue, and can delay them.
//
// It fails at once with [ErrTooLarge], or with [ErrDeadline] if its turn would
// come after the deadline of ctx. A wait that fails gives its place back and is
// not charged, unless the error is [redweir.ErrOutcomeUnknown].
func (l *Limiter) WaitN(ctx context.Context, key string, n int64) error {
	_, err := l.Acquire(ctx, key, n)
	return err
}

// Acquire is WaitN for callers that need the decision, such as to Settle it.
// With ErrTooLarge or ErrDeadline it returns the refusal too.
func (l *Limiter) Acquire(ctx context.Context, key string, n int64) (Decision, error) {
	span := l.engine.Begin(ctx, "limit.wait", l.name)
	d, err := l.acquire(ctx, key, n)
	span.End(d.outcome(), err)
	return d, errs.Doing("wait for limit", l.name, err)
}

func (l *Limiter) acquire(ctx context.Context, key string, cost int64) (Decision, error) {
	v, err := l.verdictOn(key, cost)
	if err != nil {
		return Decision{}, err
	}
	if d, ok := l.tooLarge(cost); ok {
		return d, fmt.Errorf("%w: %d under %q", ErrTooLarge, cost, d.Limit)
	}
	w := waiter{
		verdict: v, cost: cost, place: l.engine.NewID() + " " + batch.Int(cost),
		queue: slices.Concat(v.keys, []string{keys.Part(v.keys[0], "|queue"), keys.Part(v.keys[0], "|lapses")}),
	}
	d, err := w.wait(ctx)
	if w.placed {
		w.leave()
	}
	return d, err
}

// tooLarge returns the refusal of a cost that can never fit.
func (l *Limiter) tooLarge(cost int64) (Decision, bool) {
	for _, b := range l.limits {
		if cost > b.most {
			return Decision{TooLarge: true, Limit: b.label}, true
		}
	}
	return Decision{}, false
}

// waiter is one call's place in the queue; see wait.lua.
type waiter struct {
	*verdict
	cost   int64
	place  string
	queue  []string // the script's keys
	placed bool     // Redis may hold its place
}

func (w *waiter) wait(ctx context.Context) (Decision, error) {
	deadline, bounded := ctx.Deadline()
	for nap, first := shortNap, true; ; first = false {
		a, err := w.turn(ctx, nap+placeGrace)
		if err != nil || a.Allowed {
			return a.Decision, err
		}
		// From the middle of the queue, the time is too rough to give up on.
		if bounded && (first || a.ahead == 0) && a.RetryAfter >= time.Until(deadline) {
			return a.Decision, fmt.Errorf("%w (%v to go)", ErrDeadline, a.RetryAfter)
		}
		pause := min(a.RetryAfter, nap)
		if a.ahead > 0 {
			pause = max(pause, time.Millisecond) // those ahead may be late, or dead
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return Decision{}, ctx.Err()
		case <-w.limiter.engine.Context().Done():
			return Decision{}, errs.ErrClosed
		}
		nap = max(shortNap, (a.RetryAfter-pause)/2)
	}
}

// turn asks for the units, and failing that for the place to be held.
func (w *waiter) turn(ctx context.Context, hold time.Duration) (answer, error) {
	v := w.again()
	call := batch.Call{Op: waitOp, Keys: w.queue, Abandoned: func(result batch.Result) {
		if late := v.again(); result.Reply.At(0).Int() > 0 {
			late.at = v.at
			late.read(result, w.cost)
			late.giveBackLater(w.cost)
		} else {
			w.leave() // again, as the first may have overtaken this call
		}
	}}
	a, err := v.ask(ctx, call, terms{cost: w.cost}, w.place, batch.Int(hold.Microseconds()))
	if err != nil {
		w.placed = w.placed || errors.Is(err, errs.ErrOutcomeUnknown)
		a.Decision, err = w.limiter.degrade(ctx, w.hash, w.cost, err)
		return a, err
	}
	w.placed = !a.Allowed
	return a, nil
}

// leave gives the place back in the background. If that fails, it lapses.
func (w *waiter) leave() {
	e := w.limiter.engine
	call := batch.Call{Op: waitOp, Keys: w.queue, Args: []string{w.place, "0"}, Cost: ruleCost, Patience: placeGrace}
	e.Runner().Start(e.Context(), call, func(batch.Result, error) {})
}
