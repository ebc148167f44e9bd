package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// interrupt is why the command's context ended.
type interrupt struct{ signal syscall.Signal }

func (interrupt) Error() string { return "interrupted" }

// untilSignal returns a context that ends when the process is asked to stop.
func untilSignal() (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(sig) { // as under nohup
			signal.Notify(signals, sig)
		}
	}
	go func() {
		select {
		case sig := <-signals:
			cancel(interrupt{sig.(syscall.Signal)})
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}
