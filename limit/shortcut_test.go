package limit_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redweir/redweir/internal/testkit/suite"
	"github.com/redweir/redweir/limit"
)

// stoppedClock goes ahead of a script, and takes the time and a key for TTLs from its last
// arguments. So two scripts can run on a real server at the very same instant.
const stoppedClock = `
local ttls, micros, seconds = table.remove(ARGV), table.remove(ARGV), table.remove(ARGV)
local real, now_ms = redis, seconds * 1000 + math.floor(micros / 1000)
for _, key in ipairs(KEYS) do
  if (real.call('HGET', ttls, key) or now_ms) + 0 < now_ms then
    real.call('DEL', key)
    real.call('HDEL', ttls, key)
  end
end
local function through(call)
  return function(command, ...)
    local key, value, option, ttl, nx = ...
    if command == 'TIME' then
      return { seconds, micros }
    elseif command == 'PTTL' then
      return (real.call('HGET', ttls, key) or now_ms - 1) - now_ms
    elseif command ~= 'SET' then
      return call(command, ...)
    elseif (nx or option) == 'NX' and real.call('EXISTS', key) == 1 then
      return false
    elseif ttl then
      real.call('HSET', ttls, key, string.format('%d', option == 'PXAT' and ttl or now_ms + ttl))
    else
      real.call('HDEL', ttls, key)
    end
    return call('SET', key, value)
  end
end
local redis = { call = through(real.call), pcall = through(real.pcall), error_reply = real.error_reply }
`

// twin is one of two sets of keys that get the same script calls.
type twin struct {
	t       *testing.T
	rdb     redis.UniversalClient
	prefix  string
	scripts map[string]*redis.Script
}

// newTwin runs the scripts with or without their shortcuts. Each one that goes past them adds
// to the list "past" how many parts they had answered.
func newTwin(t *testing.T, env *suite.Env, shortcuts bool) twin {
	tw := twin{t, env.Redis(), fmt.Sprint(env.Prefix, shortcuts, ":"), map[string]*redis.Script{}}
	for name, source := range limit.ScriptsWithShortcuts() {
		if !shortcuts {
			source = strings.ReplaceAll(source, "not raise_to", "false")
		}
		const serve = "local function serve(open, call, close)"
		source = strings.Replace(source, serve, fmt.Sprintf("%s real.call('RPUSH', %q, #answered)", serve, tw.prefix+"past"), 1)
		tw.scripts[name] = redis.NewScript(stoppedClock + source)
	}
	return tw
}

// scriptCall is what batch.lua describes.
type scriptCall struct {
	script string
	keys   []string
	shape  []byte
	args   []any
	pins   bool
}

func (tw twin) run(c scriptCall, now time.Time) string {
	keys, expiry := slices.Clone(c.keys), now.Unix()+20
	if c.pins {
		keys, expiry = append(keys, "index"), -expiry
	}
	for i := range keys {
		keys[i] = tw.prefix + keys[i]
	}
	args := slices.Concat([]any{c.shape}, c.args, []any{expiry, now.Unix(), now.Nanosecond() / 1000, tw.prefix + "ttls"})
	return fmt.Sprintf("%q", suite.Must(tw.scripts[c.script].Run(tw.t.Context(), tw.rdb, keys, args...).Result())(tw.t))
}

// stored returns what key holds and when it expires, and its score in the index or 0.
func (tw twin) stored(key string) (state string, score float64) {
	ctx, pipe := tw.t.Context(), tw.rdb.Pipeline()
	key = tw.prefix + key
	value, expiry, listed := pipe.Get(ctx, key), pipe.HGet(ctx, tw.prefix+"ttls", key), pipe.ZScore(ctx, tw.prefix+"index", key)
	_, _ = pipe.Exec(ctx) // a missing key or a list is part of the state
	return fmt.Sprintf("%q (%v) until %q", value.Val(), value.Err(), expiry.Val()), listed.Val()
}

// plant stores a string, or a list for "list", or nothing for "".
func (tw twin) plant(key, value string) {
	ctx := tw.t.Context()
	key = tw.prefix + key
	suite.Check(tw.t, tw.rdb.Del(ctx, key).Err())
	suite.Check(tw.t, tw.rdb.HDel(ctx, tw.prefix+"ttls", key).Err())
	suite.Check(tw.t, tw.rdb.ZAdd(ctx, tw.prefix+"index", redis.Z{Score: 1, Member: key}).Err()) // in case it is pinned
	switch value {
	case "":
	case "list":
		suite.Check(tw.t, tw.rdb.LPush(ctx, key, value).Err())
	default:
		suite.Check(tw.t, tw.rdb.Set(ctx, key, value, 0).Err())
	}
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// randomClause returns a clause and its keys' suffix. Most clauses with one suffix have one period.
func randomClause(random *rand.Rand, algorithm string, now time.Time) (text, suffix string) {
	per := pick[int64](random, 1e6, 7e6+1, 3600e6)
	suffix = fmt.Sprint(":", algorithm, per)
	if random.IntN(30) == 0 {
		per += pick[int64](random, 2e3, 90e3, 300e3, 2e6)
	}
	cost, most, rate, start, long := pick[int64](random, 1, 1, 3), pick[int64](random, 2, 20, 1000, 1000, 1000), pick[int64](random, 1, 7, 300), int64(0), per/3600e6
	switch {
	case random.IntN(10) == 0:
		cost, most, rate = 1e12-1, 1e15, pick[int64](random, 1, 1e12-7)
	case algorithm == "window" && random.IntN(2) == 0:
		aligned := now.UnixMicro() / per * per
		start, suffix = pick(random, 1, 1, 1, aligned, aligned, aligned, aligned-per, aligned+per), suffix+"-calendar"
	}
	return fmt.Sprint(algorithm, " ", cost, most, per, rate, start, long), suffix
}

func randomScriptCall(random *rand.Rand, now time.Time, evicts bool) scriptCall {
	c := scriptCall{script: pick(random, "bucket", "bucket", "window", "rates")}
	var (
		args     []any
		suffixes []string
	)
	for range pick(random, 1, 1, 3, 8) {
		flags := byte(4) // an echo
		if args == nil || random.IntN(4) == 0 {
			algorithms := []string{c.script}
			if flags, args, suffixes = 0, nil, nil; c.script == "rates" {
				args = []any{pick(random, 1, 1, 1, 1, 1, 1, 0, 2)}
				algorithms = pick(random, []string{"bucket", "window"}, []string{"window", "bucket", "bucket"}, []string{"bucket"}, []string{"bucket", "counters"})
			}
			for i, algorithm := range algorithms {
				text, suffix := randomClause(random, algorithm, now)
				args, suffixes = append(args, text), append(suffixes, fmt.Sprint(suffix, ":", i))
				c.pins = c.pins || evicts && strings.HasSuffix(text, "1")
			}
			c.args = append(c.args, args...)
		}
		user := random.IntN(pick(random, 3, 1000))
		for _, suffix := range suffixes {
			c.keys = append(c.keys, fmt.Sprint(pick(random, user, user, user, user, user, 0), suffix))
		}
		times := pick[byte](random, 1, 1, 1, 1, 5)
		if random.IntN(20) > 0 {
			c.shape = append(c.shape, byte(len(suffixes)), flags, 1, byte(len(args)), times)
		} else {
			c.shape, c.args = append(c.shape, byte(len(suffixes)), flags, 2, byte(len(args)), times, byte(len(args)), 1), append(c.args, args...)
		}
	}
	return c
}

func TestTheShortcutsGiveTheScriptsRepliesAndStoreTheSameBytes(t *testing.T) {
	t.Parallel()
	suite.Server(t, func(t *testing.T, env *suite.Env) {
		const rounds = 4000
		random, now := rand.New(rand.NewPCG(20, 1)), time.Unix(1_800_000_000, 0)
		quick, general := newTwin(t, env, true), newTwin(t, env, false)
		for round := range rounds {
			step := pick(random, 0, time.Millisecond, 30*time.Millisecond, 30*time.Millisecond, time.Second)
			if random.IntN(200) == 0 {
				step = pick(random, -time.Second, 50*time.Minute, 5*time.Hour)
			}
			now = now.Add(time.Duration(random.Float64() * float64(step))).Truncate(time.Microsecond)
			c := randomScriptCall(random, now, round/200%2 == 1)
			odd := pick(random, c.keys...)
			spoils := random.IntN(15) == 0
			if spoils {
				value := pick(random, "list", "text", "3 1 2", "2 @9999999999999 3 1 2", "2 @5 1 1 1", fmt.Sprint("1 1 ", now.UnixMicro()))
				quick.plant(odd, value)
				general.plant(odd, value)
			}

			if got, want := quick.run(c, now), general.run(c, now); got != want {
				t.Fatalf("round %d: %+v\ngave %s\nwant %s", round, c, got, want)
			}
			for _, key := range c.keys {
				got, gotScore := quick.stored(key)
				want, wantScore := general.stored(key)
				// The script sometimes moves a score on when it need not.
				if got != want || gotScore > wantScore || (gotScore == 0) != (wantScore == 0) {
					t.Fatalf("round %d: %+v\nleft %s with %s, listed at %.0f\nwant %s, listed at %.0f", round, c, key, got, gotScore, want, wantScore)
				}
			}
			if spoils {
				quick.plant(odd, "")
				general.plant(odd, "")
			}
		}

		suite.Equal(t, "the calls that reached the script without shortcuts", env.Redis().LLen(t.Context(), general.prefix+"past").Val(), rounds)
		past := env.Redis().LRange(t.Context(), quick.prefix+"past", 0, -1).Val()
		whole := rounds - len(past)
		if partly := len(slices.DeleteFunc(past, func(parts string) bool { return parts == "0" })); whole < rounds/4 || partly < rounds/20 {
			t.Errorf("the shortcuts answered only %d script calls, and part of %d", whole, partly)
		}
	})
}

func TestAWriteThatFailsDoesNotRepeatTheOneBeforeIt(t *testing.T) {
	t.Parallel()
	suite.Server(t, func(t *testing.T, env *suite.Env) {
		tw := newTwin(t, env, true)
		failing := strings.Replace(stoppedClock, "if command == 'TIME'", "if command == 'SET' and string.find(key, 'second$') then error('refused') elseif command == 'TIME'", 1)
		tw.scripts["rates"] = redis.NewScript(failing + limit.ScriptsWithShortcuts()["rates"])
		const clause = "bucket 1 10 1000000 1 0 0"
		tw.run(scriptCall{script: "rates", keys: []string{"first", "second"}, shape: []byte{2, 0, 1, 3, 1}, args: []any{1, clause, clause}}, time.Now())
		if state, _ := tw.stored("first"); !strings.HasPrefix(state, `"1 1 0 `) {
			t.Errorf("the first key holds %s, want one unit in use", state)
		}
	})
}
