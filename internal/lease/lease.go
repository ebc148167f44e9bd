package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/redweir/redweir/internal/batch"
	"github.com/redweir/redweir/internal/errs"
)

var (
	errUnrenewed = fmt.Errorf("%w: no renewal was confirmed in time", errs.ErrLost)
	errTimeUp    = fmt.Errorf("%w: it was held for as long as it may be", errs.ErrLost)
	errGone      = fmt.Errorf("%w: the server no longer has it, or it was broken", errs.ErrLost)
)

// Lease is a hold that the keeper renews until it is released or lost.
type Lease struct {
	keeper *Keeper
	terms  Terms
	bar    bool // an acquire by this owner may yet reach the server
	start  time.Duration
	limit  time.Duration // when MaxHold is reached
	ctx    context.Context
	cancel context.CancelCauseFunc

	expires atomic.Int64 // the earliest that the server may end it; only rises
	queued  atomic.Bool  // a renewal has yet to be sent

	// Guarded by the keeper's mu.
	round       *round      // nil once it has ended
	index       int         // in the round
	timer       *time.Timer // nil while the round is sure to come first
	unconfirmed bool        // a renewal has been started since the last that was confirmed
}

func (k *Keeper) hold(terms Terms, sent time.Time, bar bool) (*Lease, error) {
	start := sent.Sub(k.epoch)
	l := &Lease{keeper: k, terms: terms, bar: bar, start: start, limit: math.MaxInt64}
	if terms.MaxHold > 0 {
		l.limit = start + terms.MaxHold
	}
	l.ctx, l.cancel = context.WithCancelCause(context.Background())

	k.mu.Lock()
	defer k.mu.Unlock()
	if k.closed {
		return nil, errs.ErrClosed
	}
	if k.now() >= start+terms.FirstTerm()-terms.margin() {
		return nil, ErrLate
	}
	l.extend(start, terms.FirstTerm())
	return l, nil
}

// extend trusts the lease for term from sent. The caller holds the keeper's mu.
func (l *Lease) extend(sent, term time.Duration) {
	expires := min(sent+term, l.limit)
	if int64(expires) <= l.expires.Load() {
		return
	}
	l.expires.Store(int64(expires))
	l.unconfirmed = false
	if expires < l.limit {
		l.keeper.schedule(l, sent+l.terms.renewEvery())
	} else {
		l.keeper.move(l, &l.keeper.unrenewed)
		l.startTimer()
	}
}

// startTimer sees to it that the lease ends on time. Most leases are released before
// their first renewal, and never need it. The caller holds the keeper's mu.
func (l *Lease) startTimer() {
	if l.timer == nil {
		l.timer = time.AfterFunc(l.left(), l.watch)
	}
}

// left returns how much longer the lease can be trusted.
func (l *Lease) left() time.Duration {
	return time.Duration(l.expires.Load()) - l.terms.margin() - l.keeper.now()
}

// Expires returns the earliest time at which the server may let another in.
func (l *Lease) Expires() time.Time { return l.keeper.epoch.Add(time.Duration(l.expires.Load())) }

// watch runs when the lease's time was last known to be up.
func (l *Lease) watch() {
	if l.Err() != nil {
		return
	}
	k := l.keeper
	k.mu.Lock()
	defer k.mu.Unlock()
	if l.round != nil {
		l.timer.Reset(l.left())
	}
}

// Err returns nil while the lease can be trusted, an ErrLost once it cannot,
// and context.Canceled once it has been released. It looks at the clock, so it
// is right even if the process was paused and no timer has fired yet.
func (l *Lease) Err() error {
	if l.ctx.Err() == nil && l.left() <= 0 {
		if time.Duration(l.expires.Load()) == l.limit {
			l.end(errTimeUp)
		} else {
			l.end(errUnrenewed)
		}
	}
	return context.Cause(l.ctx)
}

// end stops the lease for good. The first cause stands.
func (l *Lease) end(cause error) {
	l.cancel(cause)
	k := l.keeper
	k.mu.Lock()
	held := l.round != nil
	k.move(l, nil)
	if l.timer != nil {
		l.timer.Stop()
	}
	k.mu.Unlock()
	if !held {
		return
	}
	cause = context.Cause(l.ctx)
	lost := errors.Is(cause, errs.ErrLost) && !errors.Is(cause, errs.ErrClosed)
	if lost {
		k.log.Warn("redweir: lease lost", "name", l.terms.Name, "cause", cause)
	}
	if k.listener != nil {
		k.listener.LeaseEnded(string(l.terms.Kind), l.terms.Name, k.now()-l.start, lost)
	}
}

// renew starts one renewal, and calls answered, if set, when it has ended.
func (l *Lease) renew(answered func()) {
	k := l.keeper
	term := max(min(l.terms.TTL, l.limit-k.now()), time.Millisecond)
	call := l.terms.Calls.Renew(term)
	call.Patience, call.Queued = l.terms.retryEvery(), &l.queued
	l.queued.Store(true)
	k.runner.Start(l.ctx, call, func(result batch.Result, err error) {
		switch {
		case l.Err() != nil: // a lost lease is never taken up again
		case errors.Is(err, errs.ErrWrongType), err == nil && result.Reply.Int() != 1:
			l.end(errGone)
		case err != nil:
			k.log.Debug("redweir: renewal failed", "name", l.terms.Name, "error", err)
		default:
			k.mu.Lock()
			if l.round != nil {
				l.extend(result.Sent.Sub(k.epoch), term)
			}
			k.mu.Unlock()
		}
		if answered != nil {
			answered()
		}
	})
}

// Surrender ends the lease without telling the server. It returns an ErrLost if
// the hold had been broken.
func (l *Lease) Surrender() error {
	_ = l.Err() // notices a loss that no timer has reported yet
	l.end(context.Canceled)
	if cause := l.Err(); errors.Is(cause, errs.ErrLost) {
		return cause
	}
	return nil
}

// Release ends the lease and frees it on the server. It returns an ErrLost if
// the hold had been broken, and nil if the release is still on its way after a
// second. Call it once.
func (l *Lease) Release() error {
	k, lost, call := l.keeper, l.Surrender(), l.terms.release(l.bar)
	if !k.beginChore() {
		return cmp.Or(lost, l.released(k.afterClose(call)))
	}
	call.Abandoned = k.abandoned
	result, err := k.runner.DoBriefly(call)
	if result.Abandoned {
		return lost
	}
	k.endChore()
	return cmp.Or(lost, l.released(result, err))
}

// released interprets the answer to a release. A lease that is gone was not
// broken if an earlier attempt may have released it, or if it may have lapsed
// while the release was on its way.
func (l *Lease) released(result batch.Result, err error) error {
	gone := err == nil && result.Reply.Int() != 1
	if errors.Is(err, errs.ErrWrongType) || gone && !result.Resent && time.Now().Before(l.Expires()) {
		return errGone
	}
	return err
}
