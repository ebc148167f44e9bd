package redweir_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redweir/redweir"
	"github.com/redweir/redweir/limit"
	"github.com/redweir/redweir/lock"
	"github.com/redweir/redweir/redweirtest"
	"github.com/redweir/redweir/stock"
)

func ExampleOpen() {
	ctx := context.Background()

	c, err := redweir.Open(ctx, "redis://localhost:6379") // one server, Sentinel or Cluster
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
}

func ExampleNew() {
	rdb := redis.NewClient(&redis.Options{Addr: "localhost:6379", Password: os.Getenv("REDIS_PASSWORD")})
	c, err := redweir.New(rdb, redweir.WithPrefix("shop:"), redweir.WithLogger(slog.Default()))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close() // leaves rdb open
}

func ship(context.Context, int64) error { return nil }

func Example() {
	c, err := redweirtest.Open()
	if err != nil {
		fmt.Println(err)
		return
	}
	defer c.Close()
	ctx, userID := context.Background(), "u-7"
	err = stock.New(c, "spring").Create(ctx, stock.Config{Items: map[string]int64{"phone": 100}, PerBuyer: 2})
	fmt.Println(err)

	mu := lock.NewMutex(c, "order:42")
	err = mu.Do(ctx, func(ctx context.Context) error { // ctx ends before anyone else can hold
		token, _ := mu.Token(ctx) // a fencing token, for what no timer can cover
		return ship(ctx, token)
	})
	fmt.Println(err)

	api := limit.New(c, "api", limit.TokenBucket(100, time.Second, 20))
	d, err := api.Allow(ctx, userID) // d.Allowed, d.Remaining, d.RetryAfter
	fmt.Println(d.Allowed, d.Remaining, err)

	order := stock.Order{ID: "o-1", Buyer: userID, Items: map[string]int64{"phone": 1}}
	rec, err := stock.New(c, "spring").Buy(ctx, order) // once, however often it is sent
	fmt.Println(rec.State, err)
	// Output:
	// <nil>
	// <nil>
	// true 19 <nil>
	// sold <nil>
}
