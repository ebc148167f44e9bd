package ids

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/redweir/redweir/internal/batch"
	"github.com/redweir/redweir/internal/keys"
	"github.com/redweir/redweir/internal/lease"
)

const (
	workerTTL = 30 * time.Second
	// A worker number is given back once it has gone unused for between one and
	// two times idleAfter.
	idleAfter = time.Minute
)

// worker is a leased worker number, and the clock that its IDs are stamped by.
type worker struct {
	mint  *mint
	keys  []string
	owner string

	number  int64
	start   int64     // in Unix milliseconds
	started time.Time // when the clock read start
	lease   *lease.Lease
}

// leaseWorker leases a number, for times after the client's latest ID.
func (s *Snowflake) leaseWorker(ctx context.Context) (*worker, error) {
	e := s.engine
	w := &worker{mint: s.mint, keys: []string{e.Keys().Object(keys.Worker, s.name)}, owner: e.NewID()}
	claim, err := e.Keeper().Claim(lease.Terms{Kind: keys.Worker, Name: s.name, TTL: workerTTL, Calls: w})
	if err != nil {
		return nil, err
	}
	if err = w.acquire(ctx, claim, s.epoch); err == nil {
		err = e.Go(func(ctx context.Context) {
			defer claim.Close() // while it is open, a closing client waits for the release
			w.releaseWhenDone(ctx)
		})
	}
	if err != nil {
		claim.Close()
		return nil, err
	}
	return w, nil
}

func (w *worker) acquire(ctx context.Context, claim *lease.Claim, epoch int64) error {
	// A server that has lost its data knows of no holders. Searching from a
	// random number makes it unlikely to lease one that is still in use.
	result, err := claim.Try(ctx, batch.Call{Op: claimWorkerOp, Keys: w.keys, Args: []string{
		w.owner, batch.Millis(workerTTL), batch.Int(epoch),
		batch.Int(max(w.mint.latest(), epoch)), batch.Int(rand.Int64N(1 << workerBits)),
	}})
	if err != nil {
		return err
	}
	if result.Reply.Nil() {
		return ErrNoWorker
	}
	w.number, w.start, w.started = result.Reply.At(0).Int(), result.Reply.At(1).Int(), time.Now()
	w.lease, err = claim.Hold(result.Sent)
	return err
}

// now returns the worker's time, in Unix milliseconds.
func (w *worker) now() int64 { return w.start + time.Since(w.started).Milliseconds() }

// until returns how long it is until the worker's time is milli.
func (w *worker) until(milli int64) time.Duration {
	return time.Duration(milli-w.start)*time.Millisecond - time.Since(w.started)
}

// releaseWhenDone gives the number back when it is idle or lost, or the client closes.
func (w *worker) releaseWhenDone(ctx context.Context) {
	defer w.lease.Release() //nolint:errcheck // A number that is not given back lapses.
	tick := time.NewTicker(idleAfter)
	defer tick.Stop()
	for w.now()-max(w.mint.latest(), w.start) < idleAfter.Milliseconds() {
		select {
		case <-tick.C:
		case <-w.lease.Context().Done():
			return
		case <-ctx.Done():
			return
		}
	}
}

// Renew implements [lease.Calls].
func (w *worker) Renew(term time.Duration) batch.Call {
	return batch.Call{Op: renewWorkerOp, Keys: w.keys, Args: []string{
		w.owner, batch.Millis(term), batch.Int(w.number), batch.Int(w.now()),
	}}
}

// Release implements [lease.Calls]. A claim that arrives late needs no bar: it
// only keeps one number idle until that lapses.
func (w *worker) Release(bool) batch.Call {
	return batch.Call{Op: releaseWorkerOp, Keys: w.keys, Args: []string{w.owner, batch.Int(w.mint.latest())}}
}
