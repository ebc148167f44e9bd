package batch

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redweir/redweir/internal/errs"
	"github.com/redweir/redweir/internal/keys"
	"github.com/redweir/redweir/internal/observe"
	"github.com/redweir/redweir/internal/replica"
	"github.com/redweir/redweir/internal/topology"
	"github.com/redweir/redweir/internal/transport"
)

// flight is one pipeline: script calls, and the commands that confirm them.
type flight struct {
	*lane
	scripts []*scriptCall
	loads   map[string]transport.Command // by SHA
	attempt *attempt                     // nil unless a script call has to do with the barrier
	sent    time.Time
	// unconfirmed says why replicas have not confirmed the flight's writes.
	unconfirmed error
	again       []*part // to be sent again
}

// pace is how long a flight waits for the server.
type pace uint8

const (
	patiently pace = iota
	briefly        // for about transport.BriefTimeout
)

// fly makes one attempt at parts.
func (l *lane) fly(parts []*part, how pace) {
	r := l.runner
	if l.node == nil {
		r.locate(parts)
		return
	}
	if err := l.prepare(routingKey(parts[0].keys)); err != nil {
		// What is queued behind would only meet the same.
		r.notWritten(l.node, append(parts, l.drain()...), err)
		return
	}
	if l.node.DueForReview(time.Now()) {
		r.workers.Go(func() { l.node.Review(r.ctx) })
	}
	f := flight{lane: l}
	if f.board(parts); len(f.scripts) == 0 {
		return
	}
	if how == briefly {
		f.send(l.node.Brief)
	} else {
		f.send(l.node.Patient)
	}
	if f.attempt != nil {
		f.attempt.answered.Store(!slices.ContainsFunc(f.scripts, (*scriptCall).lost))
	}
	for _, sc := range f.scripts {
		f.resolve(sc)
	}
	r.resend(f.again, nil)
	if l.kind != Plain {
		r.startSweeping(l.node)
	}
}

func (l *lane) prepare(key string) error {
	if err := l.node.Prepare(l.runner.ctx); err != nil || !l.kind.waitsForReplicas() {
		return err
	}
	err := l.node.Replicas.Ready(l.runner.ctx, key)
	if errors.Is(err, errs.ErrNoReplica) {
		l.runner.topology.Refresh(l.runner.ctx) // it may have been replaced
	}
	return err
}

var errReceiptExpiring = errors.New("no reply came while the call's receipt was sure to be kept")

// board drops the calls that are no longer wanted, and sorts the rest into script calls.
func (f *flight) board(parts []*part) {
	type group struct {
		op     *Op
		keys   topology.Group
		asking bool
	}
	filling := map[group]*scriptCall{}
	mixes, pins := f.node.MixesSlots(), f.node.Eviction() == topology.EvictsExpiring
	for _, pt := range parts {
		if !f.screen(pt) || !f.boardPart(pt) {
			continue
		}
		g := group{op: pt.op, asking: pt.asking}
		if !mixes && !pt.isolated {
			g.keys = f.node.GroupOf(pt.keys[0])
		}
		sc := filling[g]
		if sc == nil || pt.isolated || sc.cost+pt.cost > scriptBudget {
			sc = &scriptCall{mixes: mixes}
			f.scripts = append(f.scripts, sc)
			if !pt.isolated {
				filling[g] = sc
			}
		}
		sc.parts, sc.cost = append(sc.parts, pt), sc.cost+pt.cost
		if pt.op.Barrier || len(pt.bars) > 0 {
			f.useBarrier(sc, pt)
		}
		if pins {
			f.useIndex(sc, pt)
		}
	}
}

// boardPart reports whether pt has any call left to send.
func (f *flight) boardPart(pt *part) bool {
	r := f.runner
	if pt.receiptExpiring() {
		fail([]*part{pt}, errReceiptExpiring)
		return false
	}
	var err error
	if pt.op.bare {
		err = f.node.CheckTogether(pt.keys)
	} else {
		pt.bars, err = r.unanswered.on(pt.keys[0]), f.node.CheckTagged(pt.keys[0], pt.calls[0].Shared)
	}
	if err != nil {
		fail([]*part{pt}, err)
		return false
	}
	if f.attempt == nil && (pt.op.Barrier || len(pt.bars) > 0) {
		f.attempt = r.unanswered.newAttempt(f.kind)
	}
	var barrable *attempt
	if pt.op.Barrier {
		barrable = f.attempt
	}
	if !pt.retain(func(p *pending) bool { return p.board(barrable) }) {
		return false
	}
	if pt.op.Receipt && !pt.state.doubted() {
		pt.receipt.release()
		if key := pt.calls[0].receipt; key != "" {
			pt.receipt = receipt{key: key, serial: requestSerial, created: time.Now()}
		} else {
			pt.receipt = r.receipts.take(pt.keys[0])
		}
	}
	pt.state = pt.state.after(departed)
	return true
}

// useBarrier has sc check the barrier, and raise it over the attempts that pt must bar.
//
// In a slot that is migrating, a script cannot use a key again once it has deleted it, and so
// could stop halfway. Redis starts it there only if all its keys exist, so it is given one that never does.
func (f *flight) useBarrier(sc *scriptCall, pt *part) {
	switch r := f.runner; {
	case sc.barrier != "":
	case sc.mixes:
		sc.barrier = r.barrierKey()
	default:
		sc.barrier = keys.Sub(r.topology.Keys.OfSlot(keys.Barrier, pt.keys[0]), r.clientID)
		sc.absent = keys.Sub(sc.barrier, "absent")
	}
	sc.number = f.attempt.number
	for _, a := range pt.bars {
		sc.raiseTo = max(sc.raiseTo, a.number)
	}
}

func (f *flight) send(sender *transport.Sender) {
	// Close lets a flight return, so it does not end this context.
	ctx, pipe := context.Background(), sender.Client().Pipeline()
	f.sent = time.Now()
	expiry := f.node.ServerTime(f.sent).Add(callLifetime).Unix()
	planned := f.planVisits(ctx, pipe, expiry)
	for _, sc := range f.scripts {
		f.supplyScript(ctx, pipe, sc)
		if sc.parts[0].asking {
			transport.Queue(ctx, pipe, "asking")
		}
		sc.cmd = transport.Queue(ctx, pipe, sc.encode(f.node, expiry)...)
	}
	var confirmation replica.Confirmation
	if f.kind.waitsForReplicas() {
		confirmation = f.node.Replicas.Confirm(ctx, pipe, f.sent)
	}

	sender.Send(pipe, f.sent)

	planned()
	if f.kind.waitsForReplicas() {
		f.unconfirmed = confirmation.Err(f.runner.ctx)
	}
	f.noteScripts()
	if l := f.runner.topology.Listener; l != nil {
		f.report(l, confirmation.Waited())
	}
}

// report tells the telemetry of a flight that has just returned.
func (f *flight) report(l observe.Listener, waited bool) {
	took := time.Since(f.sent)
	loaded := map[string]bool{}
	for _, sc := range f.scripts {
		script, calls := sc.parts[0].op.Script(), 0
		for _, pt := range sc.parts {
			calls += len(pt.calls)
		}
		err := sc.cmd.Err()
		if errors.Is(err, redis.Nil) {
			err = nil
		}
		l.Script(script.Name, calls, took, err)
		if load := f.loads[script.SHA]; load.Cmd != nil && load.Err() == nil && !loaded[script.SHA] {
			loaded[script.SHA] = true
			l.ScriptLoaded(script.Name)
		}
	}
	if waited {
		l.ReplicaWait(took, f.unconfirmed)
	}
}

// resolve gives each call in sc its result, or sets its part up to go again.
func (f *flight) resolve(sc *scriptCall) {
	outcomes, err := sc.decode()
	if err != nil {
		f.recoverFrom(sc, err)
		return
	}
	if err := sc.cmd.Err(); err != nil && passing(err) {
		f.runner.topology.Refresh(f.runner.ctx) // the call is not resent, but the next should get through
	}
	for _, pt := range sc.parts {
		f.deliver(pt, outcomes[:pt.entries])
		outcomes = outcomes[pt.entries:]
	}
}

// deliver finishes the calls of a part that the script has run.
func (f *flight) deliver(pt *part, outcomes []outcome) {
	// A reply needs confirming if the call wrote. Raising the barrier is a write too: if a
	// failover lost it, a barred attempt could still land and make the reply untrue.
	unconfirmed := func(o outcome) bool {
		return f.unconfirmed != nil && (o.err == nil || errors.Is(o.err, errNotRun)) &&
			(pt.op.Wrote == nil || len(pt.bars) > 0 || pt.op.Wrote(o.reply))
	}
	switch {
	case pt.op.Resend && slices.ContainsFunc(outcomes, unconfirmed) &&
		(!errors.Is(f.unconfirmed, errs.ErrNoReplica) || errors.Is(f.unconfirmed, replica.ErrTransient)):
		f.retry(unresolved, f.unconfirmed, pt)
		return
	case pt.op.Resend && slices.ContainsFunc(outcomes, func(o outcome) bool { return errors.Is(o.err, errMigrated) }):
		pt.isolated = true
		f.retry(unresolved, errMigrated, pt)
		return
	case f.unconfirmed == nil && errors.Is(outcomes[0].err, errNotRun):
		f.retry(disproved, errNotRun, pt)
		return
	case len(pt.bars) > 0 && f.unconfirmed == nil && outcomes[0].err == nil:
		f.runner.unanswered.barred(pt.keys[0], pt.bars, f.kind.waitsForReplicas())
	}

	result := Result{Sent: f.sent, Resent: pt.state.doubted()}
	calls := pt.calls
	for _, o := range outcomes {
		err := o.err
		switch {
		case unconfirmed(o):
			err = errs.Unknown(f.unconfirmed)
		case err != nil && result.Resent:
			err = errs.Unknown(err)
		}
		if result.Reply = o.reply; calls[0].receipt != "" {
			result.Reply, result.Repeat = cutRepeat(o.reply)
		}
		for result.Rank = 0; result.Rank < o.times; result.Rank++ {
			calls[result.Rank].finish(result, err)
		}
		calls = calls[o.times:]
	}
	pt.receipt.release()
}
