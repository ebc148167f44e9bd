package topology

import (
	"context"
	"errors"
	"fmt"
	"time"
)

var (
	errNobodyToAsk = errors.New("there are no Sentinels or Cluster peers to ask")
	errDeposed     = errors.New("a witness does not take it for a healthy primary")
)

// pollTimeout bounds one vote.
const pollTimeout = 2 * time.Second

// knowsWitnesses reports whether n's witnesses can be asked without finding
// them first.
func (n *Node) knowsWitnesses() bool {
	return n.InCluster() || n.topology.sentinels != nil && n.topology.sentinels.located()
}

// replicasUp returns how many replicas n should be waiting for, and at least
// known. c is its own account of them. The answer is that of a majority of its
// witnesses, the Cluster's primaries or the Sentinels, which also takes n for
// the primary.
func (n *Node) replicasUp(ctx context.Context, c census, known int) (up int, err error) {
	switch {
	case n.InCluster():
		up, err = n.askPeers(ctx, known)
	case n.topology.sentinels != nil:
		up, err = n.topology.sentinels.replicasUp(ctx, n)
	default:
		err = errNobodyToAsk
	}
	// A replica in its first sync is up and in reach, but can confirm nothing.
	return max(up-c.syncing, known), err
}

// vote is one witness's view of a primary.
type vote struct {
	voter string // its own id, so that two addresses cannot vote twice
	of    int    // how many voters it knows of
	up    int    // replicas that it does not take for down
	err   error  // why it cannot vouch for the primary

	replacing bool // it is failing the primary over, or has
}

// poll runs the voters at once and returns the highest count among the first
// majority. size is the least number of voters that the group is known to have.
func (t *Topology) poll(ctx context.Context, size int, voters []func(context.Context) vote) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	votes := make(chan vote, len(voters))
	for _, voter := range voters {
		t.polls.Go(func() { votes <- voter(ctx) })
	}

	agreed, up := map[string]bool{}, 0
	dissent := errors.New("too few are known")
	for range voters {
		select {
		case v := <-votes:
			if size = max(size, v.of); v.err != nil {
				dissent = v.err
				continue
			}
			agreed[v.voter], up = true, max(up, v.up)
			if len(agreed) > size/2 {
				return up, nil
			}
		case <-ctx.Done():
			dissent = errors.New("too few answered in time")
		}
	}
	return 0, fmt.Errorf("%d of %d witnesses vouch for the primary: %w", len(agreed), size, dissent)
}
