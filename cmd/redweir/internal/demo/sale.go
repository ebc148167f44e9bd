package demo

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redweir/redweir/ids"
	"github.com/redweir/redweir/limit"
	"github.com/redweir/redweir/stock"
)

const (
	item = "phone"
	// crowd is how many buyers are being served at once.
	crowd = 500
	// Every so many buyers, one sends each order twice, and one places more
	// orders than the limiter and the cap allow.
	impatientEvery, greedyEvery = 5, 25
)

// attempt is a buyer's own record of one try to order.
type attempt struct {
	buyer    string
	admitted bool   // by the limiter
	order    string // the ID that it drew
	sent     int    // times that the order was sent
	bought   int    // times that the answer was yes
}

type saleEvidence struct {
	attempts []attempt
	took     time.Duration

	// The final state.
	level    stock.Level
	orders   []stock.Record
	problems []string // from the audit
}

// till is one client's handles.
type till struct {
	limiter *limit.Limiter
	orders  *ids.Sequence
	sale    *stock.Sale
}

type flashSale struct {
	tills    [shops]till
	progress *Progress

	mu   sync.Mutex
	seen saleEvidence
}

func openSale(ctx context.Context, venue Venue, progress *Progress) (*flashSale, error) {
	s := &flashSale{progress: progress}
	for i := range s.tills {
		c, err := venue.client()
		if err != nil {
			return nil, err
		}
		s.tills[i] = till{
			limiter: limit.New(c, "orders", limit.TokenBucket(tries, time.Hour, tries)),
			orders:  ids.NewSequence(c, "order"),
			sale:    stock.New(c, "flash"),
		}
		if err := s.tills[i].sale.Create(ctx, stock.Config{Items: map[string]int64{item: units}, PerBuyer: perBuyer}); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *flashSale) run(ctx context.Context, buyers int) error {
	start := time.Now()
	serving, ctx := errgroup.WithContext(ctx)
	serving.SetLimit(crowd)
	for n := range buyers {
		serving.Go(func() error { return s.serve(ctx, n) })
	}
	if err := serving.Wait(); err != nil {
		return err
	}
	s.seen.took = time.Since(start)
	return nil
}

// serve places all of buyer n's orders at once, each at another till.
func (s *flashSale) serve(ctx context.Context, n int) error {
	defer s.progress.served.Add(1)
	orders, copies := 1, 1
	if n%greedyEvery == 0 {
		orders = tries + 2
	}
	if n%impatientEvery == 0 {
		copies = 2
	}
	var trying errgroup.Group
	for i := range orders {
		trying.Go(func() error {
			a, err := s.try(ctx, "buyer-"+strconv.Itoa(n), n+i, copies)
			s.record(a)
			return err
		})
	}
	return trying.Wait()
}

// try passes the limiter, draws an ID and sends copies of the order.
func (s *flashSale) try(ctx context.Context, buyer string, at, copies int) (attempt, error) {
	a, first := attempt{buyer: buyer}, s.tills[at%shops]
	decision, err := first.limiter.Allow(ctx, buyer)
	if a.admitted = decision.Allowed; !a.admitted {
		return a, err
	}
	id, err := first.orders.Next(ctx)
	if err != nil {
		return a, err
	}
	a.order, a.sent = strconv.FormatInt(id, 10), copies

	answers := make(chan error, copies)
	for i := range copies {
		go func() {
			_, err := s.tills[(at+i)%shops].sale.Buy(ctx, stock.Order{ID: a.order, Buyer: buyer, Items: map[string]int64{item: 1}})
			answers <- err
		}()
	}
	for range copies {
		switch answer := <-answers; {
		case answer == nil:
			a.bought++
		case !errors.Is(answer, stock.ErrSoldOut) && !errors.Is(answer, stock.ErrBuyerLimit) && !errors.Is(answer, stock.ErrConflict):
			err = answer
		}
	}
	return a, err
}

func (s *flashSale) record(a attempt) {
	if a.bought > 0 && s.progress.sold.Add(1) == units {
		s.progress.note("The last unit is sold.")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen.attempts = append(s.seen.attempts, a)
}

// takeStock reads the final state.
func (s *flashSale) takeStock(ctx context.Context) error {
	sale := s.tills[0].sale
	report, err := sale.Audit(ctx)
	if err != nil && !errors.Is(err, stock.ErrMismatch) {
		return err
	}
	s.seen.level, s.seen.problems = report.Levels[item], report.Problems
	for order, err := range sale.Orders(ctx) {
		if err != nil {
			return err
		}
		s.seen.orders = append(s.seen.orders, order)
	}
	return nil
}
