package topology

import (
	"context"
	"errors"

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
