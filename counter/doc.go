// Package counter keeps whole numbers that many processes change.
//
// Most people want [Counter.Add], often with a bound:
//
//	n, err := counter.New(c, "seats", counter.WithMax(500)).Add(ctx, 1)
//
// A counter is exact over all of int64, and reads as 0 until it is first
// written. Each change takes effect once, even if its reply is lost. A change
// that would pass a bound is refused whole.
//
// A [Hash] keeps many counters under one name, and a [Window] counts up to a
// limit and then starts afresh after a time.
//
// Handles are safe for concurrent use, and may be made per request.
package counter

import "errors"

// Refusals. Each leaves the counter as it was.
var (
	// ErrAboveMax means that an add would pass the maximum, a window's limit or
	// the top of int64.
	ErrAboveMax = errors.New("above the maximum")
	// ErrBelowMin means that an add would pass the minimum, or the bottom of int64.
	ErrBelowMin = errors.New("below the minimum")
	// ErrNotFound means that a counter with [MustExist] has not been set.
	ErrNotFound = errors.New("no such counter")
	// ErrKeyReused means that [Counter.AddOnce] has had this key with another amount.
	ErrKeyReused = errors.New("the idempotency key was used for another amount")
)

// outcome names a refusal for telemetry.
func outcome(err error) string {
	switch {
	case errors.Is(err, ErrAboveMax):
		return "above_max"
	case errors.Is(err, ErrBelowMin):
		return "below_min"
	case errors.Is(err, ErrNotFound):
		return "not_found"
	}
	return ""
}
