// Package demo runs a flash sale on several independent clients, cuts a lock's
// holder off in the middle of it, and checks what came of both.
package demo

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// The size of the demo.
const (
	buyers   = 5000
	units    = 100
	perBuyer = 2 // the most units that one buyer may have
	tries    = 3 // the most orders that the limiter lets one buyer place
	shops    = 4 // clients that serve buyers
	workers  = 3 // clients that take turns under the lock
)

// patience bounds a run on a server that has stopped answering.
const patience = time.Minute

// Progress is what a run has done so far. It may be read while Run runs.
type Progress struct {
	served, sold, turns atomic.Int64

	mu     sync.Mutex
	start  time.Time
	events []event
}

type event struct {
	at   time.Duration
	text string
}

// note records an event. The first starts the clock.
func (p *Progress) note(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.start.IsZero() {
		p.start = time.Now()
	}
	p.events = append(p.events, event{time.Since(p.start), fmt.Sprintf(format, args...)})
}

// news returns the events since it was last called.
func (p *Progress) news() []event {
	p.mu.Lock()
	defer p.mu.Unlock()
	events := p.events
	p.events = nil
	return events
}

// Run runs the demo and closes venue, whatever happens. An error means that
// there is no verdict; a broken promise is a failed check in the report.
func Run(ctx context.Context, venue Venue, progress *Progress) (Report, error) {
	seen, err := gather(ctx, venue, progress, buyers)
	if err = errors.Join(err, venue.close()); err != nil {
		return Report{}, err
	}
	return judge(seen), nil
}

// evidence is all that the checks go by.
type evidence struct {
	saleEvidence
	ledgerEvidence
}

func gather(ctx context.Context, venue Venue, progress *Progress, buyers int) (seen evidence, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	shop, err := openSale(ctx, venue, progress)
	if err != nil {
		return seen, err
	}
	office, err := openOffice(venue, progress)
	if err != nil {
		return seen, err
	}

	progress.note("The sale opens.")
	both, running := errgroup.WithContext(ctx)
	saleOver := make(chan struct{})
	both.Go(func() error { defer close(saleOver); return shop.run(running, buyers) })
	both.Go(func() error { return office.run(running, saleOver) })
	if err := both.Wait(); err != nil {
		return seen, err
	}
	err = shop.takeStock(ctx)
	return evidence{shop.seen, office.seen}, err
}
