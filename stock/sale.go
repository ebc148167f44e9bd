package stock

import (
	"context"
	"crypto/rand"
	"strings"

	"github.com/redweir/redweir"
	"github.com/redweir/redweir/internal/batch"
	"github.com/redweir/redweir/internal/engine"
	"github.com/redweir/redweir/internal/errs"
	"github.com/redweir/redweir/internal/keys"
)

// Sale is a handle on the sale with one name. It is safe for concurrent use.
type Sale struct {
	engine *engine.Client
	name   string
	keys   []string // in the order of keys.lua
	err    error    // why the handle is unusable
}

// New returns a handle on a sale, which need not exist yet. It does no I/O.
func New(c *redweir.Client, name string) *Sale {
	s := &Sale{engine: (*engine.Client)(c), name: name}
	if s.err = s.engine.Check(name); s.err != nil {
		return s
	}
	main := s.engine.Keys().Object(keys.Stock, name)
	s.keys = append(make([]string, 0, 8), main)
	for _, part := range []string{"items", "orders", "buyers", "holds", "finished", "scans", "events"} {
		s.keys = append(s.keys, keys.Part(main, part))
	}
	return s
}

// Create starts the sale. Every instance may call it at start-up: if the sale
// exists with the same config, nothing changes, even after [Sale.End]. Another
// config gives [ErrConflict].
func (s *Sale) Create(ctx context.Context, cfg Config) error {
	return s.do(ctx, "stock.create", "create sale", func() error {
		if err := cfg.Validate(); err != nil {
			return err
		}
		args := []string{cfg.encode(), rand.Text(), keys.Channel(s.keys[0])}
		_, err := s.run(ctx, batch.Call{Op: createOp, Args: args, Cost: lineCost * len(cfg.Items)})
		return err
	})
}

// Restock adds units to items that the sale has. It does so once for each id:
// the same id again changes nothing, and with other items gives [ErrConflict].
// After [Sale.End], a new id gives [ErrClosed].
func (s *Sale) Restock(ctx context.Context, id string, items map[string]int64) error {
	return s.do(ctx, "stock.restock", "restock sale", func() error {
		if err := keys.CheckName("restock id", id); err != nil {
			return err
		}
		if err := checkItems(items, MaxItems); err != nil {
			return err
		}
		args := []string{escape(id), encodeLines(items), batch.Int(MaxQuantity)}
		reply, err := s.run(ctx, batch.Call{Op: restockOp, Args: args, Cost: lineCost * len(items)})
		if item, ok := strings.CutPrefix(reply.Text(), "too_many "); ok {
			return errs.Invalid("item %.200q would be stocked with more than %d units", unescape(item), MaxQuantity)
		}
		return err
	})
}

// Pause has new orders refused with [ErrPaused] until [Sale.Resume]. Accepted
// orders can still be changed, and reservations still expire.
func (s *Sale) Pause(ctx context.Context) error {
	return s.control(ctx, "stock.pause", "pause sale", Paused)
}

// Resume undoes [Sale.Pause]. After [Sale.End], both give [ErrClosed].
func (s *Sale) Resume(ctx context.Context) error {
	return s.control(ctx, "stock.resume", "resume sale", Open)
}

// End closes the sale for good, and keeps its totals and orders. Accepted orders
// can still be changed, so a payment that is under way is not lost.
func (s *Sale) End(ctx context.Context) error {
	return s.control(ctx, "stock.end", "end sale", Ended)
}

func (s *Sale) control(ctx context.Context, operation, action string, to Phase) error {
	return s.do(ctx, operation, action, func() error {
		_, err := s.run(ctx, batch.Call{Op: controlOp, Args: []string{string(to)}})
		return err
	})
}

// Delete removes the sale with its orders and its undelivered events, also if it
// is damaged. It does not stall the server, however large the sale. A later
// [Sale.Create] starts afresh. Deleting a sale that does not exist is no error.
func (s *Sale) Delete(ctx context.Context) error {
	return s.do(ctx, "stock.delete", "delete sale", func() error {
		_, err := s.run(ctx, batch.Call{Op: deleteOp})
		return err
	})
}

// do is the frame of every public call: the handle's check, telemetry, and an
// error that says what was being done.
func (s *Sale) do(ctx context.Context, operation, action string, work func() error) error {
	if s.err != nil {
		return errs.Doing(action, s.name, s.err)
	}
	span := s.engine.Begin(ctx, operation, s.name)
	err := work()
	span.End(outcome(err), err)
	return errs.Doing(action, s.name, err)
}

// again is the reply of a script that has more expired reservations to release
// before it can answer. Each attempt releases some.
const again = "again"

// run makes a call on the sale's keys, and turns a refusal into its error.
func (s *Sale) run(ctx context.Context, call batch.Call) (batch.Reply, error) {
	call.Keys = s.keys
	for {
		result, err := s.engine.Runner().Do(ctx, call)
		if err != nil {
			return batch.Reply{}, err
		}
		if text := result.Reply.Text(); text != again {
			return result.Reply, replyError(text)
		}
	}
}
