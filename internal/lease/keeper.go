// Package lease keeps a client's leases: it renews them in batches, tells each
// holder of a loss, and releases what an acquisition leaves behind.
//
// The server starts a lease's term when it runs the acquire or renewal, which
// is after the client sent it. So a holder that trusts its lease until
//
//	the time its last confirmed call was sent + the term − a margin
//
// stops before the server lets anyone else in, however late the reply was.
// That deadline is kept by a local timer that never waits on I/O.
package lease

import (
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/redweir/redweir/internal/batch"
	"github.com/redweir/redweir/internal/errs"
	"github.com/redweir/redweir/internal/observe"
)

// drainTimeout is how long Close waits for releases that are under way.
const drainTimeout = 2 * time.Second

var errClosed = fmt.Errorf("%w: %w", errs.ErrLost, errs.ErrClosed)

// Keeper holds one client's leases.
type Keeper struct {
	runner     *batch.Runner
	afterClose func(batch.Call) (batch.Result, error)
	abandoned  func(batch.Result) // ends the chore of a release that outlasts its caller
	log        *slog.Logger
	listener   observe.Listener // may be nil
	epoch      time.Time        // times are kept as offsets from it

	mu        sync.Mutex
	rounds    map[time.Duration]*round
	kept      *round        // see keep
	unrenewed round         // leases in their last term
	chores    int           // claims and releases under way
	closed    bool          // no more leases are granted
	drained   chan struct{} // closed when it is, and no chore is left
	done      bool          // the runner takes no more calls
}

// NewKeeper returns a keeper that sends its calls through runner. afterClose
// sends the release of a lease that is unlocked after Close.
func NewKeeper(runner *batch.Runner, log *slog.Logger, listener observe.Listener, afterClose func(batch.Call) (batch.Result, error)) *Keeper {
	k := &Keeper{
		runner: runner, afterClose: afterClose, log: log, listener: listener, epoch: time.Now(),
		rounds: map[time.Duration]*round{}, drained: make(chan struct{}),
	}
	k.abandoned = func(batch.Result) { k.endChore() }
	return k
}

func (k *Keeper) now() time.Duration { return time.Since(k.epoch) }

// RenewAll renews every lease now, and returns when each has its answer.
func (k *Keeper) RenewAll() {
	var answered sync.WaitGroup
	for _, l := range k.leases() {
		answered.Add(1)
		l.renew(answered.Done)
	}
	answered.Wait()
}

func (k *Keeper) leases() []*Lease {
	k.mu.Lock()
	defer k.mu.Unlock()
	leases := slices.Clone(k.unrenewed.leases)
	for _, r := range k.rounds {
		leases = append(leases, r.leases...)
	}
	return leases
}

// beginChore reports whether the runner is still there to do one.
func (k *Keeper) beginChore() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.done {
		k.chores++
	}
	return !k.done
}

func (k *Keeper) endChore() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.chores--
	k.checkDrained()
}

// checkDrained is called with mu held.
func (k *Keeper) checkDrained() {
	if k.closed && k.chores == 0 && !k.done {
		k.done = true
		close(k.drained)
	}
}

// Close ends every lease's context and stops renewing. It releases none of
// them, since their holders may still be working. It waits a short while for
// acquisitions and releases that are under way.
func (k *Keeper) Close() {
	k.mu.Lock()
	k.closed = true
	k.keep(nil)
	k.checkDrained()
	k.mu.Unlock()
	for _, l := range k.leases() {
		l.end(errClosed)
	}

	timer := time.NewTimer(drainTimeout)
	defer timer.Stop()
	select {
	case <-k.drained:
	case <-timer.C:
		k.mu.Lock()
		defer k.mu.Unlock()
		k.done = true
	}
}
