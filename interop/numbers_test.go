//go:build interop

package interop_test

import (
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/redweir/redweir/counter"
	"github.com/redweir/redweir/ids"
)

// draw calls each source 200 times, all at once, and returns the numbers. No two may be equal.
func draw(t *testing.T, sources ...func() (int64, error)) []int64 {
	t.Helper()
	const each = 200
	var drawing sync.WaitGroup
	numbers, failures := make([]int64, each*len(sources)), make([]error, len(sources))
	for s, source := range sources {
		drawing.Go(func() {
			for i := 0; i < each && failures[s] == nil; i++ {
				numbers[s*each+i], failures[s] = source()
			}
		})
	}
	drawing.Wait()
	check(t, errors.Join(failures...))
	slices.Sort(numbers)
	equal(t, "different numbers", len(slices.Compact(slices.Clone(numbers))), len(numbers))
	return numbers
}

func counterIsAnRAtomicLong(t *testing.T, f *fleet) {
	name, java, ctx := f.newName(), f.thread(), t.Context()
	n := counter.New(f.client, name, counter.Shared())
	equal(t, "Java's first add", must(java.number("add", name, -5))(t), -5)
	equal(t, "Go reads", must(n.Get(ctx))(t), -5)

	const start = 1<<62 + 1 // no double holds it
	check(t, n.Set(ctx, start))
	sums := draw(t,
		func() (int64, error) { return n.Add(ctx, 1) },
		func() (int64, error) { return java.number("add", name, 1) })
	total := start + int64(len(sums))
	equal(t, "Java reads", must(java.number("get", name))(t), total)

	equal(t, "Go swaps", must(n.CompareAndSet(ctx, total, 0))(t), true)
	equal(t, "Java swaps a stale value", must(java.truth("compareAndSet", name, total, 7))(t), false)
	equal(t, "Java swaps", must(java.truth("compareAndSet", name, 0, 7))(t), true)
	equal(t, "Go reads", must(n.Get(ctx))(t), 7)
}

func sequenceNeverMeetsAnRIdGenerator(t *testing.T, f *fleet) {
	const block = 7 // small, so that the two sides' blocks alternate
	for _, start := range []int64{0, 1, 1<<62 + 1} {
		name, java := f.newName(), f.thread()
		if start > 0 { // otherwise each side starts the sequence if it comes first
			equal(t, "Java starts the sequence", must(java.truth("initIds", name, start, block))(t), true)
		}
		adaptive := ids.NewSequence(f.client, name, ids.Shared())
		single := ids.NewSequence(f.Client(), name, ids.Shared(), ids.WithBlockSize(1))
		issued := draw(t,
			func() (int64, error) { return adaptive.Next(t.Context()) },
			func() (int64, error) { return single.Next(t.Context()) },
			func() (int64, error) { return java.number("nextId", name) })
		equal(t, "the lowest ID", issued[0], max(start, 1))
	}
}
