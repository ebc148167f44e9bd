package topology

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// connectTimeout bounds the search for a connection. Left to itself, a failover
// client that reaches no Sentinel keeps trying for twenty seconds.
const connectTimeout = 5 * time.Second

var errUnreachable = errors.New("no connection to the server was made in time")

// Send runs pipe. Each command carries its own error afterwards.
func Send(ctx context.Context, pipe redis.Pipeliner) {
	// Unlike a deadline, a cancellation never cuts a read short.
	connecting, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(connectTimeout, cancel).Stop()
	exec(ctx, connecting, pipe)
}

func exec(ctx, connecting context.Context, pipe redis.Pipeliner) {
	if cmds, err := pipe.Exec(connecting); errors.Is(err, context.Canceled) && ctx.Err() == nil {
		for _, cmd := range cmds {
			cmd.SetErr(errUnreachable)
		}
	}
}

// Sender is Send for the path that every call takes. Pipelines that leave within
// a tenth of its timeout share a timer, since starting one can wake a thread.
type Sender struct {
	// Client makes the pipelines to send.
	Client  func() *redis.Client
	timeout time.Duration
	current atomic.Pointer[window]
}

type window struct {
	connecting context.Context
	opened     time.Time
}

// Send runs pipe. now is the time.
func (s *Sender) Send(pipe redis.Pipeliner, now time.Time) {
	w := s.current.Load()
	if w == nil || now.Sub(w.opened) > s.timeout/10 {
		connecting, cancel := context.WithCancel(context.Background())
		time.AfterFunc(s.timeout, cancel)
		w = &window{connecting, now}
		s.current.Store(w)
	}
	exec(context.Background(), w.connecting, pipe)
}
