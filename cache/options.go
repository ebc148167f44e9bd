package cache

import (
	"encoding/json"
	"time"

	"github.com/redweir/redweir/internal/errs"
)

const maxDuration = 3650 * 24 * time.Hour

// Option configures a [Cache].
type Option struct{ apply func(settings) settings }

type settings struct {
	ttl, maxLoad time.Duration
	jitter       float64
	marshal      func(any) ([]byte, error)
	unmarshal    func([]byte, any) error
}

func configure(ttl time.Duration, opts []Option) (settings, error) {
	s := settings{ttl: ttl, maxLoad: time.Minute, jitter: 0.1, marshal: json.Marshal, unmarshal: json.Unmarshal}
	for _, opt := range opts {
		if opt.apply != nil {
			s = opt.apply(s)
		}
	}
	switch {
	case s.ttl < time.Millisecond || s.ttl > maxDuration:
		return s, errs.Invalid("TTL %v is not between 1ms and 3650 days", s.ttl)
	case s.maxLoad < time.Second || s.maxLoad > maxDuration:
		return s, errs.Invalid("longest load %v is not between 1s and 3650 days", s.maxLoad)
	case !(s.jitter >= 0 && s.jitter < 1): // also refuses NaN
		return s, errs.Invalid("jitter %v is not at least 0 and below 1", s.jitter)
	case s.marshal == nil || s.unmarshal == nil:
		return s, errs.Invalid("the codec has a nil function")
	}
	return s, nil
}

// WithJitter shortens each entry's TTL by a random amount up to this fraction of
// it, instead of 0.1, so that entries stored together do not expire together.
func WithJitter(fraction float64) Option {
	return Option{func(s settings) settings { s.jitter = fraction; return s }}
}

// WithMaxLoad lets a loader keep others waiting for d, instead of a minute. Then
// one of them takes over. The slow loader runs on, and its value goes to its own
// caller only.
func WithMaxLoad(d time.Duration) Option {
	return Option{func(s settings) settings { s.maxLoad = d; return s }}
}

// WithCodec stores values in another encoding than JSON. The functions are
// called as [json.Marshal] and [json.Unmarshal] are.
func WithCodec(marshal func(any) ([]byte, error), unmarshal func([]byte, any) error) Option {
	return Option{func(s settings) settings { s.marshal, s.unmarshal = marshal, unmarshal; return s }}
}
