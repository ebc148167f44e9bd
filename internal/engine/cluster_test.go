package engine_test

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"
	"weak"

	"github.com/redis/go-redis/v9"

	"github.com/redweir/redweir"
	"github.com/redweir/redweir/internal/batch"
	"github.com/redweir/redweir/internal/testkit/redistest"
	"github.com/redweir/redweir/internal/testkit/suite"
)

// keysOn returns n keys, each with a hash tag of its own, that primary serves.
func keysOn(t *testing.T, d *redistest.Cluster, primary *redistest.Server, n int) (keys []string) {
	t.Helper()
	for i := 0; len(keys) < n; i++ {
		key := "{" + t.Name() + strconv.Itoa(i) + "}"
		_, owner, err := d.Locate(key)
		if suite.Check(t, err); owner == primary {
			keys = append(keys, key)
		}
	}
	return keys
}

func keyOn(t *testing.T, d *redistest.Cluster, primary *redistest.Server) string {
	t.Helper()
	return keysOn(t, d, primary, 1)[0]
}

func TestCluster(t *testing.T) {
	t.Parallel()
	d, _ := start(t, func() (*redistest.Cluster, error) { return redistest.StartCluster(3, 0) })
	for name, test := range map[string]func(*testing.T, *redistest.Cluster, *suite.Env){
		"calls follow a slot that migrates":                 callsFollowAMigration,
		"a stalled node holds up only its own keys":         aStalledNodeHoldsUpOnlyItsOwnKeys,
		"mixing slots stops for good at a CROSSSLOT":        mixingStopsAtCrossSlot,
		"keys in two slots fail only their own call":        twoSlotsFailOnlyTheirCall,
		"a client of one node is told what it should be":    aPlainClientIsTold,
		"a waiter is woken on the node that its slot is on": wakeUpsFollowAMigration,
	} {
		t.Run(name, func(t *testing.T) { test(t, d, suite.On(t, d)) })
	}
}

func callsFollowAMigration(t *testing.T, d *redistest.Cluster, env *suite.Env) {
	c, from, to := env.Client(), d.Primaries()[0], d.Primaries()[1]
	tag := keyOn(t, d, from)
	stays, goes, fresh := tag+"stays", tag+"goes", tag+"fresh"
	all := []string{stays, goes, fresh}
	flood := func(keys ...string) {
		suite.Check(t, errors.Join(together(20*len(keys), func(i int) error { return tryFor(long, c, addOnce, keys[i%len(keys)]) })...))
	}
	flood(stays, goes)

	slot, _, err := d.Locate(tag)
	suite.Check(t, err)
	migration, err := d.MigrateSlot(slot, to)
	suite.Check(t, err)
	suite.Check(t, migration.MoveKeys(goes))
	flood(all...)
	// Its receipt is on neither side, so it has to wait for the end.
	var split <-chan error
	finishAfterARefusal(t, d, env, migration, func() { split = background(func() error { return tryFor(long, c, addConfirmed, stays) }) })
	suite.Check(t, <-split)
	flood(all...)

	for i, want := range []int{61, 60, 40} {
		wantNumber(t, to.Admin(), all[i], want)
	}
}

func aStalledNodeHoldsUpOnlyItsOwnKeys(t *testing.T, d *redistest.Cluster, env *suite.Env) {
	c, stalled := env.Client(), d.Primaries()[0]
	slow, quick := keyOn(t, d, stalled), keyOn(t, d, d.Primaries()[1])
	suite.Check(t, errors.Join(try(c, addConfirmed, slow), try(c, addConfirmed, quick)))
	suite.Check(t, stalled.Pause())
	held := background(func() error { return tryFor(long, c, addConfirmed, slow) })
	err := errors.Join(together(50, func(int) error { return try(c, addConfirmed, quick) })...)
	waiting := len(held) == 0
	suite.Check(t, errors.Join(stalled.Resume(), err, <-held))
	if !waiting {
		t.Fatal("the stalled node answered")
	}
	wantNumber(t, env.Redis(), slow, 2)
}

// posing makes a server claim to be one process, as some proxies do.
func posing(ctx context.Context, cmds []redis.Cmder, next redis.ProcessPipelineHook) error {
	err := next(ctx, cmds)
	for _, cmd := range named(cmds, "hello") {
		cmd.SetVal([]any{"server", "redis", "mode", "standalone"})
	}
	for _, cmd := range named(cmds, "info") {
		text, _ := cmd.Text()
		cmd.SetVal(strings.Replace(text, "_mode:cluster", "_mode:standalone", 1))
	}
	return err
}

// addToAll adds 1 to each key, all in one pipeline.
func addToAll(t *testing.T, c *redweir.Client, keys []string, more ...batch.Call) []error {
	for _, key := range keys {
		more = append(more, call(addOnce, key, "1"))
	}
	failures := make([]error, len(more))
	inner(c).Runner().DoAll(t.Context(), more, func(i int, _ batch.Result, err error) { failures[i] = err })
	return failures
}

func mixingStopsAtCrossSlot(t *testing.T, d *redistest.Cluster, env *suite.Env) {
	node := d.Primaries()[2]
	rdb := suite.On(t, node).NewRedis(nil)
	rdb.AddHook(suite.PipelineHook(posing))
	c, keys, before := env.ClientOn(rdb), keysOn(t, d, node, 5), refusals(node, "CROSSSLOT")
	for range 3 {
		suite.Check(t, errors.Join(addToAll(t, c, keys)...))
	}
	if n := refusals(node, "CROSSSLOT") - before; n != 1 {
		t.Fatalf("met CROSSSLOT %d times, want once", n)
	}
	for _, key := range keys {
		wantNumber(t, env.Redis(), key, 3)
	}
}

func twoSlotsFailOnlyTheirCall(t *testing.T, d *redistest.Cluster, env *suite.Env) {
	keys := keysOn(t, d, d.Primaries()[0], 2)
	failures := addToAll(t, env.Client(), keys, batch.Call{Op: addOnce, Keys: keys, Args: []string{"1"}})
	wantUnrun(t, failures[0])
	suite.WantMention(t, failures[0], "CROSSSLOT")
	suite.Check(t, errors.Join(failures[1:]...))
	wantNumber(t, env.Redis(), keys[0], 1)
}

func aPlainClientIsTold(t *testing.T, d *redistest.Cluster, _ *suite.Env) {
	err := try(suite.On(t, d.Primaries()[0]).Client(), addOnce, keyOn(t, d, d.Primaries()[1]))
	wantUnrun(t, err)
	suite.WantMention(t, err, "ClusterClient")
}

func wakeUpsFollowAMigration(t *testing.T, d *redistest.Cluster, env *suite.Env) {
	c, from, to := env.Client(), d.Primaries()[1], d.Primaries()[2]
	key := keyOn(t, d, from)
	suite.Check(t, try(c, addOnce, key))
	listener := inner(c).Hub().Follow(key, key)
	defer listener.Close()
	wantWoken(t, listener)

	slot, _, err := d.Locate(key)
	suite.Check(t, err)
	migration, err := d.MigrateSlot(slot, to)
	suite.Check(t, err)
	suite.Check(t, migration.Finish())
	suite.Check(t, try(c, addOnce, key))
	env.Eventually(t, "only the new node has the subscription", func() bool {
		suite.Check(t, listener.Wait(t.Context(), time.Millisecond))
		return subscribers(from.Admin(), key) == 0 && subscribers(to.Admin(), key) == 1
	})
}

func TestANodeThatHasBeenReplacedIsFreed(t *testing.T) {
	d, env := startReplicatedCluster(t)
	c, old := env.Client(), d.Primaries()[0]
	key := keyOn(t, d, old)
	suite.Check(t, try(c, addOnce, key))
	node := weak.Make(suite.Must(inner(c).Topology().Primary(t.Context(), key))(t))
	suite.Check(t, d.Failover(d.ReplicasOf(old)[0]))
	suite.Check(t, tryFor(long, c, addOnce, key))
	env.Eventually(t, "the node is collected", func() bool {
		runtime.GC()
		time.Sleep(500 * time.Millisecond)
		return node.Value() == nil
	})
	suite.Check(t, try(c, addOnce, key))
}
