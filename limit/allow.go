package limit

import (
	"context"
	"hash/maphash"

	"github.com/redweir/redweir/internal/batch"
	"github.com/redweir/redweir/internal/errs"
)

// Allow is AllowN with a cost of 1.
func (l *Limiter) Allow(ctx context.Context, key string) (Decision, error) {
	return l.AllowN(ctx, key, 1)
}

// AllowN charges key n units if they fit now, and otherwise nothing. A refusal
// is a decision, not an error.
func (l *Limiter) AllowN(ctx context.Context, key string, n int64) (Decision, error) {
	span := l.engine.Begin(ctx, "limit.allow", l.name)
	d, err := l.allow(ctx, key, n)
	span.End(d.outcome(), err)
	return d, errs.Doing("check limit", l.name, err)
}

func (l *Limiter) allow(ctx context.Context, key string, cost int64) (Decision, error) {
	if err := l.check(key, cost); err != nil {
		return Decision{}, err
	}
	if err := l.ended(ctx); err != nil {
		return Decision{}, err
	}
	hash := maphash.String(keySeed, key)
	seen := l.sight(hash)
	if d, ok := l.local.spend(seen, cost); ok {
		return d, nil
	}
	if d, ok := l.local.recall(seen, cost); ok {
		return d, nil
	}

	v, err := l.newVerdict(key, hash)
	if err != nil {
		return Decision{}, err
	}
	var a answer
	switch slot := l.fetchSlot(seen, cost); {
	case slot != nil:
		a, err = slot.fetch(ctx, v, seen, cost)
	case len(l.limits) == 1:
		a, err = v.ask(ctx, batch.Call{Op: l.limits[0].kind.alone}, terms{cost: cost})
	default:
		a, err = v.ask(ctx, batch.Call{Op: decideOp}, terms{cost: cost}, "1")
	}
	if err != nil {
		return l.degrade(ctx, hash, cost, err)
	}
	if !a.Allowed {
		l.local.remember(seen, a)
	}
	return a.Decision, nil
}

// ended gives the errors that a call to Redis would, to calls that may make none.
func (l *Limiter) ended(ctx context.Context) error {
	if l.engine.Context().Err() != nil {
		return errs.ErrClosed
	}
	return ctx.Err()
}

// Peek returns the state of key and changes nothing: Remaining is what is free
// now, and Allowed says whether a cost of 1 would fit. It always asks Redis.
func (l *Limiter) Peek(ctx context.Context, key string) (Decision, error) {
	span := l.engine.Begin(ctx, "limit.peek", l.name)
	d, err := l.peek(ctx, key)
	span.End("", err)
	return d, errs.Doing("peek at limit", l.name, err)
}

func (l *Limiter) peek(ctx context.Context, key string) (Decision, error) {
	v, err := l.verdictOn(key, 1)
	if err != nil {
		return Decision{}, err
	}
	a, err := v.ask(ctx, batch.Call{Op: decideOp}, terms{cost: 1}, "0")
	if err != nil {
		return Decision{}, err
	}
	a.Allowed = a.RetryAfter == 0
	return a.Decision, nil
}

// Reset forgets the usage of key under this limiter's policy.
func (l *Limiter) Reset(ctx context.Context, key string) error {
	span := l.engine.Begin(ctx, "limit.reset", l.name)
	err := l.reset(ctx, key)
	span.End("", err)
	return errs.Doing("reset limit", l.name, err)
}

func (l *Limiter) reset(ctx context.Context, key string) error {
	if err := l.Validate(); err != nil {
		return err
	}
	own := *l
	own.limits, own.unit = l.limits[:l.own], nil
	v, err := own.verdictOn(key, 1)
	if err != nil {
		return err
	}
	defer own.forget(v.hash)
	_, err = v.ask(ctx, batch.Call{Op: resetOp}, terms{cost: 1})
	return err
}
