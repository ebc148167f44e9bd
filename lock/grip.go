package lock

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/redweir/redweir/internal/errs"
)

// grip is a lease's share in a hold. Grips nest, and each lasts until its own
// lease and all those inside it are unlocked. The outermost releases the lock.
type grip struct {
	*hold
	stake stake
	outer *grip
	users atomic.Int32  // its lease, and the grips directly inside it
	turn  chan struct{} // full while one is inside an exclusive grip; made under the lease's mu
}

func newGrip(h *hold, s stake, outer *grip) *grip {
	g := &grip{hold: h, stake: s, outer: outer}
	g.users.Store(1)
	return g
}

// share adds a user, unless the last one has gone.
func (g *grip) share() bool {
	for {
		n := g.users.Load()
		if n == 0 || g.users.CompareAndSwap(n, n+1) {
			return n > 0
		}
	}
}

// drop removes a user. It returns an ErrLost if the hold had been broken.
func (g *grip) drop() error {
	switch {
	case g.users.Add(-1) > 0:
		return errs.Doing("unlock", g.gate.name, g.lost())
	case g.outer == nil:
		return errs.Doing("unlock", g.gate.name, g.kept.Release())
	}
	g.outer.endTurn()
	return g.outer.drop()
}

func (g *grip) endTurn() {
	if g.stake.exclusive() {
		<-g.turn
	}
}

func dropAll(grips []*grip) error {
	if len(grips) == 1 {
		return grips[0].drop()
	}
	var dropping sync.WaitGroup
	failures := make([]error, len(grips))
	for i, g := range grips {
		dropping.Go(func() { failures[i] = g.drop() })
	}
	dropping.Wait()
	return errors.Join(failures...)
}
