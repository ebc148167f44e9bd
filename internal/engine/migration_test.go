package engine_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/redweir/redweir/cache"
	"github.com/redweir/redweir/internal/batch"
	"github.com/redweir/redweir/internal/testkit/redistest"
	"github.com/redweir/redweir/internal/testkit/suite"
	"github.com/redweir/redweir/lock"
)

// A script runs in a slot that is migrating away if all its keys are still there. But once it
// has deleted one, it can no longer use that key.
func TestNoScriptIsLeftHalfDoneByAMigration(t *testing.T) {
	t.Parallel()
	d, _ := start(t, func() (*redistest.Cluster, error) {
		return redistest.StartCluster(3, 0, "--maxmemory", "1gb", "--maxmemory-policy", "volatile-lru")
	})
	for name, test := range map[string]func(*testing.T, *redistest.Cluster, *suite.Env){
		"a resend keeps its receipt":              aResendKeepsItsReceipt,
		"a call with a barrier waits for the end": aCallWithABarrierWaits,
		"a renewal keeps its lock":                aRenewalKeepsItsLock,
		"a failed load is recorded":               aFailedLoadIsRecorded,
	} {
		t.Run(name, func(t *testing.T) { test(t, d, suite.On(t, d)) })
	}
}

// migrate begins to move the slot of key, and returns the primary that it leaves.
func migrate(t *testing.T, d *redistest.Cluster, key string) (*redistest.Migration, *redistest.Server) {
	t.Helper()
	slot, from, err := d.Locate(key)
	suite.Check(t, err)
	others := slices.DeleteFunc(slices.Clone(d.Primaries()), func(s *redistest.Server) bool { return s == from })
	return suite.Must(d.MigrateSlot(slot, others[0]))(t), from
}

// finishAfterARefusal lets a call meet the migration, and then ends that.
func finishAfterARefusal(t *testing.T, d *redistest.Cluster, env *suite.Env, m *redistest.Migration, send func()) {
	t.Helper()
	refused := func() (n int) {
		for _, s := range d.Primaries() {
			n += refusals(s, "TRYAGAIN")
		}
		return n
	}
	before := refused()
	send()
	env.Eventually(t, "it is told to try again", func() bool { return refused() > before })
	suite.Check(t, m.Finish())
}

func aResendKeepsItsReceipt(t *testing.T, d *redistest.Cluster, env *suite.Env) {
	c, link := env.Faulty()
	key := "{" + env.Prefix + "}"
	link.DropReply(key) // so that the barrier's key exists too
	suite.Check(t, tryFor(long, c, addConfirmed, key))

	ran := link.DropReplyAndRefuse(key)
	second := background(func() error { return tryFor(long, c, addConfirmed, key) })
	<-ran
	migration, _ := migrate(t, d, key)
	finishAfterARefusal(t, d, env, migration, link.Heal)
	suite.Check(t, <-second)
	wantNumber(t, env.Redis(), key, 2)
}

var addAnew = batch.Define(batch.Op{Lane: batch.Writes, Receipt: true}, batch.Sources{Package: "engine_test", FS: fstest.MapFS{"anew.lua": {Data: []byte(`
local key
return serve(function(k) key = k end, function()
  local n = int((redis.call('GET', key) or 0) + 1)
  redis.call('DEL', key)
  redis.call('SET', key, n)
  return n
end)`)}}}, "anew.lua")

func aCallWithABarrierWaits(t *testing.T, d *redistest.Cluster, env *suite.Env) {
	c, link := env.Faulty()
	key := "{" + env.Prefix + "}"
	link.DropReply(key)
	suite.Check(t, tryFor(long, c, addAnew, key))

	migration, _ := migrate(t, d, key)
	var second <-chan error
	finishAfterARefusal(t, d, env, migration, func() { second = background(func() error { return tryFor(long, c, addAnew, key) }) })
	suite.Check(t, <-second)
	wantNumber(t, env.Redis(), key, 2)
}

// keyOfKind returns the test's main key of a kind.
func keyOfKind(env *suite.Env, kind string) string {
	for _, key := range env.Keys() {
		if strings.HasPrefix(key, env.Prefix+kind+":") && strings.HasSuffix(key, "}") {
			return key
		}
	}
	return ""
}

func aRenewalKeepsItsLock(t *testing.T, d *redistest.Cluster, env *suite.Env) {
	lease := suite.Must(lock.NewMutex(env.Client(), "m", lock.WithTTL(6*time.Second)).Lock(t.Context()))(t)
	key := keyOfKind(env, "lock")
	// A renewal takes the queue's key too. A real waiter's place could lapse meanwhile.
	suite.Check(t, env.Redis().Do(t.Context(), "ZADD", key+":queue", -1, "!note").Err())

	migration, from := migrate(t, d, key)
	stored := func() string { return from.Admin().Get(t.Context(), key).Val() }
	before := stored()
	env.Eventually(t, "it is renewed", func() bool { return stored() != before })
	suite.Equal(t, "the lock's key is still there", stored() != "", true)
	suite.Check(t, migration.Finish())
	suite.Check(t, lease.Unlock())
}

func aFailedLoadIsRecorded(t *testing.T, d *redistest.Cluster, env *suite.Env) {
	entries := cache.New[int](env.Client(), "c", time.Hour)
	loading, migrating := make(chan struct{}), make(chan struct{})
	load := background(func() error {
		return suite.ErrOf(entries.GetOrSet(t.Context(), "k", func(context.Context) (int, error) {
			close(loading)
			<-migrating
			return 0, context.DeadlineExceeded
		}))
	})
	<-loading
	key := keyOfKind(env, "cache")
	migration, from := migrate(t, d, key)
	close(migrating)
	suite.WantErr(t, <-load, context.DeadlineExceeded)
	env.Eventually(t, "the failure is stored", func() bool { return from.Admin().HExists(t.Context(), key, "failed").Val() })
	suite.Check(t, migration.Finish())
}
