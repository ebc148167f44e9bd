package topology

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// witness is a group of servers whose majority decides who the primary is.
type witness interface {
	// replicasUp returns how many replicas of n are up, according to a majority
	// that also takes n for the primary. It may skip the vote if the answer
	// cannot exceed known.
	replicasUp(ctx context.Context, n *Node, known int) (int, error)
}

var errNobodyToAsk = errors.New("there are no Sentinels or Cluster peers to ask")

// pollTimeout bounds one vote.
const pollTimeout = 2 * time.Second

// replicasUp returns how many replicas n should be waiting for, and at least
// known. c is its own account of them.
func (n *Node) replicasUp(ctx context.Context, c census, known int) (int, error) {
	w := n.topology.witness
	if n.InCluster() {
		w = peers{n.topology}
	}
	if w == nil {
		return 0, errNobodyToAsk
	}
	up, err := w.replicasUp(ctx, n, known)
	// A replica in its first sync is up and in reach, but can confirm nothing.
	return max(up-c.syncing, known), err
}

// vote is one witness's view of a primary.
type vote struct {
	voter string // its own id, so that two addresses cannot vote twice
	of    int    // how many voters it knows of
	up    int    // replicas that it does not take for down
	err   error  // why it cannot vouch for the primary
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

var errDeposed = errors.New("a witness does not take it for a healthy primary")
