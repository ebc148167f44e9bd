package ids

import "errors"

// Refusals. Match them with [errors.Is].
var (
	// ErrExhausted means that there are no more IDs: a [Sequence] has reached its
	// maximum, or a [Snowflake] the end of its 69 years.
	ErrExhausted = errors.New("no IDs are left")
	// ErrNoWorker means that all 1,024 worker numbers of a [Snowflake] are in use.
	ErrNoWorker = errors.New("every worker number is in use")
)
