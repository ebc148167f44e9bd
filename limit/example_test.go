package limit_test

import (
	"context"
	"fmt"
	"time"

	"github.com/redweir/redweir"
	"github.com/redweir/redweir/limit"
	"github.com/redweir/redweir/redweirtest"
)

// connect stands in for redweir.Open.
func connect() (c *redweir.Client, done func()) {
	c, err := redweirtest.Open()
	if err != nil {
		panic(err)
	}
	return c, func() { c.Close() }
}

// try prints what becomes of a call of each cost.
func try(l *limit.Limiter, costs ...int64) {
	for _, cost := range costs {
		switch d, err := l.AllowN(context.Background(), "ann", cost); {
		case err != nil:
			panic(err)
		case d.Allowed:
			fmt.Printf("%d allowed, %d left\n", cost, d.Remaining)
		case d.TooLarge:
			fmt.Printf("%d can never fit %s\n", cost, d.Limit)
		default:
			fmt.Printf("%d refused by %s\n", cost, d.Limit)
		}
	}
}

func Example() {
	c, done := connect()
	defer done()
	ctx, userID := context.Background(), "ann"

	l := limit.New(c, "api", limit.TokenBucket(100, time.Second, 20))
	d, err := l.Allow(ctx, userID)
	switch {
	case err != nil:
		panic(err)
	case d.Allowed:
		fmt.Println(d.Remaining, "left")
	default:
		fmt.Println("try again in", d.RetryAfter)
	}
	// Output: 19 left
}

func ExampleTokenBucket() {
	c, done := connect()
	defer done()
	try(limit.New(c, "uploads", limit.TokenBucket(10, time.Hour, 5)), 4, 2, 1, 6)
	// Output:
	// 4 allowed, 1 left
	// 2 refused by uploads
	// 1 allowed, 0 left
	// 6 can never fit uploads
}

func ExampleLeakyBucket() {
	c, done := connect()
	defer done()
	try(limit.New(c, "crawl", limit.LeakyBucket(60, time.Hour)), 1, 1) // one a minute
	// Output:
	// 1 allowed, 0 left
	// 1 refused by crawl
}

func ExampleFixedWindow() {
	c, done := connect()
	defer done()
	try(limit.New(c, "logins", limit.FixedWindow(2, 15*time.Minute)), 1, 1, 1)
	// Output:
	// 1 allowed, 1 left
	// 1 allowed, 0 left
	// 1 refused by logins
}

func ExampleSlidingWindow() {
	c, done := connect()
	defer done()
	try(limit.New(c, "withdrawals", limit.SlidingWindow(500, 24*time.Hour)), 300, 300, 200)
	// Output:
	// 300 allowed, 200 left
	// 300 refused by withdrawals
	// 200 allowed, 0 left
}

func ExampleApproxSlidingWindow() {
	c, done := connect()
	defer done()
	try(limit.New(c, "events", limit.ApproxSlidingWindow(1_000_000, time.Hour)), 999_999, 2)
	// Output:
	// 999999 allowed, 1 left
	// 2 refused by events
}

func ExampleQuota() {
	c, done := connect()
	defer done()
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		panic(err)
	}
	try(limit.New(c, "plan", limit.Quota(10_000, limit.Month, berlin)), 250)
	// Output: 250 allowed, 9750 left
}

func ExampleAll() {
	c, done := connect()
	defer done()
	l := limit.New(c, "api", limit.All(
		limit.TokenBucket(10, time.Minute, 10).Named("burst"),
		limit.FixedWindow(1000, 24*time.Hour).Named("daily"),
	))
	try(l, 8, 8)
	// Output:
	// 8 allowed, 2 left
	// 8 refused by burst
}

func ExampleLimiter_And() {
	c, done := connect()
	defer done()
	ctx, tenantID, userID := context.Background(), "acme", "ann"

	group := limit.WithGroup(tenantID)
	users := limit.New(c, "user", limit.FixedWindow(100, time.Minute), group)
	tenants := limit.New(c, "tenant", limit.FixedWindow(50, time.Minute), group)
	d, err := users.And(tenants, tenantID).Allow(ctx, userID)
	fmt.Println(d.Limit, d.Remaining, err)
	// Output: tenant 49 <nil>
}

func ExampleLimiter_Wait() {
	c, done := connect()
	defer done()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	partner := limit.New(c, "partner", limit.LeakyBucket(50, time.Second))
	for page := range 3 {
		if err := partner.Wait(ctx, "search"); err != nil {
			panic(err)
		}
		fmt.Println("fetching page", page)
	}
	// Output:
	// fetching page 0
	// fetching page 1
	// fetching page 2
}

func ExampleLimiter_Settle() {
	c, done := connect()
	defer done()
	ctx, generate := context.Background(), func() int64 { return 1200 }

	words := limit.New(c, "words", limit.SlidingWindow(100_000, time.Hour))
	d, err := words.Acquire(ctx, "ann", 4000) // an estimate
	if err != nil {
		panic(err)
	}
	err = words.Settle(ctx, d, generate())

	fmt.Println(err)
	try(words, 1)
	// Output:
	// <nil>
	// 1 allowed, 98799 left
}

func ExampleShareWhenDown() {
	c, done := connect()
	defer done()
	l := limit.New(c, "api", limit.FixedWindow(100, time.Minute), limit.ShareWhenDown(4))

	redweirtest.Cut(c)
	defer redweirtest.Heal(c)
	d, err := l.Allow(context.Background(), "ann")
	fmt.Println(d.Allowed, d.Degraded, d.Remaining, err)
	// Output: true true 24 <nil>
}
