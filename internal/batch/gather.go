package batch

import "runtime"

const (
	// flightWorth is the server time, in microseconds, beside which a flight's own cost is small.
	flightWorth = 150
	// maxIdleYields ends a gathering in which no call arrives. It is some microseconds.
	maxIdleYields = 32
)

// worthAFlight returns how many calls like these take flightWorth.
func worthAFlight(parts []*part) int64 {
	calls, cost := 0, 1
	for _, pt := range parts {
		calls, cost = calls+len(pt.calls), cost+pt.cost
	}
	return int64(flightWorth * calls / cost)
}

// gather lets the callers that a flight has just answered run, so that their next
// calls leave together. It stops as soon as enough wait or no more are coming.
func (l *lane) gather(enough int64) {
	for idle, last := 0, int64(0); idle < maxIdleYields && enough > 1; idle++ {
		waiting := l.waiting.Load()
		if waiting >= enough {
			return
		}
		if waiting > last {
			idle, last = 0, waiting
		}
		runtime.Gosched()
	}
}
