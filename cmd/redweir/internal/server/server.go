// Package server reads what a deployment's primaries say about themselves.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redweir/redweir"
	"github.com/redweir/redweir/internal/engine"
	"github.com/redweir/redweir/internal/lua"
	"github.com/redweir/redweir/internal/scriptcache"
	"github.com/redweir/redweir/internal/topology"
)

// Name returns what to call the primary that go-redis has at addr.
func Name(addr string) string {
	if addr == "FailoverClient" { // whichever server the Sentinels name
		return "primary"
	}
	return addr
}

// Ask runs ask on every primary. It returns the answers, under the names of
// [Name], and an error that names each primary that gave none.
func Ask[T any](ctx context.Context, c *redweir.Client, ask func(context.Context, *topology.Node) (T, error)) ([]engine.Answer[T], error) {
	return Answered(engine.AskPrimaries(ctx, (*engine.Client)(c), ask))
}

// Answered sorts out the results of engine.AskPrimaries, as [Ask] does.
func Answered[T any](all []engine.Answer[T], err error) (answers []engine.Answer[T], _ error) {
	for _, answer := range all {
		if answer.Addr = Name(answer.Addr); answer.Err == nil {
			answers = append(answers, answer)
		} else {
			err = errors.Join(err, fmt.Errorf("%s: %w", answer.Addr, answer.Err))
		}
	}
	return answers, err
}

// Info is the fields of an INFO reply.
type Info map[string]string

// ReadInfo reads one section, or "default".
func ReadInfo(ctx context.Context, node *topology.Node, section string) (Info, error) {
	text, err := node.Client.Info(ctx, section).Result()
	return topology.ParseInfo(text), err
}

// Int returns a field's number, or 0.
func (i Info) Int(field string) int64 {
	n, _ := strconv.ParseInt(i[field], 10, 64)
	return n
}

// Parts returns the parts of a field such as "calls=3,usec=40".
func (i Info) Parts(field string) Info {
	parts := Info{}
	for part := range strings.SplitSeq(i[field], ",") {
		name, value, _ := strings.Cut(part, "=")
		parts[name] = value
	}
	return parts
}

// SlowScript is an entry of the slow log.
type SlowScript struct {
	At     time.Time
	Took   time.Duration
	Script string // its name, or else its SHA
	SHA    string
	Key    string // its first; arguments are left out, since they may be secret
	Client string
}

// slowEntries is how far back the slow log is read.
const slowEntries = 1024

// SlowScripts returns the script calls in a node's slow log, slowest first,
// with the names of those that are among known.
func SlowScripts(ctx context.Context, node *topology.Node, known []*lua.Script) ([]SlowScript, error) {
	entries, err := node.Client.SlowLogGet(ctx, slowEntries).Result()
	var slow []SlowScript
	for _, e := range entries {
		if len(e.Args) < 3 {
			continue
		}
		s := SlowScript{At: e.Time.UTC(), Took: e.Duration, Client: e.ClientAddr}
		switch strings.TrimSuffix(strings.ToLower(e.Args[0]), "_ro") {
		case "evalsha":
			s.SHA = strings.ToLower(e.Args[1])
			s.Script = cmp.Or(scriptcache.Name(known, s.SHA), s.SHA)
		case "eval": // the log cuts its source short, so its SHA is unknown
			s.Script = "(EVAL)"
		case "fcall":
			s.Script = e.Args[1]
		default:
			continue
		}
		if e.Args[2] != "0" && len(e.Args) > 3 {
			s.Key = e.Args[3]
		}
		slow = append(slow, s)
	}
	slices.SortStableFunc(slow, func(a, b SlowScript) int { return cmp.Compare(b.Took, a.Took) })
	return slow, err
}

// KillScript stops the script that rdb's server is busy with, and reports
// whether there was one.
func KillScript(ctx context.Context, rdb *redis.Client) (bool, error) {
	err := rdb.ScriptKill(ctx).Err()
	switch {
	case redis.HasErrorPrefix(err, "NOTBUSY"):
		return false, nil
	case redis.HasErrorPrefix(err, "UNKILLABLE"):
		return false, errors.New("the script has written, so Redis will not kill it; wait, or fail over and use SHUTDOWN NOSAVE")
	}
	return err == nil, err
}
