// Package redweir coordinates processes through Redis: locks, rate limits,
// counters, stock and IDs, each change made atomically by a Lua script.
//
// This package has the [Client] and the errors that every primitive shares.
// Make one client for the process, with [Open] or [New], and pass it to the
// primitives in the packages beside this one:
//
//	c, err := redweir.Open(ctx, "redis://localhost:6379")
//	if err != nil {
//		return err
//	}
//	defer c.Close()
//
//	err = lock.NewMutex(c, "order:42").Do(ctx, ship)
//
// The same code runs on one server, Sentinel and Cluster, and in tests on the
// embedded store of package redweirtest. Concurrent calls on one client share
// script calls, so a client gets cheaper per call the busier it is.
//
// No call takes effect twice. A call that fails changed nothing, unless its
// error matches [ErrOutcomeUnknown]. Every call returns when its context ends.
// A call that cannot reach the server keeps trying until its context's
// deadline or, if there is none, for five seconds after its first failure.
package redweir
