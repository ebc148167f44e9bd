package ids

import (
	"math"

	"github.com/redweir/redweir/internal/errs"
)

// These keep a block's width far inside int64.
const (
	maxStep  = 1_000_000_000
	maxBlock = 1_000_000
)

// Option configures a [Sequence]. Options are not stored on the server, so give
// the same ones wherever the name is used.
type Option struct{ apply func(settings) settings }

type settings struct {
	start, step, max int64
	blockSize        int64
	fixed            bool // blockSize was given
	cycle, shared    bool
}

func configure(opts []Option) (settings, error) {
	s := settings{start: 1, step: 1, max: math.MaxInt64}
	for _, opt := range opts {
		if opt.apply != nil {
			s = opt.apply(s)
		}
	}
	switch {
	case s.step < 1 || s.step > maxStep:
		return s, errs.Invalid("step %d is not between 1 and %d", s.step, maxStep)
	case s.max < s.start:
		return s, errs.Invalid("maximum %d is below the start, %d", s.max, s.start)
	case s.fixed && (s.blockSize < 1 || s.blockSize > maxBlock):
		return s, errs.Invalid("block size %d is not between 1 and %d", s.blockSize, maxBlock)
	case s.cycle && s.shared:
		return s, errs.Invalid("a shared sequence cannot cycle: it would repeat other programs' IDs")
	}
	return s, nil
}

// WithStart makes first the lowest ID, instead of 1. A sequence that is already
// past it carries on.
func WithStart(first int64) Option {
	return Option{func(s settings) settings { s.start = first; return s }}
}

// WithStep makes every ID the start plus a multiple of step, which is from 1 to
// 1,000,000,000.
func WithStep(step int64) Option {
	return Option{func(s settings) settings { s.step = step; return s }}
}

// WithMax allows no ID above last. After it, Next gives [ErrExhausted].
func WithMax(last int64) Option {
	return Option{func(s settings) settings { s.max = last; return s }}
}

// Cycle goes back to the start after the maximum, so IDs repeat.
func Cycle() Option {
	return Option{func(s settings) settings { s.cycle = true; return s }}
}

// WithBlockSize reserves n IDs at a time, from 1 to 1,000,000, instead of
// adapting to demand.
//
// With 1, nothing is reserved ahead. Every Next then waits for the server, and
// gives a higher ID than any Next, in any process, that returned before it began.
func WithBlockSize(n int64) Option {
	return Option{func(s settings) settings { s.blockSize, s.fixed = n, true; return s }}
}

// Shared keeps the sequence under its bare name, as Redisson's RIdGenerator
// does, so that the two never issue the same ID.
func Shared() Option {
	return Option{func(s settings) settings { s.shared = true; return s }}
}
