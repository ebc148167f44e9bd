package ids_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/redweir/redweir"
	"github.com/redweir/redweir/ids"
	"github.com/redweir/redweir/redweirtest"
)

// connect stands in for redweir.Open.
func connect() (c *redweir.Client, disconnect func()) {
	c, err := redweirtest.Open()
	if err != nil {
		log.Panic(err)
	}
	return c, func() { c.Close() }
}

func ExampleSequence() {
	c, disconnect := connect()
	defer disconnect()
	ctx := context.Background()

	orders := ids.NewSequence(c, "order")
	for range 3 {
		id, err := orders.Next(ctx)
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(id)
	}
	// Output:
	// 1
	// 2
	// 3
}

func ExampleWithMax() {
	c, disconnect := connect()
	defer disconnect()
	ctx := context.Background()

	rooms := ids.NewSequence(c, "room", ids.WithStart(100), ids.WithStep(10), ids.WithMax(115))
	for range 3 {
		id, err := rooms.Next(ctx)
		fmt.Println(id, errors.Is(err, ids.ErrExhausted))
	}
	// Output:
	// 100 false
	// 110 false
	// 0 true
}

func ExampleSequence_SetFloor() {
	c, disconnect := connect()
	defer disconnect()
	ctx := context.Background()
	const highestInDatabase = 41_500

	orders := ids.NewSequence(c, "order")
	if err := orders.SetFloor(ctx, highestInDatabase+10_000_000); err != nil {
		log.Panic(err)
	}
	fmt.Println(orders.Next(ctx))
	// Output: 10041501 <nil>
}

func ExampleSnowflake() {
	c, disconnect := connect()
	defer disconnect()
	ctx := context.Background()

	events := ids.NewSnowflake(c, "event")
	id, err := events.Next(ctx)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println("made just now:", time.Since(events.Time(id)) < time.Minute)
	// Output: made just now: true
}
