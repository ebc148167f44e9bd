package cache

import (
	"context"
	"errors"
	"time"

	"github.com/redweir/redweir/internal/batch"
	"github.com/redweir/redweir/internal/errs"
	"github.com/redweir/redweir/internal/keys"
	"github.com/redweir/redweir/internal/lease"
)

// leaseTTL is how long a dead loader keeps others waiting.
const leaseTTL = 5 * time.Second

// loader is one caller's lease on a vacant entry.
type loader struct {
	entry
	owner  string
	grant  string // see look.lua
	lease  *lease.Lease
	loaded content // what finish stores
}

// claim returns a loader if the entry is still vacant, and else what it found.
func (e entry) claim(ctx context.Context, maxLoad time.Duration) (*loader, batch.Reply, error) {
	l := &loader{entry: e, owner: e.engine.NewID()}
	terms := lease.Terms{Kind: keys.Cache, Name: e.cache, TTL: leaseTTL, MaxHold: maxLoad, Calls: l}
	claim, err := e.engine.Keeper().Claim(terms)
	if err != nil {
		return nil, batch.Reply{}, err
	}
	defer claim.Close()

	result, err := claim.Try(ctx, batch.Call{Op: lookOp, Keys: e.keys, Args: []string{l.owner, batch.Millis(terms.FirstTerm())}})
	if err != nil || result.Reply.At(0).Text() != "granted" {
		return nil, result.Reply, err
	}
	l.grant = result.Reply.At(1).Text()
	if l.lease, err = claim.Hold(result.Sent); err != nil {
		return nil, batch.Reply{}, err
	}
	return l, batch.Reply{}, nil
}

// finish stores what was loaded, if anything, and wakes the waiters. That goes on
// even if ctx has ended, since they depend on it.
func (l *loader) finish(ctx context.Context) {
	done := make(chan struct{})
	release := func(context.Context) {
		defer close(done)
		if err := l.lease.Release(); err != nil && !errors.Is(err, errs.ErrLost) {
			l.engine.Log().Warn("redweir: a cache entry may not have been stored", "name", l.cache, "error", err)
		}
	}
	if l.engine.Go(release) != nil {
		release(ctx)
	}
	select {
	case <-done:
	case <-ctx.Done():
	}
}

// Renew implements [lease.Calls].
func (l *loader) Renew(term time.Duration) batch.Call {
	return batch.Call{Op: renewOp, Keys: l.keys, Args: []string{l.owner, batch.Millis(term)}}
}

// Release implements [lease.Calls]. It sets no bar: a claim that arrives late can
// store nothing, and lapses as a dead loader's does.
func (l *loader) Release(bool) batch.Call {
	return l.storing(finishOp, l.loaded, l.owner, l.grant)
}
