package limit

import (
	"context"
	"errors"

	"github.com/redweir/redweir/internal/batch"
	"github.com/redweir/redweir/internal/errs"
)

// Refund gives back what d charged, as far as that still counts: a charge that
// has drained, or whose window has ended or been reset, frees nothing. It is
// Settle with a cost of 0.
func (l *Limiter) Refund(ctx context.Context, d Decision) error {
	span := l.engine.Begin(ctx, "limit.refund", l.name)
	err := l.settle(ctx, d, 0)
	span.End("", err)
	return errs.Doing("refund limit", l.name, err)
}

// Settle replaces the estimate that d charged with the true cost. A lower cost
// is refunded. A higher one is charged now even if it does not fit, and later
// calls wait until that debt has drained or its window has ended.
//
// Only the first Settle or Refund of a decision, or of any copy of it, does
// anything, and none does for a refused or degraded one. After an error other
// than [redweir.ErrOutcomeUnknown] the call may be made again.
func (l *Limiter) Settle(ctx context.Context, d Decision, cost int64) error {
	span := l.engine.Begin(ctx, "limit.settle", l.name)
	err := l.settle(ctx, d, cost)
	span.End("", err)
	return errs.Doing("settle limit", l.name, err)
}

func (l *Limiter) settle(ctx context.Context, d Decision, cost int64) error {
	if err := l.Validate(); err != nil {
		return err
	}
	if cost < 0 || cost > MaxUnits {
		return errs.Invalid("the cost is %d, not from 0 to %d", cost, MaxUnits)
	}
	v := d.from
	if v == nil || !v.granted || v.mark(d.spare, true) || cost == d.cost {
		return nil
	}
	defer v.limiter.forget(v.hash)

	var err error
	if cost < d.cost {
		_, err = v.send(ctx, v.refund(d.cost, d.cost-cost))
	} else {
		_, err = v.again().ask(ctx, batch.Call{Op: decideOp}, terms{cost: cost - d.cost, owed: true}, "1")
	}
	if err != nil && !errors.Is(err, errs.ErrOutcomeUnknown) {
		v.mark(d.spare, false)
	}
	return err
}

// refund returns the call that gives back units of a charge of this cost.
func (v *verdict) refund(cost, units int64) batch.Call {
	args := []string{batch.Int(units)}
	for i, s := range v.readings {
		args = append(args, v.limiter.limits[i].spell(terms{cost: cost, at: v.at}), s.spell())
	}
	return batch.Call{Op: refundOp, Keys: v.keys, Args: args, Cost: ruleCost * len(v.keys)}
}

// giveBackLater refunds units that no caller was given, in the background.
func (v *verdict) giveBackLater(units int64) {
	e := v.limiter.engine
	e.Runner().Start(e.Context(), v.refund(units, units), func(batch.Result, error) {})
}
