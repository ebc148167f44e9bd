package cache

import (
	"context"
	"time"

	"github.com/redweir/redweir/internal/batch"
	"github.com/redweir/redweir/internal/engine"
	"github.com/redweir/redweir/internal/keys"
	"github.com/redweir/redweir/internal/wake"
)

// lookAgainAfter bounds the cost of a lost wake-up.
const lookAgainAfter = time.Second

// entry is the place of one key's value.
type entry struct {
	engine *engine.Client
	cache  string
	keys   []string
}

// content is an encoded value and its TTL. The zero content is no value.
type content struct {
	encoded string
	ttl     time.Duration
}

// await returns the entry's value, or else the right to load it.
func (e entry) await(ctx context.Context, maxLoad time.Duration) (string, *loader, error) {
	var listener *wake.Listener // made only by those who wait, so that a hit costs less
	seen, err := e.look(ctx)
	for err == nil {
		switch state, detail := seen.At(0).Text(), seen.At(1); {
		case state == "value":
			return detail.Text(), nil, nil
		case state == "vacant":
			var l *loader
			if l, seen, err = e.claim(ctx, maxLoad); l != nil {
				return "", l, nil
			}
		case listener == nil:
			listener = e.engine.Hub().Follow(e.keys[0], e.channel())
			defer listener.Close()
			seen, err = e.look(ctx)
		default:
			leaseLeft := time.Duration(detail.Int()+1) * time.Millisecond
			if err = listener.Wait(ctx, min(leaseLeft, lookAgainAfter)); err == nil {
				seen, err = e.look(ctx)
			}
		}
	}
	return "", nil, err
}

func (e entry) look(ctx context.Context) (batch.Reply, error) {
	result, err := e.engine.Runner().Do(ctx, batch.Call{Op: lookOp, Keys: e.keys})
	return result.Reply, err
}

func (e entry) replace(ctx context.Context, c content) error {
	_, err := e.engine.Runner().Do(ctx, e.storing(replaceOp, c))
	return err
}

// storing returns a call whose first arguments are those of store in entry.lua.
func (e entry) storing(op *batch.Op, c content, more ...string) batch.Call {
	return batch.Call{
		Op: op, Keys: e.keys, Cost: len(c.encoded) / 500,
		Args: append([]string{c.encoded, batch.Millis(c.ttl), e.channel()}, more...),
	}
}

func (e entry) channel() string { return keys.Channel(e.keys[0]) }
