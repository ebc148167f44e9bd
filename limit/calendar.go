package limit

import (
	"sync/atomic"
	"time"
)

// Unit is the calendar period of a [Quota].
type Unit int

// The calendar periods. An hour that the clocks repeat is two periods.
const (
	Hour Unit = iota + 1
	Day
	Month
)

// String returns "hour", "day" or "month".
func (u Unit) String() string {
	switch u {
	case Hour:
		return "hour"
	case Day:
		return "day"
	case Month:
		return "month"
	}
	return "unknown unit"
}

func (u Unit) usual() time.Duration {
	return [...]time.Duration{Hour: time.Hour, Day: 24 * time.Hour, Month: 30 * 24 * time.Hour}[u]
}

// calendar divides time into periods. Lua knows no time zones, so the period
// is worked out here and the script checks it against the server's clock.
type calendar struct {
	unit Unit
	zone *time.Location
	last atomic.Pointer[period]
}

type period struct{ start, end time.Time }

func (c *calendar) periodAt(t time.Time) period {
	if p := c.last.Load(); p != nil && !t.Before(p.start) && t.Before(p.end) {
		return *p
	}
	t = t.In(c.zone)
	p := period{c.start(t), c.end(t)}
	c.last.Store(&p)
	return p
}

// start and end step from one change of the clocks to the next. They cannot just
// ask time.Date for midnight, which some days lack and others have twice.
func (c *calendar) start(t time.Time) time.Time {
	for {
		start := c.unchanged(t).start
		change, _ := t.ZoneBounds()
		if change.Before(start) {
			return start
		}
		before := change.Add(-1)
		if !c.together(before, t) {
			return change
		}
		t = before
	}
}

func (c *calendar) end(t time.Time) time.Time {
	for {
		end := c.unchanged(t).end
		_, change := t.ZoneBounds()
		if change.After(end) || !change.After(t) {
			return end
		}
		if !c.together(t, change) {
			return change
		}
		t = change
	}
}

// unchanged returns the period of t as it would be if the clocks never changed.
func (c *calendar) unchanged(t time.Time) period {
	year, month, day := t.Date()
	fixed := time.FixedZone(t.Zone())
	switch c.unit {
	case Hour:
		start := time.Date(year, month, day, t.Hour(), 0, 0, 0, fixed)
		return period{start, start.Add(time.Hour)}
	case Day:
		start := time.Date(year, month, day, 0, 0, 0, 0, fixed)
		return period{start, start.AddDate(0, 0, 1)}
	default:
		start := time.Date(year, month, 1, 0, 0, 0, 0, fixed)
		return period{start, start.AddDate(0, 1, 0)}
	}
}

// together reports whether two times are in one period.
func (c *calendar) together(a, b time.Time) bool {
	layout := [...]string{Hour: "2006-01-02 15 -07:00", Day: "2006-01-02", Month: "2006-01"}[c.unit]
	return a.Format(layout) == b.Format(layout)
}
