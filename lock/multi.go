package lock

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/redweir/redweir"
	"github.com/redweir/redweir/internal/errs"
)

const maxNames = 256

// Multi holds several mutexes under one lease, which ends if any is lost. It
// takes them one by one in sorted order, so callers cannot deadlock whatever
// order they give, and the names may lie in any Cluster slots. A call that fails
// leaves none held.
//
// Each name is the [Mutex] with that name and the same options.
type Multi struct {
	names string // for messages
	gates []*gate
	err   error
}

// NewMulti returns a lock on up to 256 names. Repeated names count once.
func NewMulti(c *redweir.Client, names []string, opts ...Option) *Multi {
	if len(names) == 0 || len(names) > maxNames {
		return &Multi{err: errs.Invalid("there are %d names; there must be from 1 to %d", len(names), maxNames)}
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	m := &Multi{names: strings.Join(names, ", ")}
	for _, name := range names {
		g := newGate(c, KindMutex, name, sharing|fencedSharing, opts)
		if m.gates = append(m.gates, g); g.err != nil {
			m.err = g.err
		}
	}
	return m
}

// Do calls fn under all the locks, as [Mutex.Do] does.
func (m *Multi) Do(ctx context.Context, fn func(ctx context.Context) error) error {
	return run(ctx, fn, func() (*Lease, error) { return m.Lock(ctx) })
}

// Lock waits for all the locks. If ctx holds one already, it returns
// [ErrAlreadyHeld].
func (m *Multi) Lock(ctx context.Context) (*Lease, error) { return m.lock(ctx, true) }

// TryLock takes all the locks, or returns [ErrHeld].
func (m *Multi) TryLock(ctx context.Context) (*Lease, error) { return m.lock(ctx, false) }

// Token returns the fencing token with which ctx holds one of the names, and
// whether it does.
func (m *Multi) Token(ctx context.Context, name string) (int64, bool) {
	i := slices.IndexFunc(m.gates, func(g *gate) bool { return g.name == name })
	if i < 0 {
		return 0, false
	}
	return m.gates[i].token(ctx)
}

func (m *Multi) lock(ctx context.Context, wait bool) (l *Lease, err error) {
	if m.err != nil {
		return nil, errs.Doing("lock", m.names, m.err)
	}
	span := m.gates[0].engine.Begin(ctx, "lock.acquire", m.names)
	defer func() { span.End(outcome(err), err) }()
	for _, g := range m.gates {
		if _, err := g.reenter(ctx, whole, false); err != nil {
			return nil, errs.Doing("lock", g.name, err)
		}
	}

	// Losing a lock that is taken ends the wait for the next.
	taking, stop := context.WithCancel(ctx)
	defer stop()
	grips := make([]*grip, 0, len(m.gates))
	for _, g := range m.gates {
		h, err := g.acquire(taking, whole, wait)
		if err == nil {
			grips = append(grips, newGrip(h, whole, nil))
			defer context.AfterFunc(h.kept.Context(), stop)()
		}
		if err := cmp.Or(firstLoss(grips), errs.Doing("lock", g.name, err)); err != nil {
			abandon(ctx, grips)
			return nil, err
		}
	}
	return newLease(ctx, grips...), nil
}

func firstLoss(grips []*grip) error {
	for _, held := range grips {
		if err := held.lost(); err != nil {
			return errs.Doing("lock", held.gate.name, err)
		}
	}
	return nil
}

// abandon releases grips, and waits for that unless ctx ends, so that a caller
// that tries again does not meet its own locks.
func abandon(ctx context.Context, grips []*grip) {
	ctx, released := context.WithCancel(ctx)
	go func() {
		defer released()
		_ = dropAll(grips) // nobody has worked under them
	}()
	<-ctx.Done()
}
