// Package observe is where the engine and the primitives report what they do.
// Package redweirotel listens. With no listener a report costs a nil check.
package observe

import (
	"context"
	"time"
)

// Listener receives one client's reports, from any goroutine. It must not block.
type Listener interface {
	// Begin reports the start of a user's call, such as "stock.buy", on the
	// primitive with this name. The function that it returns reports the end.
	Begin(ctx context.Context, operation, name string) func(outcome string, err error)
	// Script reports one attempt at a script call that served calls callers.
	Script(script string, calls int, took time.Duration, err error)
	// ScriptLoaded reports that a script was sent to a node that lacked it.
	ScriptLoaded(script string)
	// ReplicaWait reports a pipeline that waited for replicas, and why they did
	// not confirm it.
	ReplicaWait(took time.Duration, err error)
	// RenewalFailed reports a renewal that got no confirmed answer.
	RenewalFailed(kind, name string)
	// LeaseEnded reports how long a lease was held, and whether it was lost.
	LeaseEnded(kind, name string, held time.Duration, lost bool)
}

// Span is a user's call that is under way. The zero value reports nothing.
type Span struct{ end func(string, error) }

// Begin starts a span, if l is not nil.
func Begin(ctx context.Context, l Listener, operation, name string) Span {
	if l == nil {
		return Span{}
	}
	return Span{l.Begin(ctx, operation, name)}
}

// End reports the call's result. outcome is a word from a fixed set, such as
// "sold_out", or "" if err says it all. With an outcome, err is an answer and
// not a failure.
func (s Span) End(outcome string, err error) {
	if s.end != nil {
		s.end(outcome, err)
	}
}
