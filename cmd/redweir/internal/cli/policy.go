package cli

import (
	"strings"
	"time"
	_ "time/tzdata" // a quota's zone must be known on a bare container too

	"github.com/redweir/redweir/internal/errs"
	"github.com/redweir/redweir/limit"
)

const policyHelp = `Redis keeps a key's usage but not its policy, so give the one that the
application uses. Repeat --policy for each part of limit.All, and put NAME=
before one that is Named.

  token-bucket:N/PERIOD[:BURST]     sliding-window:N/PERIOD
  leaky-bucket:N/PERIOD             approx-sliding-window:N/PERIOD
  fixed-window:N/PERIOD             quota:N/hour|day|month[:ZONE]`

// parsePolicy reads [NAME=]ALGORITHM:N/PERIOD[:EXTRA].
func parsePolicy(spec string) (limit.Policy, error) {
	if i := strings.LastIndexByte(spec, '='); i >= 0 {
		p, err := parsePolicy(spec[i+1:])
		return p.Named(spec[:i]), err
	}
	algorithm, rest, _ := strings.Cut(spec, ":")
	rate, extra, hasExtra := strings.Cut(rest, ":")
	units, period, ok := strings.Cut(rate, "/")
	if !ok {
		return limit.Policy{}, errs.Invalid("a policy looks like token-bucket:100/1s")
	}
	n, err := parseInt("the rate", units)
	if err != nil {
		return limit.Policy{}, err
	}
	if algorithm == "quota" {
		return parseQuota(n, period, extra)
	}
	per, err := time.ParseDuration(period)
	if err != nil {
		return limit.Policy{}, errs.Invalid("the period %.40q is not a duration such as 1s, 15m or 24h", period)
	}
	if algorithm == "token-bucket" {
		burst := n
		if hasExtra {
			burst, err = parseInt("the burst", extra)
		}
		return limit.TokenBucket(n, per, burst), err
	}
	policy := map[string]func(int64, time.Duration) limit.Policy{
		"leaky-bucket": limit.LeakyBucket, "fixed-window": limit.FixedWindow,
		"sliding-window": limit.SlidingWindow, "approx-sliding-window": limit.ApproxSlidingWindow,
	}[algorithm]
	switch {
	case policy == nil:
		return limit.Policy{}, errs.Invalid("there is no algorithm %.40q; --help lists them", algorithm)
	case hasExtra:
		return limit.Policy{}, errs.Invalid("%s takes nothing after its period", algorithm)
	}
	return policy(n, per), nil
}

func parseQuota(n int64, period, zoneName string) (limit.Policy, error) {
	zone, err := time.LoadLocation(zoneName) // UTC if it is empty
	if err != nil {
		return limit.Policy{}, errs.Invalid("%v", err)
	}
	for _, unit := range []limit.Unit{limit.Hour, limit.Day, limit.Month} {
		if unit.String() == period {
			return limit.Quota(n, unit, zone), nil
		}
	}
	return limit.Policy{}, errs.Invalid("a quota's period is hour, day or month")
}
