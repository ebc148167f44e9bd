package grpclimit

import (
	"context"

	"github.com/redweir/redweir/internal/errs"
)

// Option configures [New].
type Option struct {
	apply func(*Interceptor)
	err   error
}

// WithCost sets what each call costs. Less than 1 counts as 1. The method is the
// full one, such as "/shop.Orders/Create".
func WithCost(cost func(ctx context.Context, method string) int64) Option {
	if cost == nil {
		return Option{err: errs.Invalid("the cost function is missing")}
	}
	return Option{apply: func(i *Interceptor) { i.cost = cost }}
}

// WithSkip exempts the calls for which skip is true, such as health checks.
func WithSkip(skip func(ctx context.Context, method string) bool) Option {
	if skip == nil {
		return Option{err: errs.Invalid("the skip function is missing")}
	}
	return Option{apply: func(i *Interceptor) { i.skip = skip }}
}

// PerMessage charges a stream for each message from the client after the first,
// as well as for opening. A refusal is then the error from RecvMsg.
func PerMessage() Option {
	return Option{apply: func(i *Interceptor) { i.perMessage = true }}
}
