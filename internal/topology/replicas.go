package topology

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/redweir/redweir/internal/errs"
	"github.com/redweir/redweir/internal/keys"
)

const (
	// maxWait is the longest that a write waits for replicas.
	maxWait = time.Second
	// censusEvery is how old the count may be when a write is confirmed.
	censusEvery = 100 * time.Millisecond
	// recheckEvery spaces the checks of replicas that do not answer.
	recheckEvery = 100 * time.Millisecond
	// settling is how long a new primary's replicas get to attach, during which
	// calls wait for them instead of failing.
	settling = 5 * time.Second
	// handover is the same for one that has just taken over. After a planned
	// failover, Sentinel takes ten seconds to make the old primary its replica.
	handover = 15 * time.Second
)

// ErrSettling marks an ErrNoReplica that should pass within seconds.
var ErrSettling = errors.New("the primary is new to this client")

// Replicas decides how many replicas must confirm a write on one primary.
//
// The count rises as soon as the primary lists another replica. It never falls
// on the primary's word, because a primary that is cut off, and about to be
// replaced, also sees its replicas leave.
type Replicas struct {
	node *Node
	turn chan struct{} // held while checking

	mu        sync.Mutex
	method    method
	history   string    // of the server that count belongs to
	met       bool      // there has been a census
	patient   time.Time // until when its replicas may still be attaching
	count     int
	counted   bool      // count is established for that server
	countedAt time.Time // of the last census
	answering bool      // a majority of count confirmed the last write
	missing   time.Time // since when they have not; zero if they have
	excused   excuse
	checkedAt time.Time
	checkErr  error
	era       int
}

func newReplicas(n *Node) *Replicas {
	r := &Replicas{node: n, turn: make(chan struct{}, 1)}
	if fixed := n.topology.Replicas; fixed != nil {
		r.count, r.counted, r.answering = *fixed, true, *fixed == 0
	}
	return r
}

// majority returns how many of count replicas make, with their primary, most
// of the shard.
func majority(count int) int { return (count + 1) / 2 }

// Era changes whenever another server turns up behind the node's address.
func (r *Replicas) Era() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.era
}

func (r *Replicas) waitMillis() int64 {
	wait := maxWait
	if read := r.node.Client.Options().ReadTimeout; read > 0 {
		wait = min(wait, read/2)
	}
	return max(wait.Milliseconds(), 1)
}

// Ready returns nil if a write may be sent now. key is any key of this node.
func (r *Replicas) Ready(ctx context.Context, key string) error {
	ok, err := r.lastCheck()
	if ok {
		return err
	}
	select {
	case r.turn <- struct{}{}:
	default:
		if errors.Is(err, errs.ErrNoReplica) {
			return err // rather than wait out another call's check
		}
		select {
		case r.turn <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	defer func() { <-r.turn }()
	if ok, err := r.lastCheck(); ok {
		return err
	}

	err = r.check(ctx, key)
	if errors.Is(err, errs.ErrNoReplica) {
		r.node.topology.Refresh(ctx) // it may have been replaced
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.checkedAt, r.checkErr = time.Now(), err
	return err
}

// lastCheck returns the last check's result, and whether it still stands.
func (r *Replicas) lastCheck() (stands bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.counted && r.answering {
		return true, nil
	}
	return r.checkErr != nil && time.Since(r.checkedAt) < recheckEvery, r.checkErr
}

// check establishes the count, and that a majority of it answers.
func (r *Replicas) check(ctx context.Context, key string) error {
	fixed := r.node.topology.Replicas != nil
	var c census
	if !fixed {
		var err error
		if c, err = r.recount(ctx); err != nil || c.replica {
			// On a replica the script goes out to meet READONLY, which makes
			// go-redis replace the connection.
			return err
		}
	}

	need := r.need()
	confirmed := c.live
	if need > 0 && (fixed || c.online >= need) {
		var err error
		if confirmed, err = r.probe(ctx, key, need); err != nil {
			return err
		}
	}
	if confirmed < need && !fixed {
		r.lower(ctx, c, confirmed)
		need = r.need()
	}
	if confirmed < need {
		return r.shortfall(confirmed, need)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answering, r.missing = true, time.Time{}
	return nil
}

func (r *Replicas) need() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return majority(r.count)
}

// recount takes a census, and sets the count of a server that has none yet.
func (r *Replicas) recount(ctx context.Context) (census, error) {
	c, m, err := r.node.takeCensus(ctx)
	if errors.Is(err, errNoCensus) {
		return c, fmt.Errorf("%w: %w; state their number with redweir.WithReplicas", errs.ErrNoReplica, err)
	}
	if err != nil {
		return c, err
	}
	r.mu.Lock()
	r.method = m
	r.observe(c)
	counted, era := r.counted, r.era
	r.mu.Unlock()
	if counted || c.replica {
		return c, nil
	}

	up := c.online
	if c.online == 0 || r.node.knowsWitnesses() { // otherwise not worth seconds of listening
		up, err = r.node.replicasUp(ctx, c, c.online)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case err == nil:
	case errors.Is(err, errNobodyToAsk), c.online > 0, r.graceIsOver():
		up = c.online
	default:
		return c, r.refusal(fmt.Sprintf("the primary lists no replicas, and that could not be confirmed (%v)", err))
	}
	if era == r.era {
		r.count, r.counted = max(r.count, up), true
	}
	return c, nil
}

// observe takes in a census. The caller holds mu.
func (r *Replicas) observe(c census) {
	r.countedAt = time.Now()
	if c.replica || c.history != "" && c.history != r.history || !r.met {
		r.patient = r.countedAt.Add(settling)
		if r.met {
			r.era, r.patient = r.era+1, r.countedAt.Add(handover)
		}
		if r.counted {
			r.node.topology.Log.Info("redweir: the primary changed", "addr", r.node.Addr())
		}
		r.history, r.met, r.excused = c.history, true, excuse{}
		r.count, r.counted, r.answering, r.missing, r.checkErr = 0, false, false, time.Time{}, nil
	}
	if c.live > r.excused.answering && time.Since(r.excused.at) > excuseLasts {
		r.excused = excuse{}
	}
	if r.counted && c.live > r.count {
		r.node.topology.Log.Info("redweir: replica count rose", "addr", r.node.Addr(), "replicas", c.live)
		r.answering = r.answering && r.count > 0 // the first one needs WAIT, which may be denied
		r.count = c.live
	}
}

// probe makes a write that nobody depends on, and returns how many replicas
// confirm it. WAIT alone would succeed on a connection that has not written.
func (r *Replicas) probe(ctx context.Context, key string, need int) (int, error) {
	pipe := r.node.Client.Pipeline()
	Queue(ctx, pipe, "set", r.node.topology.Keys.OfSlot(keys.Probe, key), "", "px", 1)
	wait := Queue(ctx, pipe, "wait", need, r.waitMillis())
	Send(ctx, pipe)
	c, err := byWait.parse(wait)
	switch {
	case c.replica:
		return need, nil // the script will meet READONLY
	case denied(err):
		return 0, fmt.Errorf("%w: the server has replicas but denies WAIT (%w); allow it, or do without with redweir.WithReplicas(0)",
			errs.ErrNoReplica, err)
	}
	return c.live, err
}

// lower lets the count fall if others agree that replicas are down, or if the
// user's grace is over.
func (r *Replicas) lower(ctx context.Context, c census, confirmed int) {
	era := r.Era()
	up, err := r.node.replicasUp(ctx, c, confirmed)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.graceIsOver() {
		up, err = confirmed, nil
	}
	if err == nil && era == r.era && up < r.count {
		r.node.topology.Log.Warn("redweir: replica count fell", "addr", r.node.Addr(), "replicas", up)
		r.count = up
	}
}

// graceIsOver starts the grace period, if need be, and reports whether it has
// run out. The caller holds mu.
func (r *Replicas) graceIsOver() bool {
	if r.missing.IsZero() {
		r.missing = time.Now()
	}
	grace := r.node.topology.ReplicaGrace
	return grace > 0 && time.Since(r.missing) >= grace
}

func (r *Replicas) shortfall(confirmed, need int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.answering {
		r.patient = time.Time{} // they had attached, so this is no start-up delay
	}
	r.answering = false
	r.graceIsOver()
	return r.refusal(fmt.Sprintf("%d answered, of the %d needed", confirmed, need))
}

// refusal builds an ErrNoReplica. The caller holds mu.
func (r *Replicas) refusal(why string) error {
	err := fmt.Errorf("%w: %s (redweir.WithReplicas fixes their count; redweir.WithReplicaGrace lets it fall)", errs.ErrNoReplica, why)
	if time.Now().Before(r.patient) {
		return fmt.Errorf("%w: %w", ErrSettling, err)
	}
	return err
}
