package lock

import (
	"context"
	"fmt"

	"github.com/redweir/redweir/internal/batch"
	"github.com/redweir/redweir/internal/errs"
)

var errGivenUp = fmt.Errorf("%w: the server no longer had it, or it was broken", errs.ErrLost)

// give ends l, an exclusive lease on the lock, and has pass move its hold to
// another owner.
func (g *gate) give(l *Lease, operation string, pass func(ctx context.Context, giver string) error) (err error) {
	switch {
	case g.err != nil:
		return g.err
	case l == nil || len(l.grips) != 1 || !g.is(l.grips[0].gate) || !l.grips[0].stake.exclusive():
		return errs.Invalid("the lease is not an exclusive one on this lock alone")
	}
	held := l.grips[0]
	l.unlocking.Lock()
	defer l.unlocking.Unlock()
	switch {
	case l.released.Load():
		return errs.Invalid("the lease has been unlocked")
	case held.outer != nil || !held.users.CompareAndSwap(1, 0):
		return errs.Invalid("the lease is nested, or has one nested in it")
	}

	span := g.engine.Begin(l.caller, operation, g.name)
	defer func() { span.End("", err) }()
	l.end()
	// After a transfer this finds nothing to release, but it still bars any
	// attempt by the old owner that is on its way.
	defer held.kept.Release() //nolint:errcheck // The transfer's own error says more.
	if l.unlockErr = held.kept.Surrender(); l.unlockErr != nil {
		return l.unlockErr
	}
	ctx, cancel := context.WithTimeout(context.Background(), batch.DefaultPatience)
	defer cancel()
	return pass(ctx, held.owner)
}

// take has the server move giver's hold to h, and returns refusal if giver does
// not hold. Unless h is a ticket, it is then kept as a lease.
func (h *hold) take(ctx context.Context, giver string, refusal error) error {
	claim, err := h.gate.engine.Keeper().Claim(h.terms())
	if err != nil {
		return err
	}
	defer claim.Close()
	result, err := claim.Try(ctx, h.request(h.gate.scripts.transfer, giver))
	switch {
	case err != nil:
		return err
	case !isGrant(result.Reply):
		return refusal
	case Ticket(h.owner).valid():
		claim.Leave()
		return nil
	}
	return h.accept(claim, result)
}
