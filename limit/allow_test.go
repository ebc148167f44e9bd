package limit_test

import (
	"testing"

	"github.com/redweir/redweir/limit"
)

func TestAFreshKeyHasItsWholeLimit(t *testing.T) {
	eachPolicy(t, 10, func(t *testing.T, l *limit.Limiter) {
		remains(t, l, "a", 10)
		allow(t, l, "a", 1, true, 9)
		allow(t, l, "a", 9, true, 0)
		allow(t, l, "a", 1, false, 0)
		allow(t, l, "b", 1, true, 9)
	})
}
