package redweirotel

import (
	"errors"

	"go.opentelemetry.io/otel/metric"
)

type metrics struct {
	calls, holds, scripts, batches, replicaWaits metric.Float64Histogram
	unknown, lost, failedRenewals, loads         metric.Int64Counter
}

func newMetrics(meter metric.Meter) (metrics, error) {
	var failures []error
	histogram := func(name, unit, description string, bounds []float64) metric.Float64Histogram {
		h, err := meter.Float64Histogram(name, metric.WithUnit(unit), metric.WithDescription(description), metric.WithExplicitBucketBoundaries(bounds...))
		failures = append(failures, err)
		return h
	}
	counter := func(name, description string) metric.Int64Counter {
		c, err := meter.Int64Counter(name, metric.WithDescription(description))
		failures = append(failures, err)
		return c
	}
	seconds := []float64{0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 600, 3600}

	m := metrics{
		calls:          histogram("redweir.call.duration", "s", "Time of a call, waiting included.", seconds),
		holds:          histogram("redweir.lease.duration", "s", "Time for which a lease was held.", seconds),
		scripts:        histogram("redweir.script.duration", "s", "Round trip of the pipeline that carried a script call.", seconds),
		replicaWaits:   histogram("redweir.replica.wait.duration", "s", "Round trip of a pipeline that waited for replicas.", seconds),
		batches:        histogram("redweir.batch.size", "{call}", "Calls that one script call served.", []float64{1, 2, 4, 8, 16, 32, 64, 128, 256, 1024}),
		unknown:        counter("redweir.call.unknown", "Calls that may or may not have taken effect."),
		lost:           counter("redweir.lease.lost", "Leases that ended before they were released."),
		failedRenewals: counter("redweir.lease.renewal.failures", "Renewals that got no confirmed answer."),
		loads:          counter("redweir.script.loads", "Scripts sent to a server that was not known to have them."),
	}
	return m, errors.Join(failures...)
}
