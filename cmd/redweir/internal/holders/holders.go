// Package holders reports who holds which lock, as text and as JSON.
package holders

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/redweir/redweir"
	"github.com/redweir/redweir/cmd/redweir/internal/display"
	"github.com/redweir/redweir/lock"
)

// Lock is a lock at one moment.
type Lock struct {
	Name    string    `json:"name"`
	Kind    lock.Kind `json:"kind"`
	Shared  bool      `json:"shared"`
	Held    int       `json:"held"`
	Waiters int       `json:"waiters"`
	Holders []Holder  `json:"holders"`
}

// Holder is one hold on a lock.
type Holder struct {
	Host    string    `json:"host,omitzero"`
	PID     int       `json:"pid,omitzero"`
	Label   string    `json:"label,omitzero"`
	Since   time.Time `json:"since,omitzero"`
	Token   int64     `json:"token,omitzero"`
	TTL     int64     `json:"ttl_ms"`
	Reader  bool      `json:"reader,omitzero"`
	Permits int64     `json:"permits,omitzero"`
	Broken  bool      `json:"broken,omitzero"`
	Ticket  bool      `json:"ticket,omitzero"`
	Foreign bool      `json:"foreign,omitzero"`
}

// Describe returns the report on info.
func Describe(info lock.Info) Lock {
	l := Lock{info.Name, cmp.Or(info.Kind, lock.KindMutex), info.Shared, info.Held, info.Waiters, []Holder{}}
	for _, h := range info.Holders {
		l.Holders = append(l.Holders, Holder{
			Host: h.Host, PID: h.PID, Label: h.Label, Since: h.Since.UTC(), Token: h.Token, TTL: h.TTL.Milliseconds(),
			Reader: h.Reader, Permits: h.Permits, Broken: h.Broken, Ticket: h.Ticket, Foreign: h.Foreign,
		})
	}
	return l
}

// maxFailures bounds the errors that List repeats.
const maxFailures = 5

// List returns the locks whose names begin with start, in order of name. With
// an error, it still returns those that it could read.
func List(ctx context.Context, c *redweir.Client, start string) ([]Lock, error) {
	locks, failures := []Lock{}, []error(nil)
	for info, err := range lock.List(ctx, c, start) {
		if err == nil {
			locks = append(locks, Describe(info))
		} else if len(failures) < maxFailures {
			failures = append(failures, err)
		}
	}
	slices.SortFunc(locks, func(a, b Lock) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.kind(), b.kind())) })
	return locks, errors.Join(failures...)
}

// Table returns a row for each lock.
func Table(locks []Lock) *display.Table {
	table := display.NewTable("LOCK", "KIND", "HOLDER", "HELD", "TTL", "WAITING")
	for _, l := range locks {
		who, held, ttl := "-", "-", "-"
		if len(l.Holders) > 0 {
			who, held, ttl = l.Holders[0].who(), l.Holders[0].held(), l.Holders[0].ttl()
		}
		if l.Held > 1 {
			who, held = display.Count(l.Held, "holder"), "-"
		}
		waiting := display.Number(l.Waiters)
		if l.Waiters > 0 {
			waiting = display.Warning(waiting)
		}
		table.Add(display.Name(l.Name), l.kind(), who, held, ttl, waiting)
	}
	return table
}

// String returns all that is known of the lock, with a row for each holder.
func (l Lock) String() string {
	state := "is free"
	if l.Held > 0 {
		state = "has " + display.Count(l.Held, "holder")
	}
	text := fmt.Sprintf("The %s %s %s, with %s.\n", l.kind(), display.Strong(display.Name(l.Name)), state, display.Count(l.Waiters, "waiter"))
	if len(l.Holders) == 0 {
		return text
	}
	table := display.NewTable("HOLDER", "HOLDS", "HELD", "TTL")
	for _, h := range l.Holders {
		table.Add(h.who(), h.stake(), h.held(), h.ttl())
	}
	return text + "\n" + table.String()
}

func (l Lock) kind() string {
	if l.Shared {
		return "shared " + string(l.Kind)
	}
	return string(l.Kind)
}

func (h Holder) who() string {
	if h.Foreign {
		return "another library"
	}
	who := display.Name(h.Host) + ":" + strconv.Itoa(h.PID)
	if h.Label != "" {
		who += " " + display.Name(h.Label)
	}
	if h.Ticket {
		who = "ticket from " + who
	}
	if h.Broken {
		who = display.Bad("broken") + " " + who
	}
	return who
}

func (h Holder) stake() string {
	switch {
	case h.Reader:
		return "a read lock"
	case h.Permits > 0:
		return display.Count(h.Permits, "permit")
	case h.Token > 0:
		return "token " + strconv.FormatInt(h.Token, 10)
	}
	return "-"
}

// held sets the server's clock against this machine's, which is good enough for a glance.
func (h Holder) held() string {
	if h.Since.IsZero() {
		return "-"
	}
	return display.Duration(max(time.Since(h.Since), 0))
}

func (h Holder) ttl() string { return display.Duration(time.Duration(h.TTL) * time.Millisecond) }
