package ids

import (
	"context"
	"errors"

	"github.com/redweir/redweir"
	"github.com/redweir/redweir/internal/engine"
	"github.com/redweir/redweir/internal/errs"
)

// Sequence issues rising numbers, each once. It is safe for concurrent use.
type Sequence struct {
	settings
	engine *engine.Client
	name   string
	supply *supply
	err    error // why the handle cannot be used
}

// supplyKey says which handles share a supply.
type supplyKey struct {
	name          string
	shared, cycle bool
}

// NewSequence returns the sequence with this name. It does no I/O; a bad
// argument makes the sequence's calls fail with [redweir.ErrInvalid].
func NewSequence(c *redweir.Client, name string, opts ...Option) *Sequence {
	e := (*engine.Client)(c)
	s := &Sequence{engine: e, name: name}
	if s.err = e.Check(name); s.err == nil {
		s.settings, s.err = configure(opts)
	}
	if s.err == nil && s.shared {
		s.err = e.Keys().CheckBare(name)
	}
	if s.err == nil {
		s.supply = engine.State[recent[supplyKey, supply]](e).get(supplyKey{name, s.shared, s.cycle})
	}
	return s
}

// Next returns a new ID. It waits for the server only when the client has none
// in hand. After an error it is safe to call again: the worst is a gap.
func (s *Sequence) Next(ctx context.Context) (int64, error) {
	if err := ready(ctx, s.engine, s.err); err != nil {
		return 0, errs.Doing("next ID of", s.name, err)
	}
	if !s.ordered() {
		if id, ok := s.takeFrom(s.supply.current.Load()); ok {
			return id, nil
		}
	}

	span := s.engine.Begin(ctx, "ids.next", s.name)
	id, err := s.await(ctx)
	if errors.Is(err, ErrExhausted) {
		span.End("exhausted", err)
	} else {
		span.End("", err)
	}
	return id, errs.Doing("next ID of", s.name, err)
}

// SetFloor makes every ID that is reserved from now on higher than floor. It
// never moves a sequence back. Use it after the server was restored from a
// backup. Other clients first finish the blocks that they hold.
func (s *Sequence) SetFloor(ctx context.Context, floor int64) error {
	err := ready(ctx, s.engine, s.err)
	if err == nil && floor > s.max {
		err = errs.Invalid("floor %d is above the maximum, %d", floor, s.max)
	}
	if err == nil {
		span := s.engine.Begin(ctx, "ids.set_floor", s.name)
		err = s.raise(ctx, floor)
		span.End("", err)
	}
	return errs.Doing("set floor of", s.name, err)
}

// ordered reports whether every ID must come from the server.
func (s *Sequence) ordered() bool { return s.blockSize == 1 }

// ready makes, for a call that may be served from memory, the checks that
// sending it would.
func ready(ctx context.Context, e *engine.Client, invalid error) error {
	switch {
	case invalid != nil:
		return invalid
	case e.Context().Err() != nil:
		return errs.ErrClosed
	}
	return ctx.Err()
}
