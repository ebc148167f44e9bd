// Package redweirtest runs Redweir on an embedded store, so that tests need no
// server. The store runs the same Lua as Redis does.
//
// Most tests want [New]:
//
//	c := redweirtest.New(t)
//	svc := NewService(c)
//
// Inside a testing/synctest bubble the store follows the bubble's clock, so a
// test can sleep through a lease or a limit's window in no time. Create it
// inside the bubble.
//
// To play several processes, make a [Store] and one client for each.
// [ExpireLock], [DropReply], [Cut] and [Heal] inject faults.
//
// The store is private to one process and keeps nothing on disk.
package redweirtest

import (
	"context"
	"testing"

	"github.com/redweir/redweir"
	"github.com/redweir/redweir/internal/engine"
)

// New returns a client on a new, empty store. Both are closed when the test ends.
func New(t testing.TB, opts ...redweir.Option) *redweir.Client {
	t.Helper()
	store := NewStore()
	t.Cleanup(store.Close)
	return store.Client(t, opts...)
}

// Open stands in for [redweir.Open] in a program or an example that has no
// server. It returns a client on a new, empty store, which closes with it.
func Open(opts ...redweir.Option) (*redweir.Client, error) {
	store := NewStore()
	c, err := store.Open(opts...)
	if err != nil {
		store.Close()
		return nil, err
	}
	return c, (*engine.Client)(c).Go(func(ctx context.Context) {
		<-ctx.Done()
		seatOf(c).disconnect()
		store.server.Close()
	})
}
