package batch

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redweir/redweir/internal/errs"
	"github.com/redweir/redweir/internal/topology"
)

// closeGrace is how long Close lets flights land by themselves.
const closeGrace = time.Second

// Runner sends one client's calls.
type Runner struct {
	topology *topology.Topology
	receipts receipts

	ctx     context.Context // ends at Close
	stop    context.CancelFunc
	closed  atomic.Bool
	workers sync.WaitGroup

	only     *[laneCount]*lane // spares a client with one node the map
	lanes    sync.Map          // *topology.Node → *[laneCount]*lane
	unrouted *lane             // calls whose node is not known yet
	free     sync.Pool
}

// NewRunner returns a runner for t. clientID makes its receipts its own.
func NewRunner(t *topology.Topology, clientID string) *Runner {
	r := &Runner{topology: t, receipts: receipts{keys: t.Keys, clientID: clientID}}
	r.ctx, r.stop = context.WithCancel(context.Background())
	r.unrouted = newLane(r, nil, Plain)
	r.free.New = func() any { return &pending{done: make(chan struct{}, 1)} }
	if !t.Routed() {
		node, _ := t.Primary(r.ctx, "")
		r.only = r.lanesOf(node)
	}
	return r
}

// Do makes a call and waits for its result, or for ctx to end. An error that
// does not match ErrOutcomeUnknown means that the call changed nothing.
func (r *Runner) Do(ctx context.Context, call Call) (Result, error) {
	if err := cmp.Or(r.check(&call), ctx.Err()); err != nil {
		return Result{}, err
	}
	p, l := r.newPending(ctx, call), r.route(call)
	if ctx.Done() != nil || !l.flyAlone(p, patiently) {
		if err := l.add(maxWaiting, p); err != nil {
			return Result{}, err
		}
	}
	if ctx.Done() != nil {
		return r.await(p)
	}
	<-p.done
	return r.collect(p)
}

// DoAll is Do for many calls, which share pipelines. It passes the result of
// each to done, in order, but they may run in any.
func (r *Runner) DoAll(ctx context.Context, calls []Call, done func(i int, result Result, err error)) {
	all, byLane := make([]*pending, len(calls)), map[*lane][]*pending{}
	for i, call := range calls {
		p := r.newPending(ctx, call)
		all[i] = p
		if p.refusal = cmp.Or(r.check(&p.Call), ctx.Err()); p.refusal == nil {
			l := r.route(call)
			byLane[l] = append(byLane[l], p)
		}
	}
	for l, group := range byLane {
		if err := l.add(maxWaiting, group...); err != nil {
			for _, p := range group {
				p.refusal = err
			}
		}
	}
	for i, p := range all {
		if p.refusal != nil {
			done(i, Result{}, p.refusal)
			continue
		}
		result, err := r.await(p)
		done(i, result, err)
	}
}

// check refuses a call that the shape cannot describe, which would garble the
// rest of its batch.
func (r *Runner) check(call *Call) error {
	switch {
	case call.Op.bare:
		return r.checkBare(call)
	case len(call.Keys) == 0 || len(call.Keys) > MaxKeys || len(call.Args) > MaxArgs:
		return errs.Invalid("a call has %d keys and %d arguments; it may have 1 to %d, and up to %d",
			len(call.Keys), len(call.Args), MaxKeys, MaxArgs)
	}
	return nil
}

func (r *Runner) newPending(ctx context.Context, call Call) *pending {
	p := r.free.Get().(*pending)
	p.Call, p.ctx = call, ctx
	return p
}

// await returns when p has its result, or its context ends.
func (r *Runner) await(p *pending) (Result, error) {
	select {
	case <-p.done:
	case <-p.ctx.Done():
		if result, err := p.leave(); err != nil {
			return result, err
		}
		<-p.done
	}
	return r.collect(p)
}

// collect returns the result of p, which is finished, and reuses p.
func (r *Runner) collect(p *pending) (Result, error) {
	result, err := p.result, p.err
	if err == nil { // a failed call may still be listed in its part
		*p = pending{done: p.done, timer: p.timer}
		r.free.Put(p)
	}
	return result, err
}

// DoBriefly is Do for a call that must go on after its caller has stopped waiting.
// It waits for about topology.BriefTimeout, and then returns no error and a result
// that is Abandoned. It is never refused for overload.
func (r *Runner) DoBriefly(call Call) (Result, error) {
	if err := r.check(&call); err != nil {
		return Result{}, err
	}
	began, p, l := time.Now(), r.newPending(context.Background(), call), r.route(call)
	if !l.flyAlone(p, briefly) {
		if err := l.add(unbounded, p); err != nil {
			return Result{}, err
		}
	}
	if !p.finishesWithin(topology.BriefTimeout - time.Since(began)) {
		return Result{Abandoned: true}, nil
	}
	return r.collect(p)
}

// Start makes a call in the background and passes its result to done, which
// must not block. It is never refused for overload, so the caller must bound
// how many it starts.
func (r *Runner) Start(ctx context.Context, call Call, done func(Result, error)) {
	err := r.check(&call)
	if err == nil {
		err = r.route(call).add(unbounded, &pending{Call: call, ctx: ctx, notify: done})
	}
	if err != nil {
		done(Result{}, err)
	}
}

func (r *Runner) route(call Call) *lane {
	if r.only != nil {
		return r.only[call.Op.Lane]
	}
	node, err := r.topology.Primary(r.ctx, routingKey(call.Keys))
	if err != nil {
		return r.unrouted
	}
	return r.lanesOf(node)[call.Op.Lane]
}

func (r *Runner) lanesOf(node *topology.Node) *[laneCount]*lane {
	lanes, ok := r.lanes.Load(node)
	if !ok {
		fresh := new([laneCount]*lane)
		for i := range fresh {
			fresh[i] = newLane(r, node, Lane(i))
		}
		lanes, _ = r.lanes.LoadOrStore(node, fresh)
	}
	return lanes.(*[laneCount]*lane)
}

// Close fails the calls that have not been sent, and waits for the others.
// If they are slow it calls interrupt, which may close their connections.
func (r *Runner) Close(interrupt func()) {
	r.closed.Store(true)
	r.stop()
	fail(r.unrouted.shut(), errs.ErrClosed)
	r.lanes.Range(func(_, lanes any) bool {
		for _, l := range lanes.(*[laneCount]*lane) {
			fail(l.shut(), errs.ErrClosed)
		}
		return true
	})
	timer := time.AfterFunc(closeGrace, interrupt)
	defer timer.Stop()
	r.workers.Wait()
}
