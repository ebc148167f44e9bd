package httplimit

import (
	"net/http"
	"strings"

	"github.com/redweir/redweir/limit"
	"github.com/redweir/redweir/limit/internal/caller"
)

// Transport is an [http.RoundTripper] that paces requests across processes: each
// waits its turn, as in [limit.Limiter.WaitN]. One that could not go before its
// deadline fails at once with [limit.ErrDeadline].
type Transport struct {
	Limiter *limit.Limiter
	// Key returns a request's key. If it is nil or returns "", the key is the
	// URL's host name.
	Key func(*http.Request) string
	// Cost returns a request's cost. If it is nil or returns less, the cost is 1.
	Cost func(*http.Request) int64
	// Base sends the requests. Nil means [http.DefaultTransport].
	Base http.RoundTripper
}

// RoundTrip waits for the request's turn and sends it.
func (t *Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := t.wait(r); err != nil {
		if r.Body != nil {
			_ = r.Body.Close() // a RoundTripper must, even when it fails
		}
		return nil, err
	}
	if t.Base == nil {
		return http.DefaultTransport.RoundTrip(r)
	}
	return t.Base.RoundTrip(r)
}

func (t *Transport) wait(r *http.Request) error {
	if err := t.Limiter.Validate(); err != nil {
		return err
	}
	key, cost := "", int64(1)
	if t.Key != nil {
		key = t.Key(r)
	}
	if key == "" {
		key = strings.ToLower(r.URL.Hostname())
	}
	if t.Cost != nil {
		cost = caller.Cost(t.Cost(r))
	}
	return t.Limiter.WaitN(r.Context(), key, cost)
}
