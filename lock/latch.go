package lock

import (
	"context"
	"slices"

	"github.com/redweir/redweir"
	"github.com/redweir/redweir/internal/batch"
	"github.com/redweir/redweir/internal/engine"
	"github.com/redweir/redweir/internal/errs"
	"github.com/redweir/redweir/internal/keys"
)

const maxLatch = 100_000

// Latch lets processes wait until a number of others have finished. It needs no
// setting up, so counting down and waiting may come in any order.
//
// A latch that has reached zero stays there, so no waiter can miss it: use a new
// name for each round. It is forgotten 24 hours after its last use; see
// [WithRetention].
type Latch struct {
	engine *engine.Client
	name   string
	err    error
	count  int64
	keys   []string
	args   []string
}

// NewLatch returns the latch with this name, which opens after count
// count-downs, up to 100,000. All its handles must give the same count.
func NewLatch(c *redweir.Client, name string, count int64, opts ...Option) *Latch {
	l := &Latch{engine: (*engine.Client)(c), name: name, count: count}
	var s settings
	if l.err = l.engine.Check(name); l.err == nil {
		s, l.err = configure(retention, opts)
	}
	if l.err == nil && (count < 1 || count > maxLatch) {
		l.err = errs.Invalid("the count is %d; it must be from 1 to %d", count, maxLatch)
	}
	if l.err == nil {
		l.keys = []string{l.engine.Keys().Object(keys.Latch, name)}
		l.args = []string{keys.Channel(l.keys[0]), batch.Int(count), batch.Millis(s.retention)}
	}
	return l
}

// CountDown counts the latch down once, and returns how many count-downs are
// left. At zero it changes nothing.
func (l *Latch) CountDown(ctx context.Context) (left int64, err error) {
	if l.err != nil {
		return 0, errs.Doing("count down", l.name, l.err)
	}
	return l.countDown(ctx, "#"+l.engine.NewID())
}

// CountDownAs is like [Latch.CountDown], but counts only once for each id. Use
// it where a job may be delivered twice, or to try again after
// redweir.ErrOutcomeUnknown.
func (l *Latch) CountDownAs(ctx context.Context, id string) (left int64, err error) {
	if err := keys.CheckName("the id", id); err != nil {
		return 0, errs.Doing("count down", l.name, err)
	}
	return l.countDown(ctx, "="+keys.Bounded(id))
}

func (l *Latch) countDown(ctx context.Context, id string) (int64, error) {
	span := l.engine.Begin(ctx, "latch.count_down", l.name)
	left, err := l.send(ctx, countDownOp, id)
	span.End("", err)
	return left, errs.Doing("count down", l.name, err)
}

// Count returns how many count-downs are left.
func (l *Latch) Count(ctx context.Context) (int64, error) {
	span := l.engine.Begin(ctx, "latch.count", l.name)
	left, err := l.send(ctx, readLatchOp)
	span.End("", err)
	return left, errs.Doing("read latch", l.name, err)
}

// Wait returns when the latch is at zero.
func (l *Latch) Wait(ctx context.Context) error {
	span := l.engine.Begin(ctx, "latch.wait", l.name)
	err := l.wait(ctx)
	span.End("", err)
	return errs.Doing("wait for latch", l.name, err)
}

func (l *Latch) wait(ctx context.Context) error {
	if l.err != nil {
		return l.err
	}
	listener := l.engine.Hub().Follow(l.keys[0], keys.Channel(l.keys[0]))
	defer listener.Close()
	for {
		left, err := l.send(ctx, readLatchOp)
		if err != nil || left == 0 {
			return err
		}
		if err := listener.Wait(ctx, pollEvery); err != nil {
			return err
		}
	}
}

func (l *Latch) send(ctx context.Context, op *batch.Op, id ...string) (left int64, err error) {
	if l.err != nil {
		return 0, l.err
	}
	result, err := l.engine.Runner().Do(ctx, batch.Call{Op: op, Keys: l.keys, Args: slices.Concat(l.args, id)})
	if err != nil {
		return 0, err
	}
	if stored := result.Reply.At(1).Int(); stored != l.count {
		return 0, errs.Invalid("the count is %d, but the latch was made with %d", l.count, stored)
	}
	return result.Reply.At(0).Int(), nil
}
