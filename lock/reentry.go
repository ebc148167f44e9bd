package lock

import (
	"context"

	"github.com/redweir/redweir/internal/errs"
)

// leaseKey finds the innermost lease in a context. The others are its enclosing
// ones.
type leaseKey struct{}

func (l *Lease) mark(ctx context.Context) context.Context {
	return context.WithValue(ctx, leaseKey{}, l)
}

func innermost(ctx context.Context) *Lease {
	l, _ := ctx.Value(leaseKey{}).(*Lease)
	return l
}

// heldBy returns the innermost lease by which ctx holds the lock, and its grip.
// It returns an ErrLost if that lease has been lost.
func (g *gate) heldBy(ctx context.Context) (*Lease, *grip, error) {
	for l := innermost(ctx); l != nil; l = l.enclosing {
		for i := range l.grips {
			held := &l.grips[i]
			if !g.is(held.gate) {
				continue
			}
			if err := held.lost(); err != nil || !l.released.Load() {
				return l, held, err
			}
		}
	}
	return nil, nil, nil
}

// token returns the fencing token with which ctx holds the lock alone.
func (g *gate) token(ctx context.Context) (int64, bool) {
	_, held, err := g.heldBy(ctx)
	if held == nil || err != nil || !held.stake.exclusive() {
		return 0, false
	}
	return held.token, true
}

// reenter returns a nested lease, or neither that nor an error if ctx does not
// hold the lock.
func (g *gate) reenter(ctx context.Context, s stake, wait bool) (*Lease, error) {
	for s.permits() == 0 { // a semaphore's holder may simply take more
		outer, held, err := g.heldBy(ctx)
		switch {
		case held == nil || err != nil:
			return nil, err
		case held.stake == reading && s == writing:
			return nil, ErrUpgrade
		case !g.reentrant:
			return nil, ErrAlreadyHeld
		case g.engine.Context().Err() != nil:
			return nil, errs.ErrClosed
		case ctx.Err() != nil:
			return nil, withLoss(ctx, ctx.Err())
		}

		nested := grip{hold: held.hold, stake: s}
		if held.stake != reading {
			if nested.outer, err = outer.takeTurn(ctx, held, wait); err != nil {
				return nil, err
			}
			if nested.outer == nil {
				continue
			}
		}
		if held.share() {
			if held.lost() == nil && !outer.released.Load() {
				return newLease(ctx, nested), nil
			}
			_ = nested.drop() // the next look reports a loss
		} else if nested.outer != nil {
			<-nested.outer
		}
	}
	return nil, nil
}

// takeTurn waits until no other lease is nested in held. It returns neither a
// turn nor an error if the hold ends first.
func (l *Lease) takeTurn(ctx context.Context, held *grip, wait bool) (chan struct{}, error) {
	l.mu.Lock()
	if held.turn == nil {
		held.turn = make(chan struct{}, 1)
	}
	turn := held.turn
	l.mu.Unlock()

	select {
	case turn <- struct{}{}:
		return turn, nil
	default:
	}
	if !wait {
		return nil, &HeldError{Holder: held.holder()}
	}
	select {
	case turn <- struct{}{}:
		return turn, nil
	case <-held.kept.Context().Done():
		return nil, nil
	case <-ctx.Done():
		return nil, withLoss(ctx, ctx.Err())
	}
}
