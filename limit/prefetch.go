package limit

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redweir/redweir/internal/batch"
)

// blockSlot holds the block of one hot key. While one caller fetches the next,
// the others ask Redis for themselves, so nobody waits on anyone else's call.
type blockSlot struct {
	current  atomic.Pointer[block]
	fetching atomic.Bool
}

// block is units that Redis has charged and this process may spend.
type block struct {
	Decision // as if all were spent
	seen     sighting
	size     int64
	sent     time.Time
	left     atomic.Int64

	closing sync.Once
	unspent int64 // set by close
}

func (lo *local) spend(seen sighting, cost int64) (Decision, bool) {
	if !seen.prefetch {
		return Decision{}, false
	}
	b := lo.blocks[seen.slot()].current.Load()
	if b == nil || b.seen != seen {
		return Decision{}, false
	}
	for age := time.Since(b.sent); age < staleAfter; {
		left := b.left.Load()
		if left < cost {
			break
		}
		if b.left.CompareAndSwap(left, left-cost) {
			return b.part(cost, left-cost).aged(age), true
		}
	}
	return Decision{}, false
}

// part returns the decision for a call that leaves spare units in the block.
func (b *block) part(cost, spare int64) Decision {
	d := b.Decision
	d.cost, d.spare, d.Remaining = cost, spare, d.Remaining+spare
	return d
}

// fetchSlot returns the key's slot if this caller is to fetch its next block.
func (l *Limiter) fetchSlot(seen sighting, cost int64) *blockSlot {
	if slot := &l.local.blocks[seen.slot()]; l.block >= 2*cost && slot.fetching.CompareAndSwap(false, true) {
		return slot
	}
	return nil
}

// fetch decides one call, and takes the next block along with it.
func (s *blockSlot) fetch(ctx context.Context, v *verdict, seen sighting, cost int64) (answer, error) {
	defer s.fetching.Store(false)
	size := cost
	if last := s.current.Swap(nil); last != nil {
		last.close()
		if last.seen.id == seen.id {
			size = last.nextSize(v.limiter.block)
		}
	}
	a, err := v.ask(ctx, batch.Call{Op: blockOp}, terms{cost: cost}, batch.Int(max(size/cost, 1)))
	if err != nil || !a.Allowed {
		return a, err
	}

	// ask took the reply for the first of several merged calls.
	spare := (a.granted - 1) * cost
	for i, r := range v.readings {
		v.readings[i] = r.without(-spare)
	}
	b := &block{Decision: v.decision(true, 0, cost), seen: seen, size: cost + spare, sent: a.sent}
	b.left.Store(spare)
	s.current.Store(b)
	if spare > 0 {
		time.AfterFunc(staleAfter-time.Since(a.sent), b.close)
	}
	a.Decision = b.part(cost, spare)
	return a, nil
}

// nextSize aims at a block that lasts half as long as it may. It at most doubles,
// and leaves other processes at least half of what there is.
func (b *block) nextSize(most int64) int64 {
	took := max(time.Since(b.sent), staleAfter/4)
	size, _ := divide(b.size-b.unspent, int64(staleAfter/2), 0, int64(took))
	return min(size, most, b.Remaining/2)
}

// close gives the unspent units back to Redis. If that fails they stay charged.
func (b *block) close() {
	b.closing.Do(func() {
		if b.unspent = b.left.Swap(0); b.unspent > 0 {
			b.from.giveBackLater(b.unspent)
		}
	})
}
