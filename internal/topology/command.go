package topology

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

// Command is a Redis command that go-redis sends once, and never again by
// itself. A pipeline that holds one is not sent again either.
type Command struct{ *redis.Cmd }

// NoRetry turns go-redis's resending off.
func (Command) NoRetry() bool { return true }

// Queue adds a command to pipe.
func Queue(ctx context.Context, pipe redis.Pipeliner, args ...any) Command {
	cmd := Command{redis.NewCmd(ctx, args...)}
	_ = pipe.Process(ctx, cmd) // only queues it
	return cmd
}

// connectTimeout bounds the search for a connection. Left to itself, a failover
// client that reaches no Sentinel keeps trying for twenty seconds.
const connectTimeout = 5 * time.Second

var errUnreachable = fmt.Errorf("no connection to the server within %v", connectTimeout)

// Send runs pipe. Each command carries its own error afterwards.
func Send(ctx context.Context, pipe redis.Pipeliner) {
	// Unlike a deadline, a cancellation never cuts a read short.
	connecting, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(connectTimeout, cancel).Stop()
	if cmds, err := pipe.Exec(connecting); errors.Is(err, context.Canceled) && ctx.Err() == nil {
		for _, cmd := range cmds {
			cmd.SetErr(errUnreachable)
		}
	}
}

// ask sends one command. It uses a pipeline because go-redis keeps a separate
// pool for those, and the answer must describe the connections that scripts use.
func ask(ctx context.Context, rdb *redis.Client, args ...any) Command {
	pipe := rdb.Pipeline()
	cmd := Queue(ctx, pipe, args...)
	Send(ctx, pipe)
	return cmd
}

// Answered reports whether err is the server's own reply, rather than a
// failure to hear from it.
func Answered(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}

// denied reports whether the server lacks a command or forbids it to this user.
func denied(err error) bool {
	if !Answered(err) || redis.IsAuthError(err) || Busy(err) {
		return false
	}
	return !redis.HasErrorPrefix(err, "UNBLOCKED")
}

// Busy reports whether err is a refusal that passes by itself, or with a
// failover. The command did not run.
func Busy(err error) bool {
	return redis.IsLoadingError(err) || redis.IsClusterDownError(err) || redis.IsMasterDownError(err) ||
		redis.IsMaxClientsError(err) || redis.IsReadOnlyError(err) || redis.HasErrorPrefix(err, "BUSY ")
}
