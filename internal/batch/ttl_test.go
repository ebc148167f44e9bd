package batch_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/redweir/redweir/internal/batch"
	"github.com/redweir/redweir/internal/engine"
	"github.com/redweir/redweir/internal/testkit/suite"
)

var ttlSteps = batch.Define(batch.Op{Lane: batch.Plain}, batch.Sources{Package: "ttl_test", FS: fstest.MapFS{"steps.lua": {Data: []byte(`
local key
return serve(function(k) key = k end, function(...)
  for _, step in ipairs({ ... }) do
    local verb, ms = string.match(step, '^(%a+) ?(%d*)$')
    if verb == 'set' then
      set_expiring(key, '', ms)
    elseif verb == 'expire' then
      expire(key, ms)
    elseif verb == 'keep' then
      redis.call('SET', key, '')
    else
      error('failed', 0)
    end
  end
  return ttl_of(key)
end)`)}}}, "steps.lua")

func TestAKeyEndsAScriptWithTheTTLThatItWasLastGiven(t *testing.T) {
	const slack = 5 * time.Second
	suite.Run(t, func(t *testing.T, env *suite.Env) {
		runner := (*engine.Client)(env.Client()).Runner()
		for steps, want := range map[string]time.Duration{
			"set 20000":               20 * time.Second,
			"set 20000,set 90000":     90 * time.Second,
			"keep,expire 90000":       90 * time.Second,
			"set 90000,expire 20000":  20 * time.Second,
			"keep,expire 20000,fail":  20 * time.Second,
			"keep,expire 20000,keep":  -1,
			"expire 20000,set 600000": 10 * time.Minute,
		} {
			key := env.Prefix + steps
			result, err := runner.Do(t.Context(), batch.Call{Op: ttlSteps, Keys: []string{key}, Args: strings.Split(steps, ",")})
			suite.Equal(t, steps+" fails", err != nil, strings.HasSuffix(steps, "fail"))
			seen := []time.Duration{env.Redis().PTTL(t.Context(), key).Val()}
			if err == nil && want > 0 {
				seen = append(seen, time.Duration(result.Reply.Int())*time.Millisecond)
			}
			for _, ttl := range seen {
				if ttl > want || ttl < max(want-slack, -1) {
					t.Errorf("%s: after the script and within it, the TTL is %v, want %v", steps, seen, want)
				}
			}
		}
	})
}

func TestScriptsLeaveTTLsToOneFile(t *testing.T) {
	exempt := []string{
		"ttl.lua",
		"acquire_idle.lua", "bucket_alone.lua", // the script ends once they have written
		"admit.lua", "periods.lua", // see written.lua
		"sweep.lua", // it sets no TTL
	}
	command := regexp.MustCompile(`'(P?EXPIRE|[PE]X|P?TTL|P?SETEX)'`)
	for _, script := range batch.Builtin() {
		for _, f := range filesOf(script) {
			if found := command.FindString(f.Source); found != "" && !slices.Contains(exempt, f.Name) {
				t.Errorf("%s: %s has %s", script.Name, f.Name, found)
			}
		}
	}
}
