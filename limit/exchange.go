package limit

import (
	"context"
	"errors"
	"hash/maphash"
	"slices"
	"time"

	"github.com/redweir/redweir/internal/batch"
	"github.com/redweir/redweir/internal/errs"
)

// verdictOn checks a call's arguments and starts its verdict.
func (l *Limiter) verdictOn(key string, cost int64) (*verdict, error) {
	if err := l.check(key, cost); err != nil {
		return nil, err
	}
	return l.newVerdict(key, maphash.String(keySeed, key))
}

func (l *Limiter) newVerdict(key string, hash uint64) (*verdict, error) {
	v := &verdict{limiter: l, hash: hash}
	v.keys = v.oneKey[:0]
	for i := range l.limits {
		redisKey := l.limits[i].redisKey(key)
		if slices.Contains(v.keys, redisKey) {
			return nil, errs.Invalid("And: limit %q would be charged twice for one key", l.limits[i].label)
		}
		v.keys = append(v.keys, redisKey)
	}
	return v, nil
}

// again starts another verdict on the same key.
func (v *verdict) again() *verdict {
	return &verdict{limiter: v.limiter, hash: v.hash, keys: v.keys}
}

// answer is a decision as it comes from Redis.
type answer struct {
	Decision
	granted int64 // calls, counting those merged with this one
	ahead   int64 // units that waiters ahead of this one need
	sent    time.Time
}

// maxGuesses bounds the tries at a calendar period. The second can miss only if
// a period ends just then.
const maxGuesses = 4

// epoch lets a call note the time with one reading of the clock, where time.Now takes two.
var epoch = time.Now()

var errUnsteadyClock = errors.New("the server's clock keeps leaving the quota's period")

// ask makes a call whose arguments are first and then the rules, and fills in the
// verdict from its reply.
func (v *verdict) ask(ctx context.Context, call batch.Call, t terms, first ...string) (answer, error) {
	l := v.limiter
	for range maxGuesses {
		if l.dated {
			t.at = l.local.serverTime()
			v.at = t.at
		}
		call.Args = l.spell(t, first...)
		result, err := v.send(ctx, call)
		if err != nil {
			return answer{}, err
		}
		if reply := result.Reply; reply.Len() > 0 || reply.Text() != "" {
			return v.read(result, t.cost), nil
		}
		l.local.setServerTime(time.UnixMicro(result.Reply.Int()))
	}
	return answer{}, errUnsteadyClock
}

// read takes this caller's part of a reply that merged calls share.
func (v *verdict) read(result batch.Result, cost int64) answer {
	reply, a := result.Reply, answer{granted: 1, sent: result.Sent}
	v.readings = v.oneReading[:0]
	if reply.Len() == 0 {
		v.readings = append(v.readings, parseReading(reply.Text()))
	} else {
		a.granted, a.ahead = reply.At(0).Int(), reply.At(len(v.keys)+1).Int()
		for i := range v.keys {
			v.readings = append(v.readings, parseReading(reply.At(i+1).Text()))
		}
	}
	later := a.granted - 1 - int64(result.Rank)
	if later > 0 {
		for i, s := range v.readings {
			v.readings[i] = s.without(later * cost)
		}
	}
	v.granted = later >= 0
	a.Decision = v.decision(v.granted, a.ahead, cost)
	return a
}

// send makes one call, under the limiter's timeout and its server's breaker.
func (v *verdict) send(ctx context.Context, call batch.Call) (batch.Result, error) {
	l := v.limiter
	if call.Keys == nil {
		call.Keys = v.keys
	}
	if call.Op != l.limits[0].kind.alone {
		call.Cost = ruleCost * len(call.Keys)
	}
	if err := l.local.breakers.check(l.engine, v.keys[0]); err != nil {
		return batch.Result{}, err
	}
	if l.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, l.timeout)
		defer cancel()
	}
	began := time.Since(epoch)
	result, err := l.engine.Runner().Do(ctx, call)
	if err != nil && unreachable(err) {
		l.local.breakers.suspect(l, v.keys[0], epoch.Add(began), err)
	}
	return result, err
}
