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
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var answers []Answer[T]
	done := make(chan error, 1)
	if err := c.Go(func(context.Context) {
		nodes, err := c.topology.Load(ctx)
		answers = make([]Answer[T], len(nodes))
		var asking sync.WaitGroup
		for i, node := range nodes {
			asking.Go(func() {
				answers[i].Addr = node.Addr()
				answers[i].Value, answers[i].Err = ask(ctx, node)
			})
		}
		asking.Wait()
		done <- err
	}); err != nil {
		return nil, err
	}
	select {
	case err := <-done:
		slices.SortFunc(answers, func(a, b Answer[T]) int { return strings.Compare(a.Addr, b.Addr) })
		return answers, err
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-c.ctx.Done():
		return nil, errs.ErrClosed
	}
}
