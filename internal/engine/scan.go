package engine

import (
	"context"
	"iter"

	"github.com/redweir/redweir/internal/errs"
	"github.com/redweir/redweir/internal/topology"
)

// scanCount is how many keys one SCAN looks at.
const scanCount = 1000

// Scan yields the keys that match pattern on every primary, a page at a time.
// A key may come twice. It ends after the first error.
func (c *Client) Scan(ctx context.Context, pattern string) iter.Seq2[[]string, error] {
	return func(yield func([]string, error) bool) {
		nodes, err := Await(ctx, c, c.topology.Load)
		for i := 0; i < len(nodes) && err == nil; i++ {
			var last scanPage
			for more := true; more && err == nil; more = last.cursor != 0 {
				last, err = c.scanNode(ctx, nodes[i], last.cursor, pattern)
				if len(last.keys) > 0 && !yield(last.keys, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

type scanPage struct {
	keys   []string
	cursor uint64
}

func (c *Client) scanNode(ctx context.Context, node *topology.Node, cursor uint64, pattern string) (scanPage, error) {
	return Await(ctx, c, func(ctx context.Context) (page scanPage, err error) {
		page.keys, page.cursor, err = node.Client.Scan(ctx, cursor, pattern, scanCount).Result()
		return page, err
	})
}

// Await runs a read that uses go-redis directly, and returns when ctx ends even
// though go-redis would not.
func Await[T any](ctx context.Context, c *Client, read func(context.Context) (T, error)) (T, error) {
	var (
		value, zero T
		err         error
	)
	if ctx.Err() != nil {
		return zero, ctx.Err()
	}
	done := make(chan struct{})
	if err := c.Go(func(ctx context.Context) { value, err = read(ctx); close(done) }); err != nil {
		return zero, err
	}
	select {
	case <-done:
		return value, err
	case <-ctx.Done():
		return zero, ctx.Err()
	case <-c.ctx.Done():
		return zero, errs.ErrClosed
	}
}
