package cache

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/redweir/redweir"
	"github.com/redweir/redweir/internal/engine"
	"github.com/redweir/redweir/internal/errs"
	"github.com/redweir/redweir/internal/keys"
)

// maxValue bounds an encoded value, in bytes: the server does nothing else
// while a script handles it.
const maxValue = 8 << 20

// Cache holds values of type T by key. It is safe for concurrent use.
type Cache[T any] struct {
	settings
	engine *engine.Client
	name   string
	err    error // why the handle cannot be used
}

// New returns the cache with this name, whose entries last for at most ttl. It
// does no I/O; a bad argument makes the cache's calls fail with
// [redweir.ErrInvalid].
func New[T any](c *redweir.Client, name string, ttl time.Duration, opts ...Option) *Cache[T] {
	cache := &Cache[T]{engine: (*engine.Client)(c), name: name}
	if cache.err = cache.engine.Check(name); cache.err == nil {
		cache.settings, cache.err = configure(ttl, opts)
	}
	return cache
}

// GetOrSet returns the value under key. If there is none, it waits for the
// caller that is loading one, or else calls load and stores the result.
//
// load runs in the caller's goroutine, with ctx. Its error goes to this caller
// alone and is not stored. Its value is returned even if the server could not be
// given it, but one that cannot be encoded is [redweir.ErrInvalid]. If the server
// cannot be reached at first, GetOrSet fails without calling load.
func (c *Cache[T]) GetOrSet(ctx context.Context, key string, load func(context.Context) (T, error)) (value T, err error) {
	err = c.run(ctx, "cache.get_or_set", key, func(e entry) (string, error) {
		if load == nil {
			return "", errs.Invalid("the loader is nil")
		}
		encoded, l, err := e.await(ctx, c.maxLoad)
		switch {
		case err != nil:
			return "", err
		case l == nil:
			value, err = c.decode(encoded)
			return ifNil(err, "hit"), err
		}
		defer l.finish(ctx)
		if value, err = load(ctx); err != nil {
			return "load_failed", err // the source's failure, and not the server's
		}
		l.loaded, err = c.encode(value)
		return ifNil(err, "loaded"), err
	})
	if err != nil {
		var zero T
		return zero, errs.Doing("get from cache", c.name, err)
	}
	return value, nil
}

// Set stores value under key. A load that is under way will not replace it.
func (c *Cache[T]) Set(ctx context.Context, key string, value T) error {
	return errs.Doing("set in cache", c.name, c.run(ctx, "cache.set", key, func(e entry) (string, error) {
		content, err := c.encode(value)
		if err == nil {
			err = e.replace(ctx, content)
		}
		return "", err
	}))
}

// Delete removes the value under key, if any. A load that is under way will not
// be stored, so call it after changing what the loader reads.
func (c *Cache[T]) Delete(ctx context.Context, key string) error {
	return errs.Doing("delete from cache", c.name, c.run(ctx, "cache.delete", key, func(e entry) (string, error) {
		return "", e.replace(ctx, content{})
	}))
}

// run makes one of the user's calls, if the handle and the key are usable.
func (c *Cache[T]) run(ctx context.Context, operation, key string, call func(entry) (outcome string, err error)) (err error) {
	if c.err != nil {
		return c.err
	}
	if err := keys.CheckName("key", key); err != nil {
		return err
	}
	var outcome string
	span := c.engine.Begin(ctx, operation, c.name)
	defer func() { span.End(outcome, err) }() // a loader may panic
	outcome, err = call(entry{c.engine, c.name, []string{c.engine.Keys().Member(keys.Cache, c.name, key)}})
	return err
}

func ifNil(err error, outcome string) string {
	if err != nil {
		return ""
	}
	return outcome
}

func (c *Cache[T]) encode(value T) (content, error) {
	encoded, err := c.marshal(value)
	switch {
	case err != nil:
		return content{}, fmt.Errorf("%w: encode the value: %w", errs.ErrInvalid, err)
	case len(encoded) > maxValue:
		return content{}, errs.Invalid("the encoded value has %d bytes; the most is %d", len(encoded), maxValue)
	}
	return content{string(encoded), c.ttl - time.Duration(rand.Float64()*c.jitter*float64(c.ttl))}, nil
}

func (c *Cache[T]) decode(encoded string) (value T, err error) {
	if err := c.unmarshal([]byte(encoded), &value); err != nil {
		return value, fmt.Errorf("%w: decode the value: %w", errs.ErrWrongType, err)
	}
	return value, nil
}
