package lock

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redweir/redweir/internal/batch"
	"github.com/redweir/redweir/internal/errs"
	"github.com/redweir/redweir/internal/lease"
	"github.com/redweir/redweir/internal/wake"
)

const (
	// pollEvery is how often a waiter asks with no message. It renews a place in
	// the queue, which lasts three times as long.
	pollEvery = time.Second
	// foreignPoll is how often the first waiter asks while another library
	// holds, since most of them send no message.
	foreignPoll = 80 * time.Millisecond
	// maxLateGrants bounds the attempts whose replies take longer than the lease.
	maxLateGrants = 3
)

var errBarred = fmt.Errorf("%w: it was broken before the grant arrived", errs.ErrLost)

// acquisition is one caller's attempts at a lock.
type acquisition struct {
	*hold
	claim    *lease.Claim
	listener *wake.Listener // nil if the caller does not wait
	number   string         // as acquire.lua takes it

	follows  bool      // Redisson's channel
	troubled time.Time // since when attempts have been failing
}

// acquire asks the server for the lock, until it is granted if wait is set.
func (g *gate) acquire(ctx context.Context, s stake, wait bool) (*hold, error) {
	a := acquisition{hold: g.newHold(s)}
	var err error
	if a.claim, err = g.engine.Keeper().Claim(a.terms()); err != nil {
		return nil, err
	}
	defer a.claim.Close()
	if wait {
		a.listener, a.number = g.engine.Hub().Listen(g.keys[0], a.owner), "0"
		defer a.listener.Close()
	}
	if err := a.run(ctx); err != nil {
		return nil, withLoss(ctx, err)
	}
	return a.hold, nil
}

func (a *acquisition) run(ctx context.Context) error {
	for late := 0; ; {
		result, err := a.claim.Try(ctx, a.request(a.gate.scripts.acquire, a.number))
		var pause time.Duration
		switch {
		case err != nil:
			pause, err = a.ridesOut(ctx, err)
		case isGrant(result.Reply):
			err = a.accept(a.claim, result)
			if late++; errors.Is(err, lease.ErrLate) && late < maxLateGrants {
				continue
			}
			return err
		case result.Reply.At(0).Text() == replyUntidy:
			continue // each attempt clears more away
		default:
			pause, err = a.refused(result.Reply)
		}
		if err == nil {
			err = a.listener.Wait(ctx, pause)
		}
		if err != nil {
			return err
		}
	}
}

// refused returns how long to wait after an answer that is not a grant.
func (a *acquisition) refused(reply batch.Reply) (time.Duration, error) {
	switch reply.At(0).Text() {
	case replyWait:
	case replyHeld:
		return 0, heldError(reply.At(1), reply.At(2).Int())
	case replyLarge:
		return 0, fmt.Errorf("%w: it is for %d permits of %d", ErrTooLarge, stakeOf(a.owner).permits(), reply.At(1).Int())
	default:
		return 0, errBarred
	}

	a.claim.Queued()
	a.number, a.troubled = batch.Int(reply.At(1).Int()), time.Time{}
	pause := pollEvery
	if left := reply.At(2).Int(); left >= 0 {
		pause = min(pause, time.Duration(left+1)*time.Millisecond)
	}
	if foreign := reply.At(3).Int() >= 0; foreign {
		pause = min(pause, foreignPoll)
		if !a.follows {
			a.follows = true
			// The twin goes first, so that this client is never taken for Java.
			a.listener.FollowForeign(a.gate.channels[1])
			a.listener.FollowForeign(a.gate.channels[0])
		}
	}
	return pause, nil
}

// ridesOut keeps a caller in the queue through the failures that are not tried
// again further down, for as long as others would be.
func (a *acquisition) ridesOut(ctx context.Context, err error) (time.Duration, error) {
	queued := a.number != "" && a.number != "0"
	if !queued || ctx.Err() != nil || !errors.Is(err, errs.ErrNoReplica) && !errors.Is(err, errs.ErrOverloaded) {
		return 0, err
	}
	if a.troubled.IsZero() {
		a.troubled = time.Now()
	}
	if time.Since(a.troubled) >= batch.DefaultPatience {
		return 0, err
	}
	return pollEvery / 4, nil
}

// withLoss adds to err the loss of an enclosing lease, if that is what ended ctx.
func withLoss(ctx context.Context, err error) error {
	if errors.Is(err, context.Canceled) {
		if cause := context.Cause(ctx); errors.Is(cause, errs.ErrLost) {
			return fmt.Errorf("%w: enclosing %w", err, cause)
		}
	}
	return err
}

// outcome names the answer to an acquisition, for telemetry.
func outcome(err error) string {
	switch {
	case errors.Is(err, ErrHeld):
		return "held"
	case errors.Is(err, ErrTicketSpent):
		return "ticket_spent"
	}
	return ""
}
