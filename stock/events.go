package stock

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/redweir/redweir"
	"github.com/redweir/redweir/internal/batch"
	"github.com/redweir/redweir/internal/engine"
	"github.com/redweir/redweir/internal/errs"
	"github.com/redweir/redweir/internal/keys"
	"github.com/redweir/redweir/lock"
)

var eventsOp = define(batch.Op{Resend: true, Cost: 500}, "events.lua")

const (
	// eventPage is the most events that a handler gets at once.
	eventPage = 250
	// takeOverAfter is how long a consumer that dies in its handler holds up the others.
	takeOverAfter = 10 * time.Second
	// pollEvery is how often an idle consumer looks at the sale, which also
	// expires reservations, and how long it pauses after a failure.
	pollEvery = time.Second
)

// Event is one change to an order: it was placed, extended, confirmed, cancelled
// or refunded, or it expired.
type Event struct {
	// Seq numbers the sale's events from 1, with no gaps. An event that is
	// delivered again has the same number.
	Seq int64
	// Time is the server's.
	Time time.Time
	// Record is the order after the change.
	Record
}

// Handler takes events, oldest first. By returning nil it acknowledges all of
// them; otherwise they come again. They also come again if its process dies, so
// it must be safe to repeat. ctx ends if another consumer may take over.
type Handler func(ctx context.Context, events []Event) error

// Consume delivers the sale's events to handle, at least once, in order, and only
// after replicas have them. It starts with the oldest that is not acknowledged.
//
// Any number of processes may consume a sale. They take turns, so each event
// goes to one of them, and they take over from one that dies.
//
// A failure of the handler or of the network is logged and tried again. Consume
// returns only when ctx ends, the client is closed, or waiting cannot help, as
// with [ErrNoSale] or [ErrNoEvents].
func (s *Sale) Consume(ctx context.Context, handle Handler) error {
	const action = "consume the events of sale"
	if err := cmp.Or(s.err, handle.check()); err != nil {
		return errs.Doing(action, s.name, err)
	}
	listener := s.engine.Hub().Follow(s.keys[0], keys.Channel(s.keys[0]))
	defer listener.Close()
	for {
		backlog, err := s.backlog(ctx)
		if engine.Lasting(err, ErrNoSale, ErrNoEvents, ErrDamaged) {
			return errs.Doing(action, s.name, err)
		}
		if backlog > 0 {
			if err = s.Drain(ctx, handle); err == nil {
				continue
			}
		}
		if err != nil && ctx.Err() == nil {
			s.engine.Log().WarnContext(ctx, "redweir: a sale's events are held up", "sale", s.name, "error", err)
		}
		if err := listener.Wait(ctx, pollEvery); err != nil {
			return errs.Doing(action, s.name, err)
		}
	}
}

// Drain is one turn of [Sale.Consume]. It returns nil once every event from
// before the call is acknowledged, whether by handle or by another consumer. It
// stops at the first error, the handler's included.
func (s *Sale) Drain(ctx context.Context, handle Handler) error {
	return s.do(ctx, "stock.drain", "drain the events of sale", func() error {
		if err := handle.check(); err != nil {
			return err
		}
		// This also expires what is due, so that its events are among the rest.
		if backlog, err := s.backlog(ctx); backlog == 0 {
			return err
		}
		turn := lock.NewMutex((*redweir.Client)(s.engine), "stock-events:"+keys.Bounded(s.name), lock.WithTTL(takeOverAfter))
		return turn.Do(ctx, func(ctx context.Context) error { return s.deliver(ctx, handle) })
	})
}

func (h Handler) check() error {
	if h == nil {
		return errs.Invalid("the handler is nil")
	}
	return nil
}

// deliver hands over the events that exist as it starts. One script call
// acknowledges a page and reads the next.
func (s *Sale) deliver(ctx context.Context, handle Handler) error {
	page, err := s.readEvents(ctx, batch.Int(eventPage))
	for last := page.last; err == nil && len(page.events) > 0 && page.events[0].Seq <= last; {
		next := page.events[len(page.events)-1].Seq + 1
		if err := handle(ctx, page.events); err != nil {
			return err
		}
		page, err = s.readEvents(ctx, batch.Int(eventPage), page.saleID, batch.Int(next))
	}
	return err
}

// page is the reply of events.lua.
type page struct {
	saleID string
	last   int64
	events []Event
}

func (s *Sale) readEvents(ctx context.Context, args ...string) (page, error) {
	reply, err := s.run(ctx, batch.Call{Op: eventsOp, Args: args})
	if err != nil {
		return page{}, err
	}
	entries := reply.At(2)
	p := page{saleID: reply.At(0).Text(), last: reply.At(1).Int(), events: make([]Event, entries.Len())}
	for i := range p.events {
		id, values := entries.At(i).At(0).Text(), entries.At(i).At(1) // order, record and time, each after its name
		e := &p.events[i]
		e.Seq, _ = strconv.ParseInt(strings.TrimSuffix(id, "-0"), 10, 64)
		e.Time = decodeTime(values.At(5).Int())
		if e.Record, err = decodeRecord(unescape(values.At(1).Text()), values.At(3).Text()); err != nil {
			return page{}, err
		}
	}
	return p, nil
}
