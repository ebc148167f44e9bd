package limit

import (
	"sync/atomic"
	"time"
)

const (
	// slots is the size of each table in the local tier. A key has one place in
	// a table and displaces whatever is there, so no traffic can make it grow.
	slots = 4096
	// staleAfter is how long the local tier may act on what Redis said.
	staleAfter = 100 * time.Millisecond
)

// local is what one client knows without asking Redis. It holds keys as 64-bit
// hashes.
type local struct {
	refusals [slots]atomic.Pointer[refusal]
	blocks   [slots]blockSlot
	// changes counts this client's resets and refunds, by the hash of a limiter's
	// name and key. What was learned before one is not used after it.
	changes  [slots]atomic.Uint64
	breakers breakers
	shares   shares
	skew     atomic.Int64 // the server's clock less this one's
}

// sighting is a key under one policy, as of some moment.
type sighting struct {
	id        uint64
	changes   uint64
	remembers bool
	prefetch  bool
}

func (s sighting) slot() uint64 { return s.id % slots }

func (l *Limiter) sight(hash uint64) sighting {
	s := sighting{id: l.identity ^ hash, remembers: !l.forgetful, prefetch: l.block > 0}
	for i := range l.limits {
		s.changes += l.local.changes[l.limits[i].subject(hash)%slots].Load()
	}
	return s
}

// forget voids what the client knows of a key, under any policy.
func (l *Limiter) forget(hash uint64) {
	for i := range l.limits {
		l.local.changes[l.limits[i].subject(hash)%slots].Add(1)
	}
}

// subject returns a hash of the limiter's name and the key that b applies to.
func (b *bound) subject(hash uint64) uint64 {
	if b.key != "" {
		return b.scope
	}
	return b.scope ^ hash
}

// serverTime is a guess, which the script checks.
func (lo *local) serverTime() time.Time {
	return time.Now().Round(0).Add(time.Duration(lo.skew.Load()))
}

func (lo *local) setServerTime(t time.Time) { lo.skew.Store(int64(time.Until(t))) }

// refusal is a refusal that is sure to stand for a while.
type refusal struct {
	Decision
	seen     sighting
	received time.Time
	lasts    time.Duration
}

func (lo *local) remember(seen sighting, a answer) {
	if !seen.remembers {
		return
	}
	lasts := staleAfter
	if !a.TooLarge {
		lasts = min(lasts, a.RetryAfter)
	}
	// The server decided between the sending and now. Counting the refusal's
	// life from the one and its RetryAfter from the other errs safely both ways.
	now := time.Now()
	if lasts -= now.Sub(a.sent); lasts > 0 {
		lo.refusals[seen.slot()].Store(&refusal{Decision: a.Decision, seen: seen, received: now, lasts: lasts})
	}
}

func (lo *local) recall(seen sighting, cost int64) (Decision, bool) {
	r := lo.refusals[seen.slot()].Load()
	if r == nil || r.seen != seen || cost < r.cost {
		return Decision{}, false
	}
	switch age := time.Since(r.received); {
	case age >= r.lasts:
		return Decision{}, false
	case cost > r.cost:
		return r.from.decision(false, 0, cost).aged(age), true
	default:
		return r.aged(age), true
	}
}
