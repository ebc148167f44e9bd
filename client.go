package redweir

import (
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/redweir/redweir/internal/engine"
)

// Client connects primitives to one Redis deployment. It is safe for concurrent
// use, and one is enough for a process.
type Client engine.Client

// New returns a client that borrows rdb: a go-redis Client, failover client or
// ClusterClient, with any options. It does no I/O.
func New(rdb redis.UniversalClient, opts ...Option) (*Client, error) {
	cfg, err := configure(opts)
	if err != nil {
		return nil, fmt.Errorf("redweir: new client: %w", err)
	}
	c, err := engine.New(rdb, cfg)
	if err != nil {
		return nil, fmt.Errorf("redweir: new client: %w", err)
	}
	return (*Client)(c), nil
}

// Close stops the client's goroutines, and makes waiting and later calls fail
// with [ErrClosed]. It never closes a borrowed go-redis client.
//
// Leases that are still held end with [ErrLost] and are no longer renewed. They
// are not released, since their holders may still be working: each key goes
// when its holder unlocks it, which works after Close too, or at its TTL.
func (c *Client) Close() error { return (*engine.Client)(c).Close() }
