package batch

import (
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

	lanes    sync.Map // *topology.Node → *[laneCount]*lane
	unrouted *lane    // calls whose node is not known yet
	free     sync.Pool
}

// NewRunner returns a runner for t. clientID makes its receipts its own.
func NewRunner(t *topology.Topology, clientID string) *Runner {
	r := &Runner{topology: t, receipts: receipts{keys: t.Keys, clientID: clientID}}
	r.ctx, r.stop = context.WithCancel(context.Background())
	r.unrouted = newLane(r, nil, Plain)
	r.free.New = func() any { return &pending{done: make(chan struct{}, 1)} }
	return r
}

// Do makes a call and waits for its result, or for ctx to end. An error that
// does not match ErrOutcomeUnknown means that the call changed nothing.
func (r *Runner) Do(ctx context.Context, call Call) (Result, error) {
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	p := r.free.Get().(*pending)
	p.Call, p.ctx = call, ctx
	if err := r.route(call).add(p, maxWaiting); err != nil {
		return Result{}, err
	}
	if done := ctx.Done(); done == nil {
		<-p.done
	} else {
		select {
		case <-p.done:
		case <-done:
			if result, err := p.leave(); err != nil {
				return result, err
			}
			<-p.done
		}
	}
	result, err := p.result, p.err
	if err == nil { // a failed call may still be listed in its part
		*p = pending{done: p.done}
		r.free.Put(p)
	}
	return result, err
}

// Start makes a call in the background and passes its result to done, which
// must not block. It is never refused for overload, so the caller must bound
// how many it starts.
func (r *Runner) Start(ctx context.Context, call Call, done func(Result, error)) {
	if err := r.route(call).add(&pending{Call: call, ctx: ctx, notify: done}, unbounded); err != nil {
		done(Result{}, err)
	}
}

func (r *Runner) route(call Call) *lane {
	node, err := r.topology.Primary(r.ctx, call.Keys[0])
	if err != nil {
		return r.unrouted
	}
	return r.lane(node, call.Op.Lane)
}

func (r *Runner) lane(node *topology.Node, kind Lane) *lane {
	lanes, ok := r.lanes.Load(node)
	if !ok {
		fresh := new([laneCount]*lane)
		for i := range fresh {
			fresh[i] = newLane(r, node, Lane(i))
		}
		lanes, _ = r.lanes.LoadOrStore(node, fresh)
	}
	return lanes.(*[laneCount]*lane)[kind]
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
