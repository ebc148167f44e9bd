package counter

import "errors"

// Refusals. Each leaves the counter as it was.
var (
	// ErrAboveMax means that an add would pass the maximum, a window's limit or
	// the top of int64.
	ErrAboveMax = errors.New("above the maximum")
	// ErrBelowMin means that an add would pass the minimum, or the bottom of int64.
	ErrBelowMin = errors.New("below the minimum")
	// ErrNoCounter means that a counter with [MustExist] has not been set.
	ErrNoCounter = errors.New("no such counter")
	// ErrConflict means that [Counter.AddOnce] has had this key with another amount.
	ErrConflict = errors.New("the idempotency key was used for another amount")
)

// outcome names a refusal for telemetry.
func outcome(err error) string {
	switch {
	case errors.Is(err, ErrAboveMax):
		return "above_max"
	case errors.Is(err, ErrBelowMin):
		return "below_min"
	case errors.Is(err, ErrNoCounter):
		return "no_counter"
	case errors.Is(err, ErrConflict):
		return "conflict"
	}
	return ""
}
