package lease

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redweir/redweir/internal/batch"
	"github.com/redweir/redweir/internal/errs"
	"github.com/redweir/redweir/internal/keys"
)

// Terms describes a lease.
type Terms struct {
	Kind keys.Kind // for telemetry
	Name string    // for logs
	TTL  time.Duration
	// MaxHold, if positive, is when renewal stops and the lease lapses. With
	// MaxHold equal to TTL the lease is never renewed.
	MaxHold time.Duration
	Calls   Calls
}

// Calls makes the script calls for one owner. Each replies 1 if the owner held
// the lease.
type Calls interface {
	// Renew sets the time left to term.
	Renew(term time.Duration) batch.Call
	// Release frees the lease, or the place in its queue. With bar it must
	// also keep out an acquire by this owner that arrives late.
	Release(bar bool) batch.Call
}

// FirstTerm is the time that an acquire should ask for.
func (t Terms) FirstTerm() time.Duration {
	if t.MaxHold > 0 {
		return min(t.TTL, t.MaxHold)
	}
	return t.TTL
}

// margin is how long before the server's expiry a holder stops trusting its
// lease: time to react, and room for the two clocks to drift.
func (t Terms) margin() time.Duration {
	return min(t.FirstTerm()/10, time.Second) + t.FirstTerm()/1000
}

func (t Terms) renewEvery() time.Duration { return t.TTL / 3 }
func (t Terms) retryEvery() time.Duration { return t.TTL / 10 }

// ErrLate means that a grant was confirmed too late to be trusted.
var ErrLate = fmt.Errorf("%w: the grant took longer to arrive than the lease lasts", errs.ErrLost)

// Claim is one acquisition, from its first attempt until it holds or gives up.
// It belongs to one goroutine, which must Close it.
type Claim struct {
	keeper  *Keeper
	terms   Terms
	exposed bool // the server may have a grant or a place for this owner
	strays  int  // attempts that may yet reach the server
	ran     bool // an attempt that was answered may have been granted
	held    bool
	left    bool // the last attempt is still in flight, and ends the chore
}

// Claim starts an acquisition.
func (k *Keeper) Claim(terms Terms) (*Claim, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.closed {
		return nil, errs.ErrClosed
	}
	k.chores++
	return &Claim{keeper: k, terms: terms}, nil
}

// Try makes one attempt. Once ctx has ended, it must not be called again.
func (c *Claim) Try(ctx context.Context, call batch.Call) (batch.Result, error) {
	// An attempt that is still in flight may land after Close's release, so it
	// gets a release of its own.
	call.Abandoned = func(result batch.Result) {
		c.undo(result.Strays > 0)
		c.keeper.endChore()
	}
	result, err := c.keeper.runner.Do(ctx, call)
	c.strays += result.Strays
	c.left, c.ran = result.Abandoned, c.ran || result.Repeated
	if errors.Is(err, errs.ErrOutcomeUnknown) {
		c.exposed, c.ran = true, true
	}
	return result, err
}

// Queued records that the owner has a place to give up.
func (c *Claim) Queued() { c.exposed = true }

// Recognised records that the script found the owner holding already. That
// accounts for one unanswered attempt, if no other can have been granted.
func (c *Claim) Recognised() {
	if !c.ran {
		c.strays = max(c.strays-1, 0)
	}
}

// Hold turns a grant into a lease. sent is when the granted attempt was sent.
func (c *Claim) Hold(sent time.Time) (*Lease, error) {
	c.exposed, c.ran = true, true
	l, err := c.keeper.hold(c.terms, sent, c.strays > 0)
	c.held = err == nil
	return l, err
}

// Leave keeps a grant on the server with no lease, so that it lasts one term.
func (c *Claim) Leave() { c.held = true }

// Close ends the acquisition. Unless it became a lease, whatever it may have
// left on the server is removed in the background.
func (c *Claim) Close() {
	if (c.exposed || c.strays > 0) && !c.held {
		c.undo(c.strays > 0)
	}
	if !c.left {
		c.keeper.endChore()
	}
}

func (c *Claim) undo(bar bool) {
	if k := c.keeper; k.beginChore() {
		// If this fails, what is left lapses by itself.
		k.runner.Start(context.Background(), c.terms.release(bar), func(batch.Result, error) { k.endChore() })
	}
}

// release returns a call that is tried for as long as the lease could last,
// within reason.
func (t Terms) release(bar bool) batch.Call {
	call := t.Calls.Release(bar)
	call.Patience = min(max(t.TTL, batch.DefaultPatience), time.Minute)
	return call
}
