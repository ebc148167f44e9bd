package batch

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redweir/redweir/internal/errs"
)

// pending is a call that has no result yet. The worker that holds its part
// drives it; its caller may leave at any moment.
type pending struct {
	Call
	ctx     context.Context
	done    chan struct{}       // for Do
	timer   *time.Timer         // for DoBriefly
	notify  func(Result, error) // for Start
	waiting *atomic.Int64       // of the lane that admitted it
	refusal error               // why DoAll could not queue it

	mu        sync.Mutex
	inFlight  bool
	doubted   bool  // an attempt that has ended may have run
	cause     error // why the last attempt failed
	left      bool  // Do has returned
	abandoned bool  // and the call may take effect all the same
	finished  bool
	result    Result
	err       error
}

// leave is called by Do when its context ends. It returns a nil error if the
// result got there first.
func (p *pending) leave() (Result, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.finished {
		return Result{}, nil
	}
	p.left = true
	err := p.contextError()
	result := p.result
	if p.abandoned = p.inFlight || p.doubted; p.abandoned {
		result.Abandoned, err = true, errs.Unknown(err)
	}
	return result, err
}

// finishesWithin waits for the result. After d it leaves the call to go on alone.
func (p *pending) finishesWithin(d time.Duration) bool {
	if len(p.done) == 0 {
		if p.timer == nil {
			p.timer = time.NewTimer(d)
		} else {
			p.timer.Reset(d)
		}
		select {
		case <-p.done:
			p.timer.Stop()
			return true
		case <-p.timer.C:
		}
		p.mu.Lock()
		left := !p.finished
		p.left, p.abandoned = left, left
		p.mu.Unlock()
		if left {
			return false
		}
	}
	<-p.done
	return true
}

func (p *pending) contextError() error {
	err := p.ctx.Err()
	if p.cause != nil && !errors.Is(p.cause, err) {
		return fmt.Errorf("%w, after: %w", err, p.cause)
	}
	return err
}

// board marks the call as being sent, or finishes it if its context has ended.
func (p *pending) board() bool {
	p.mu.Lock()
	if p.ctx.Err() == nil && !p.finished {
		p.inFlight = true
		p.dequeue()
		p.mu.Unlock()
		return true
	}
	p.mu.Unlock()
	p.expire()
	return false
}

// dequeue is called with mu held.
func (p *pending) dequeue() {
	if p.Queued != nil {
		p.Queued.Store(false)
		p.Queued = nil
	}
}

// land records an attempt that settled nothing.
func (p *pending) land(part *part, cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.finished {
		p.inFlight, p.doubted, p.cause = false, part.doubted, cause
		p.result = Result{Resent: part.doubted, Strays: part.strays}
	}
}

// expire finishes the call if its context has ended, and reports whether it is
// finished.
func (p *pending) expire() bool {
	if p.ctx.Err() != nil {
		p.fail(p.contextError())
	}
	return p.finished
}

// outOfPatience reports whether a call that has been failing for d should stop.
func (p *pending) outOfPatience(d time.Duration) bool {
	if p.Patience > 0 {
		return d >= p.Patience
	}
	_, bounded := p.ctx.Deadline()
	return !bounded && d >= DefaultPatience
}

// fail finishes the call with err. Once an attempt may have run, the call stays
// unknown whatever error comes last.
func (p *pending) fail(err error) {
	if p.doubted {
		err = errs.Unknown(err)
	}
	p.finish(p.result, err)
}

func (p *pending) finish(result Result, err error) {
	p.mu.Lock()
	if p.finished {
		p.mu.Unlock()
		return
	}
	p.finished, p.result, p.err = true, result, err
	p.dequeue()
	left, abandoned := p.left, p.abandoned
	p.mu.Unlock()

	p.waiting.Add(-1)
	switch {
	case p.notify != nil:
		p.notify(result, err)
	case !left:
		p.done <- struct{}{} // from here on, Do may reuse p
	case abandoned && p.Abandoned != nil:
		p.Abandoned(result)
	}
}
