package batch

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redweir/redweir/internal/errs"
	"github.com/redweir/redweir/internal/topology"
)

const (
	// maxWaiting bounds the unanswered calls of one lane.
	maxWaiting = 32768
	unbounded  = math.MaxInt64
	// flightBudget is the server time, in microseconds, that one pipeline asks for.
	flightBudget = 4 * scriptBudget
	// maxFlights bounds the connections that one lane uses at once.
	maxFlights = 8
	// overtakeAfter is how long calls wait behind a flight before they take
	// another connection. It doubles with each flight that is out.
	overtakeAfter = 10 * time.Millisecond
	// restAfter is how long a lane keeps a worker that has nothing to do.
	restAfter = time.Minute
)

var errOverloaded = fmt.Errorf("%w (%d)", errs.ErrOverloaded, maxWaiting)

// subject finds the part that a call can join.
type subject struct {
	op  *Op
	key string
}

// lane queues one kind of traffic for one node. Whatever gathers while the
// newest flight is out leaves together when it lands.
type lane struct {
	runner  *Runner
	node    *topology.Node // nil for the lane of unrouted calls
	kind    Lane
	waiting atomic.Int64
	wake    chan struct{} // rouses the idle worker

	mu       sync.Mutex
	queue    []*part
	open     map[subject]*part // queued parts that still take calls
	latest   *part             // the open part that took the last call, or nil
	flights  int
	newest   int       // number of the newest flight
	busy     bool      // it has not landed, or a worker is on its way
	departed time.Time // when it left
	idle     bool      // a worker waits on wake
	crowded  bool      // several calls were waiting when a worker last left
	overtake *time.Timer
	armed    bool
}

func newLane(r *Runner, node *topology.Node, kind Lane) *lane {
	return &lane{runner: r, node: node, kind: kind, wake: make(chan struct{}, 1), open: map[subject]*part{}}
}

// add queues new calls, unless more than limit would then be waiting.
func (l *lane) add(limit int64, calls ...*pending) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.runner.closed.Load() {
		return errs.ErrClosed
	}
	if l.waiting.Load()+int64(len(calls)) > limit {
		return errOverloaded
	}
	l.waiting.Add(int64(len(calls)))
	for _, p := range calls {
		p.waiting = &l.waiting
		l.place(p)
	}
	l.schedule()
	return nil
}

// place adds p to an open part, or to a new one. The caller holds mu.
func (l *lane) place(p *pending) {
	if l.latest.takes(p) { // which spares a hot key the map
		return
	}
	s := subject{p.Op, routingKey(p.Keys)}
	if l.latest = l.open[s]; l.latest.takes(p) {
		return
	}
	pt := newPart(p)
	if l.queue = append(l.queue, pt); !p.Op.bare {
		l.open[s], l.latest = pt, pt
	}
}

// depart makes a new flight the newest, and returns its number. The caller holds mu.
func (l *lane) depart() int {
	l.busy, l.departed = true, time.Now()
	l.newest++
	return l.newest
}

// requeue queues parts that have been in a lane before.
func (l *lane) requeue(parts []*part) {
	l.mu.Lock()
	if l.runner.closed.Load() {
		l.mu.Unlock()
		fail(parts, errs.ErrClosed)
		return
	}
	defer l.mu.Unlock()
	l.queue = slices.Insert(l.queue, 0, parts...)
	l.schedule()
}

// schedule sees to it that the queue will be served. The caller holds mu.
func (l *lane) schedule() {
	switch {
	case len(l.queue) == 0 || l.flights >= maxFlights:
	case !l.busy:
		l.depart()
		l.flights++
		if l.idle {
			l.idle = false
			l.wake <- struct{}{}
		} else {
			l.runner.workers.Go(l.work)
		}
	case !l.armed:
		l.armed = true
		if l.overtake == nil {
			l.overtake = time.AfterFunc(l.untilStalled(), l.checkStall)
		} else {
			l.overtake.Reset(l.untilStalled())
		}
	}
}

func (l *lane) untilStalled() time.Duration {
	return overtakeAfter<<max(l.flights-1, 0) - time.Since(l.departed)
}

func (l *lane) checkStall() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.armed = false
	if l.untilStalled() <= 0 {
		l.busy = false
	}
	l.schedule()
}

// work sends flights until the lane has no more for it.
func (l *lane) work() {
	rest := time.NewTicker(restAfter)
	defer rest.Stop()
	l.mu.Lock()
	for {
		number, parts := l.newest, l.take(flightBudget)
		l.crowded = l.waiting.Load() > 1
		l.schedule() // what is left must overtake this flight if it stalls
		l.mu.Unlock()
		if len(parts) > 0 {
			enough := min(l.waiting.Load(), worthAFlight(parts))
			l.fly(parts, false)
			l.gather(enough)
		}

		l.mu.Lock()
		if number == l.newest {
			l.busy = false
		}
		if !l.busy && len(l.queue) > 0 {
			l.depart()
			continue
		}
		l.flights--
		l.schedule()
		if !l.await(rest.C) {
			l.mu.Unlock()
			return
		}
	}
}

// await keeps one worker for the next call, which spares a lone caller a new
// goroutine and the growing of its stack. It is called, and returns, with mu held.
func (l *lane) await(rest <-chan time.Time) bool {
	if l.idle || len(l.wake) > 0 || l.runner.closed.Load() {
		return false
	}
	l.idle = true
	l.mu.Unlock()
	select {
	case <-l.wake:
		l.mu.Lock()
		return true
	case <-rest:
	}
	l.mu.Lock()
	select {
	case <-l.wake:
		return true
	default:
		l.idle = false
		return false
	}
}

// take removes parts from the queue, up to budget. The caller holds mu.
func (l *lane) take(budget int) []*part {
	n := 0
	for ; n < len(l.queue) && budget > 0; n++ {
		budget -= l.queue[n].cost
	}
	parts := l.queue[:n:n]
	l.latest = nil
	if l.queue = l.queue[n:]; len(l.queue) == 0 {
		l.queue = nil
	}
	for _, pt := range parts {
		if s := (subject{pt.op, routingKey(pt.keys)}); l.open[s] == pt {
			delete(l.open, s)
		}
	}
	return parts
}

// drain removes every part from the queue.
func (l *lane) drain() []*part {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.take(math.MaxInt)
}

// shut sends the idle worker home and drains the queue. The runner is closed.
func (l *lane) shut() []*part {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.overtake != nil {
		l.overtake.Stop()
	}
	if l.idle {
		l.idle = false
		l.flights++
		l.wake <- struct{}{}
	}
	return l.take(math.MaxInt)
}
