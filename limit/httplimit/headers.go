package httplimit

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/redweir/redweir/limit"
)

// writeHeaders is the one place that knows the format of
// draft-ietf-httpapi-ratelimit-headers-10.
func writeHeaders(h http.Header, d limit.Decision) {
	for _, s := range d.Limits() {
		// The window is whole seconds, so the quota is scaled to match.
		window, quota := seconds(s.Per), s.N
		if s.Per%time.Second != 0 {
			quota = int64(float64(s.N) * float64(window*int64(time.Second)) / float64(s.Per))
		}
		until := s.ResetAfter
		if s.RetryAfter > 0 {
			until = s.RetryAfter
		}
		name := quote(s.Name)
		appendItem(h, "RateLimit-Policy", fmt.Sprintf("%s;q=%d;w=%d", name, quota, window))
		appendItem(h, "RateLimit", fmt.Sprintf("%s;r=%d;t=%d", name, s.Remaining, seconds(until)))
	}
	if d.RetryAfter > 0 {
		h.Set("Retry-After", strconv.FormatInt(seconds(d.RetryAfter), 10))
	}
}

func appendItem(h http.Header, name, item string) {
	if before := h.Get(name); before != "" {
		item = before + ", " + item
	}
	h.Set(name, item)
}

// seconds rounds up, so that a client never comes back too early.
func seconds(d time.Duration) int64 {
	if d <= 0 {
		return 0
	}
	return int64((d-1)/time.Second) + 1
}

// quote makes a structured-field string. Those hold only printable ASCII, so
// other bytes are percent-encoded.
func quote(name string) string {
	var text strings.Builder
	for _, c := range []byte(name) {
		if c < ' ' || c > '~' || c == '%' {
			fmt.Fprintf(&text, "%%%02X", c)
		} else {
			text.WriteByte(c)
		}
	}
	return strconv.Quote(text.String())
}
