package engine

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/redweir/redweir/internal/errs"
	"github.com/redweir/redweir/internal/topology"
)

// Answer is what one primary said.
type Answer[T any] struct {
	Addr  string
	Value T
	Err   error
}

// AskPrimaries runs ask on every primary at once, and returns the answers in
// order of address. It returns when ctx ends, even if ask does not.
func AskPrimaries[T any](ctx context.Context, c *Client, ask func(context.Context, *topology.Node) (T, error)) ([]Answer[T], error) {
	return await(ctx, c, func(context.Context) ([]Answer[T], error) {
		nodes, err := c.topology.Load(ctx)
		answers := make([]Answer[T], len(nodes))
		var asking sync.WaitGroup
		for i, node := range nodes {
			asking.Go(func() {
				answers[i].Addr = node.Addr()
				answers[i].Value, answers[i].Err = ask(ctx, node)
			})
		}
		asking.Wait()
		slices.SortFunc(answers, func(a, b Answer[T]) int { return strings.Compare(a.Addr, b.Addr) })
		return answers, err
	})
}

// await runs a read that uses go-redis directly, and returns when ctx ends even
// though go-redis would not.
func await[T any](ctx context.Context, c *Client, read func(context.Context) (T, error)) (T, error) {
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
