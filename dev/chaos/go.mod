module github.com/redweir/redweir/dev/chaos

go 1.26.0

replace github.com/redweir/redweir => ../..

require (
	github.com/anishathalye/porcupine v1.3.1
	github.com/bsm/redislock v0.10.0
	github.com/go-redsync/redsync/v4 v4.18.1
	github.com/redis/go-redis/v9 v9.24.1
	github.com/redis/rueidis v1.0.80
	github.com/redweir/redweir v0.0.0
	go.uber.org/goleak v1.3.0
	golang.org/x/sync v0.24.0
	golang.org/x/sys v0.51.0
)

require (
	github.com/alicebob/miniredis/v2 v2.41.0 // indirect
	github.com/cespare/xxhash/v2 v2.3.0 // indirect
	github.com/yuin/gopher-lua v1.1.1 // indirect
	go.uber.org/atomic v1.12.0 // indirect
)
