package lock_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/redweir/redweir"
	"github.com/redweir/redweir/internal/suite"
	"github.com/redweir/redweir/lock"
	"github.com/redweir/redweir/redweirtest"
)

func TestTicketHasOneAdopter(t *testing.T) {
	t.Parallel()
	for _, k := range kinds[:2] {
		t.Run(k.what, func(t *testing.T) {
			t.Parallel()
			suite.Run(t, func(t *testing.T, env *suite.Env) {
				s := about(t, env, k)
				var opts []lock.Option
				if s.ref.Shared {
					opts = append(opts, lock.Shared())
				}
				c, link := env.Faulty()
				mu := lock.NewMutex(c, s.ref.Name, opts...)
				given := s.hold(c)
				waiter := s.queue(env.Client(), 1)

				link.DropReply("job")
				ticket := must(mu.Handoff(given, time.Minute))(t)
				wantErr(t, given.Context().Err(), context.Canceled)
				check(t, given.Unlock())
				wantErr(t, errOf(mu.Handoff(given, time.Minute)), redweir.ErrInvalid)
				equal(t, "a ticket holds", must(lock.Inspect(t.Context(), c, s.ref))(t).Holders[0].Ticket, true)
				wantErr(t, errOf(lock.NewMutex(c, "other").Adopt(t.Context(), ticket)), lock.ErrTicketSpent)

				link.DropReply("job")
				var adopters []<-chan taken
				for range 8 {
					adopters = append(adopters, start(func() (*lock.Lease, error) { return mu.Adopt(t.Context(), ticket) }))
				}
				var adopted []*lock.Lease
				for _, adopter := range adopters {
					if got := finished(t, adopter); got.err == nil {
						adopted = append(adopted, got.lease)
					} else {
						wantErr(t, got.err, lock.ErrTicketSpent)
					}
				}
				equal(t, "adopters", len(adopted), 1)
				equal(t, "the token rose", adopted[0].Token() > given.Token(), true)
				stillWaits(t, waiter)
				check(t, adopted[0].Unlock())
				check(t, granted(t, waiter).lease.Unlock())
			})
		})
	}
}

func TestUnclaimedTicketExpires(t *testing.T) {
	suite.Embedded(t, func(t *testing.T, env *suite.Env) {
		mu := lock.NewMutex(env.Client(), "job")
		ticket := must(mu.Handoff(must(mu.Lock(t.Context()))(t), time.Hour))(t)
		time.Sleep(time.Hour - time.Second)
		wantErr(t, errOf(mu.TryLock(t.Context())), lock.ErrHeld)
		time.Sleep(2 * time.Second)
		wantErr(t, errOf(mu.Adopt(t.Context(), ticket)), lock.ErrTicketSpent)
		wantNothingLeft(t, env)
	})
}

func TestOnlyAWholeLiveLeaseCanBeHandedOff(t *testing.T) {
	suite.Embedded(t, func(t *testing.T, env *suite.Env) {
		c := env.Client()
		mu := lock.NewMutex(c, "job", lock.Reentrant())
		outer := must(mu.Lock(t.Context()))(t)
		inner := must(mu.Lock(outer.Context()))(t)
		for _, l := range []*lock.Lease{nil, outer, inner} {
			wantErr(t, errOf(mu.Handoff(l, time.Minute)), redweir.ErrInvalid)
		}
		check(t, inner.Unlock())
		wantErr(t, errOf(mu.Handoff(outer, 0)), redweir.ErrInvalid)
		wantErr(t, errOf(lock.NewMutex(c, "other").Handoff(outer, time.Minute)), redweir.ErrInvalid)
		check(t, outer.Context().Err())

		must(lock.Break(t.Context(), c, lock.Ref{Name: "job"}))(t)
		wantErr(t, errOf(mu.Handoff(outer, time.Minute)), redweir.ErrLost)
		wantNothingLeft(t, env)
	})
}

func FuzzNoOtherTextAdoptsALock(f *testing.F) {
	c := redweirtest.New(f)
	mu := lock.NewMutex(c, "job")
	held, err := mu.Lock(f.Context())
	if err != nil {
		f.Fatal(err)
	}
	for _, seed := range []string{"", "ticket-", "ticket-AAAAAAAAAAAAAAAAAAAAAAAAAA", "ticket-AAAAAAAAAAAA:AAAAAAAAAAA*w", "redweir:wake:X:1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if err := errOf(mu.Adopt(t.Context(), lock.Ticket(text))); !errors.Is(err, redweir.ErrInvalid) {
			wantErr(t, err, lock.ErrTicketSpent)
		}
		check(t, held.Context().Err())
	})
}

func TestBrokenTicketFreesTheLock(t *testing.T) {
	suite.Embedded(t, func(t *testing.T, env *suite.Env) {
		c := env.Client()
		mu := lock.NewMutex(c, "job")
		ticket := must(mu.Handoff(must(mu.Lock(t.Context()))(t), time.Hour))(t)
		equal(t, "holders", must(lock.Break(t.Context(), c, lock.Ref{Name: "job"}))(t), 1)
		wantErr(t, errOf(mu.Adopt(t.Context(), ticket)), lock.ErrTicketSpent)
		wantNothingLeft(t, env)
	})
}
