package script_test

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"slices"
	"strconv"
	"testing/fstest"

	"github.com/redweir/redweir"
	"github.com/redweir/redweir/redweirtest"
	"github.com/redweir/redweir/script"
	"github.com/redweir/redweir/script/check"
)

//go:embed testdata/recipes
var embedded embed.FS

var files, _ = fs.Sub(embedded, "testdata/recipes")

func exampleClient() (c *redweir.Client, done func()) {
	c, err := redweirtest.Open()
	if err != nil {
		log.Fatal(err)
	}
	return c, func() { c.Close() }
}

// inline makes a script of source.
func inline(source string) *script.Script {
	s, err := script.LoadFile(fstest.MapFS{"inline.lua": {Data: []byte(source)}}, "inline.lua")
	if err != nil {
		log.Fatal(err)
	}
	return s
}

// An order's status changes by compare-and-set, so two workers cannot both move it.
func Example() {
	ctx := context.Background()
	c, done := exampleClient()
	defer done()
	inline(`redis.call('HSET', KEYS[1], 'status', 'placed')`).Run(ctx, c, []string{"order:42"})

	scripts, err := script.Load(files)
	if err != nil {
		log.Panic(err)
	}
	advance := scripts.Script("advance", 1)

	err = advance.Run(ctx, c, []string{"order:42"}, script.Texts("placed", "paid", "request-1")...).Err()
	fmt.Println(err) // <nil>

	err = advance.Run(ctx, c, []string{"order:42"}, script.Texts("placed", "cancelled", "request-2")...).Err()
	fmt.Println(errors.Is(err, script.Code("WRONG_STATUS"))) // true

	fmt.Println(advance.Run(ctx, c, []string{"order:7"}, script.Texts("placed", "paid", "request-3")...).Err())
	// Output:
	// <nil>
	// true
	// redweir: run script "advance": lib/order.lua:3: NO_ORDER order:7
}

// A bulk add goes in chunks, so that no one call keeps the server from its other clients.
func ExampleRunAll() {
	ctx := context.Background()
	c, done := exampleClient()
	defer done()
	add, err := script.LoadFile(files, "add_members.lua")
	if err != nil {
		log.Panic(err)
	}
	var members []string
	for i := range 2500 {
		members = append(members, "user-"+strconv.Itoa(i))
	}

	var calls []script.Call
	for chunk := range slices.Chunk(members, 1000) {
		calls = append(calls, add.Call([]string{"subscribers"}, script.Texts(chunk...)...))
	}
	for _, reply := range script.RunAll(ctx, c, calls...) {
		fmt.Println(reply.Int())
	}
	// Output:
	// 1000 <nil>
	// 1000 <nil>
	// 500 <nil>
}

func ExampleJSON() {
	ctx := context.Background()
	c, done := exampleClient()
	defer done()
	type line struct {
		Item  string `json:"item"`
		Count int    `json:"count"`
	}
	double := inline(`
		local line = cjson.decode(ARGV[1])
		line.count = 2 * line.count
		return cjson.encode(line)`)

	var doubled line
	err := double.Run(ctx, c, nil, script.JSON(line{"phone", 2})).JSON(&doubled)
	fmt.Println(doubled, err)
	// Output: {phone 4} <nil>
}

func Example_check() {
	files := fstest.MapFS{"total.lua": {Data: []byte("total = redis.call('GET', 'sum:' .. ARGV[1])")}}

	for _, finding := range check.All(files) {
		fmt.Println(finding)
	}
	// Output:
	// total.lua:1: a key of "GET" does not come from KEYS (key)
	// total.lua:1: total is assigned without local, and Redis allows no globals (global)
}
