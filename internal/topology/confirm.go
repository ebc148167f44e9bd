package topology

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
)

// errRecount means that a write was made under an outdated replica count, and
// must be made again to be confirmed.
var errRecount = errors.New("the primary or its replicas changed during the write")

// Confirmation is the tail of a pipeline that writes: a WAIT where there are
// replicas, and now and then a census.
type Confirmation struct {
	replicas              *Replicas
	need, era             int
	everyone              int // see laggards.go
	method                method
	wait, waitAll, census Command
}

// Confirm appends to pipe the commands that confirm its writes. They must
// share its connection, as WAIT knows only of that connection's writes.
func (r *Replicas) Confirm(ctx context.Context, pipe redis.Pipeliner) Confirmation {
	r.mu.Lock()
	c := Confirmation{replicas: r, need: majority(r.count), everyone: r.everyone(), era: r.era, method: r.method}
	stale := !r.counted || time.Since(r.countedAt) > censusEvery
	r.mu.Unlock()
	if c.need > 0 {
		c.wait = Queue(ctx, pipe, "wait", c.need, r.waitMillis())
	}
	if c.everyone > 0 {
		c.waitAll = Queue(ctx, pipe, "wait", c.everyone, min(laggardWait.Milliseconds(), r.waitMillis()))
	}
	if stale && r.node.topology.Replicas == nil {
		c.census = Queue(ctx, pipe, c.method.command()...)
	}
	return c
}

// Waited reports whether the pipeline had a WAIT.
func (c Confirmation) Waited() bool { return c.need > 0 }

// Err returns nil if the pipeline's writes are confirmed, and ErrNoReplica if
// replicas did not answer. After any other error the writes may be made again.
func (c Confirmation) Err(ctx context.Context) error {
	r := c.replicas
	var (
		seen census
		err  error
	)
	if c.census.Cmd != nil {
		seen, err = c.method.parse(c.census)
	}
	r.mu.Lock()
	switch {
	case denied(err):
		r.answering = false // the next check finds another method
	case err == nil && c.census.Cmd != nil:
		r.observe(seen)
	}
	outdated := !r.counted || r.era != c.era || majority(r.count) > c.need || r.everyone() > c.everyone
	r.mu.Unlock()
	switch {
	case err != nil:
		return err
	case outdated:
		return errRecount
	case c.need == 0:
		return nil
	}

	confirmed, err := c.wait.Int()
	if denied(err) {
		_ = r.shortfall(0, c.need) // the next check explains it
	}
	if err == nil && confirmed < c.need {
		err = r.shortfall(confirmed, c.need)
	}
	if err == nil && c.everyone > 0 {
		if confirmed, err = c.waitAll.Int(); err == nil && confirmed < c.everyone {
			err = r.excuseLaggards(ctx, confirmed, c.era)
		}
	}
	return err
}
