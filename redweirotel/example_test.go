package redweirotel_test

import (
	"context"
	"fmt"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/redweir/redweir/limit"
	"github.com/redweir/redweir/redweirotel"
	"github.com/redweir/redweir/redweirtest"
)

func ExampleInstrument() {
	spans := tracetest.NewSpanRecorder()
	tracers := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))

	telemetry := redweirotel.Instrument(redweirotel.WithTracerProvider(tracers))
	c, err := redweirtest.Open(telemetry) // or redweir.Open(ctx, url, telemetry)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer c.Close()

	_, err = limit.New(c, "api", limit.FixedWindow(10, time.Second)).Allow(context.Background(), "u-7")
	span := spans.Ended()[0]
	fmt.Println(span.Name(), span.Attributes()[1].Value.AsString(), err)
	// Output: limit.allow allowed <nil>
}
