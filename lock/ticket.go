package lock

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/redweir/redweir/internal/errs"
)

// Ticket stands for a lock that is on its way from one process to another. It
// is plain ASCII, and whoever has it can adopt the lock.
type Ticket string

const (
	ticketStart    = "ticket-"
	ticketLength   = 26
	ticketAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
)

// valid also keeps a ticket from naming an ordinary owner.
func (t Ticket) valid() bool {
	secret, ok := strings.CutPrefix(string(t), ticketStart)
	return ok && len(secret) == ticketLength && strings.Trim(secret, ticketAlphabet) == ""
}

// Handoff ends a lease on the mutex, and leaves the lock held by a ticket for
// ttl. Send the ticket to another process, for example with a queued job, and
// have it call [Mutex.Adopt]. After an error other than redweir.ErrInvalid, the
// lock is released.
//
// It takes no context, since the holder's own would end halfway. It returns
// within a few seconds.
func (m *Mutex) Handoff(l *Lease, ttl time.Duration) (Ticket, error) {
	ticket := Ticket(ticketStart + rand.Text()[:ticketLength])
	err := checkTerm("the ticket's TTL", ttl)
	if err == nil {
		err = m.gate.give(l, "lock.handoff", func(ctx context.Context, giver string) error {
			unattended := *m.gate
			unattended.ttl, unattended.maxHold = ttl, 0
			h := hold{gate: &unattended, owner: string(ticket)}
			return h.take(ctx, giver, errGivenUp)
		})
	}
	if err != nil {
		return "", errs.Doing("hand off", m.gate.name, err)
	}
	return ticket, nil
}

// Adopt takes the lock that a ticket holds, with a new token and without
// waiting. Only one adopter succeeds; the others get [ErrTicketSpent].
//
// After redweir.ErrOutcomeUnknown the ticket may be spent, and the lock is then
// released.
func (m *Mutex) Adopt(ctx context.Context, t Ticket) (*Lease, error) {
	span := m.gate.engine.Begin(ctx, "lock.adopt", m.gate.name)
	l, err := m.adopt(ctx, t)
	span.End(outcome(err), err)
	return l, errs.Doing("adopt", m.gate.name, err)
}

func (m *Mutex) adopt(ctx context.Context, t Ticket) (*Lease, error) {
	switch {
	case m.gate.err != nil:
		return nil, m.gate.err
	case !t.valid():
		return nil, errs.Invalid("the ticket was not made by Handoff")
	}
	h := m.gate.newHold(whole)
	if err := h.take(ctx, string(t), ErrTicketSpent); err != nil {
		return nil, err
	}
	return newLease(ctx, newGrip(h, whole, nil)), nil
}
