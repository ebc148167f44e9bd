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

// gate is one lock on the server: its holders and its queue. Every handle but
// the latch is a thin layer on one.
type gate struct {
	settings
	engine *engine.Client
	name   string
	err    error // why the handle cannot be used

	kind     keys.Kind
	scripts  *scripts
	keys     []string // the first identifies the lock
	channels []string // go ahead of every call's arguments
}

func newGate(c *redweir.Client, kind Kind, name string, has feature, opts []Option) *gate {
	g := &gate{engine: (*engine.Client)(c), name: name}
	if g.err = g.engine.Check(name); g.err == nil {
		g.settings, g.err = configure(leases|has, opts)
	}
	if g.err == nil {
		g.err = g.locate(kind)
	}
	return g
}

// locate chooses the gate's keys and scripts.
func (g *gate) locate(kind Kind) error {
	i := slices.IndexFunc(layouts, func(l layout) bool { return l.kind == kind && l.shared == g.shared })
	if i < 0 {
		return errs.Invalid("there is no lock of kind %q with Shared set to %t", kind, g.shared)
	}
	layout, space := layouts[i], g.engine.Keys()
	g.kind, g.scripts = layout.stored, layout.scripts

	var main string
	if g.shared {
		main = space.Beside(g.kind, g.name)
	} else {
		main = space.Object(g.kind, g.name)
	}
	g.keys = []string{main, keys.Queue(main), space.OfSlot(keys.Token, main)}
	switch kind {
	case KindRWMutex, KindSemaphore:
		g.keys = append(g.keys, keys.Part(main, "ends"), keys.Part(main, "size"))
	case KindElection:
		g.channels = []string{keys.Channel(main)}
	}
	if g.shared {
		return g.share(kind)
	}
	return nil
}

// share adds Redisson's keys and channel.
func (g *gate) share(kind Kind) error {
	g.keys = append(g.keys, g.name)
	g.channels = []string{keys.RedissonLockChannel(g.name), keys.Channel(g.keys[0])}
	switch {
	case g.fenced:
		g.keys = append(g.keys, keys.RedissonToken(g.name))
	case kind == KindRWMutex:
		g.keys = append(g.keys, keys.RedissonReadLeases(g.name))
		g.channels[0] = keys.RedissonRWChannel(g.name)
		if g.ttl > defaultTTL {
			return errs.Invalid("the TTL is %v; a shared RWMutex allows %v, since a Java reader's renewal cuts the key's TTL to that", g.ttl, defaultTTL)
		}
	}
	if g.engine.Topology().Routed() && keys.Slot(g.keys[len(g.keys)-1]) != keys.Slot(g.name) {
		return errs.Invalid("the name has a brace that is not part of a hash tag, which puts Redisson's keys for it in different Cluster slots")
	}
	return g.engine.Keys().CheckBare(g.name)
}

// layout is one way of storing a lock.
type layout struct {
	kind    Kind
	shared  bool
	stored  keys.Kind
	scripts *scripts
}

var layouts = []layout{
	{KindMutex, false, keys.Lock, exclusiveScripts},
	{KindMutex, true, keys.Shared, rlockScripts},
	{KindRWMutex, false, keys.RWLock, weightedScripts},
	{KindRWMutex, true, keys.SharedRW, rwlockScripts},
	{KindSemaphore, false, keys.Semaphore, weightedScripts},
	{KindElection, false, keys.Leader, electionScripts},
	{KindOnce, false, keys.Tick, exclusiveScripts},
}

func (g *gate) call(op *batch.Op, args ...string) batch.Call {
	if g.channels != nil {
		args = slices.Concat(g.channels, args)
	}
	return batch.Call{Op: op, Keys: g.keys, Args: args}
}

// markAt is where the token mark is among a gate's keys.
const markAt = 2

// upkeep is call for a script that grants nothing, and so can leave out the token
// mark where that is the last key.
func (g *gate) upkeep(op *batch.Op, args ...string) batch.Call {
	call := g.call(op, args...)
	if last := len(call.Keys) - 1; last == markAt {
		call.Keys = call.Keys[:last]
	}
	return call
}

// ask makes one call that is not part of a lease. operation names it for telemetry.
func (g *gate) ask(ctx context.Context, operation string, op *batch.Op, args ...string) (batch.Reply, error) {
	if g.err != nil {
		return batch.Reply{}, g.err
	}
	span := g.engine.Begin(ctx, operation, g.name)
	result, err := g.engine.Runner().Do(ctx, g.call(op, args...))
	span.End("", err)
	return result.Reply, err
}

// is reports whether other is the same lock, through the same client.
func (g *gate) is(other *gate) bool {
	return g.err == nil && g.engine == other.engine && g.keys[0] == other.keys[0]
}

// lock is behind every call that takes a single lock.
func (g *gate) lock(ctx context.Context, s stake, wait bool) (*Lease, error) {
	span := g.engine.Begin(ctx, "lock.acquire", g.name)
	l, err := g.enter(ctx, s, wait)
	span.End(outcome(err), err)
	return l, errs.Doing("lock", g.name, err)
}

func (g *gate) enter(ctx context.Context, s stake, wait bool) (*Lease, error) {
	if g.err != nil {
		return nil, g.err
	}
	if l, err := g.reenter(ctx, s, wait); l != nil || err != nil {
		return l, err
	}
	return g.lease(ctx, s, wait)
}

func (g *gate) lease(ctx context.Context, s stake, wait bool) (*Lease, error) {
	h, err := g.acquire(ctx, s, wait)
	if err != nil {
		return nil, err
	}
	return newLease(ctx, newGrip(h, s, nil)), nil
}

// do runs fn under the lock.
func (g *gate) do(ctx context.Context, s stake, fn func(context.Context) error) error {
	return run(ctx, fn, func() (*Lease, error) { return g.lock(ctx, s, true) })
}
