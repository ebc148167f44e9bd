package topology

import (
	"context"
	"errors"
	"time"
)

// Under Sentinel a majority is not always enough. SENTINEL FAILOVER promotes one
// replica while the old primary still takes writes, and the others go on
// confirming them. So a write waits briefly for every replica, and does without
// one only once no Sentinel turns out to be replacing the primary.
const (
	laggardWait = 100 * time.Millisecond
	// excuseLasts outlasts the time for which a census takes a silent replica for live.
	excuseLasts = (maxLag + 1) * time.Second
)

var errFailingOver = errors.New("a Sentinel is replacing the primary")

// excuse records that only some replicas are waited for.
type excuse struct {
	answering int
	at        time.Time // zero if none is excused
}

// everyone returns how many replicas to wait for briefly, or 0 if the majority is
// all there is to it. The caller holds mu.
func (r *Replicas) everyone() int {
	all := r.count
	if !r.excused.at.IsZero() {
		all = min(all, r.excused.answering)
	}
	if t := r.node.topology; t.sentinels == nil || t.Replicas != nil || all <= majority(r.count) {
		return 0
	}
	return all
}

// excuseLaggards lets later writes count that only answering replicas have, if
// that is safe. The write that raised the question must be made again either way:
// go-redis may have moved on to a new primary since, and then the Sentinels have
// vouched for that one.
func (r *Replicas) excuseLaggards(ctx context.Context, answering, era int) error {
	if err := r.node.topology.sentinels.vouch(ctx, r.node); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if era == r.era {
		r.excused = excuse{answering, time.Now()}
	}
	return errRecount
}

// vouch fails if any Sentinel that answers is replacing n, or has. A failover by
// hand is known at first to just one, so all are asked. If they cannot be asked
// about n, the majority of the shard has to do.
func (s *sentinels) vouch(ctx context.Context, n *Node) error {
	self, err := s.prepare(ctx, n)
	switch {
	case errors.Is(err, errUnheard), denied(err):
		return nil
	case err != nil: // such as go-redis closing its connections to a replaced primary
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	for asked := 0; ; {
		opt := s.options()
		if asked >= len(opt.SentinelAddrs) {
			return nil
		}
		votes := make(chan vote, len(opt.SentinelAddrs))
		for _, addr := range opt.SentinelAddrs[asked:] {
			s.topology.polls.Go(func() { votes <- s.ask(ctx, &opt, addr, self) })
		}
		for ; asked < len(opt.SentinelAddrs); asked++ {
			select {
			case v := <-votes:
				if v.replacing {
					return errFailingOver
				}
			case <-ctx.Done():
				return nil
			}
		}
	}
}
