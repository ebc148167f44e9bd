package grpclimit_test

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc"

	"github.com/redweir/redweir/limit"
	"github.com/redweir/redweir/limit/grpclimit"
	"github.com/redweir/redweir/redweirtest"
)

func Example() {
	c, err := redweirtest.Open()
	if err != nil {
		panic(err)
	}
	defer c.Close()

	l := limit.New(c, "rpc", limit.FixedWindow(1, time.Minute))
	limited, err := grpclimit.New(l, grpclimit.ByMetadata("x-api-key"))
	if err != nil {
		panic(err)
	}
	server := grpc.NewServer(
		grpc.ChainUnaryInterceptor(limited.Unary),
		grpc.ChainStreamInterceptor(limited.Stream),
	)
	defer server.Stop()

	// This is what the server does with each call.
	echo := func(_ context.Context, request any) (any, error) { return request, nil }
	for range 2 {
		fmt.Println(limited.Unary(context.Background(), "hello", &grpc.UnaryServerInfo{}, echo))
	}
	// Output:
	// hello <nil>
	// <nil> rpc error: code = ResourceExhausted desc = rate limit "rpc" is used up
}
