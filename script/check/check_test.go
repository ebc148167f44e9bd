package check

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/redweir/redweir/internal/batch"
	"github.com/redweir/redweir/internal/lua"

	// Every package that has scripts.
	_ "github.com/redweir/redweir/cache"
	_ "github.com/redweir/redweir/counter"
	_ "github.com/redweir/redweir/ids"
	_ "github.com/redweir/redweir/limit"
	_ "github.com/redweir/redweir/lock"
	_ "github.com/redweir/redweir/stock"
)

func one(source string) []Finding {
	return File(fstest.MapFS{"a.lua": {Data: []byte(source)}}, "a.lua")
}

func TestEachMistakeIsFoundOnItsLine(t *testing.T) {
	for rule, sources := range map[Rule][]string{
		Syntax: {"local x = = 1", "if true then", "goto done ::done::", "break", "return 7 // 2", "return 'open", "-- redweir:include gone.lua"},
		Global: {
			"total = 1", "function f() end", "local a; a, b = 1, 2", "return totl", "print(1)", "do local x end return x",
			"for i = 1, 2 do end return i", "return table.unpack({})", "redis.cal('PING')", "string.trim = 1", "local x = x",
			"return { [missing] = 1 }", "return redis.VERSION or 0", "local t = {} function t.f() return self end",
		},
		Key: {
			"redis.call('GET', 'total')", "redis.call('get', KEYS[1] .. ':n')", "redis.pcall('GET', ARGV[1])",
			"local k = 'user:' .. ARGV[1] redis.call('GET', k)", "redis.call('DEL', KEYS[1], 'other')",
			"redis.call('GET', string.format('u:%s', ARGV[1]))", "redis.call('DEL', unpack(ARGV))",
			"for _, k in ipairs(redis.call('SMEMBERS', KEYS[1])) do redis.call('DEL', k) end",
			"local call, get = redis.call, 'GET' call(get, 'total')", "redis.call('MSET', KEYS[1], 1, 'b', 2)",
			"redis.call('RENAME', KEYS[1], 'b')", "local k; local function f() redis.call('GET', k) end k = 'a' f()",
		},
		Blocking: {
			"redis.call('KEYS', '*')", "redis.call('scan', 0)", "redis.call('FLUSHDB')", "redis.call('BLPOP', KEYS[1], 0)",
			"redis.call('XREAD', 'block', 0, 'STREAMS', KEYS[1], '$')",
		},
		Version: {
			"redis.call('LMPOP', 1, KEYS[1], 'LEFT')", "redis.call('HEXPIRE', KEYS[1], 1, 'FIELDS', 1, 'f')",
			"redis.call('PEXPIRE', KEYS[1], 1, 'GT')", "redis.call('SET', KEYS[1], 1, 'NX', 'GET')",
			"return redis.REDIS_VERSION", "server.call('PING')", "return ARGV[1] or redis.REDIS_VERSION",
		},
		ReadOnly: {"redis.call('SET', KEYS[1], 1)\n-- redweir:readonly"},
	} {
		for _, source := range sources {
			got := one("-- A comment.\n\n" + source)
			if len(got) != 1 || got[0].Rule != rule || got[0].File != "a.lua" || got[0].Line != 3 {
				t.Errorf("%s: got %q, want one %s finding on line 3", source, got, rule)
			}
		}
	}
	if got := one("#!lua\nreturn 1"); len(got) != 1 || got[0].Rule != Version || got[0].Line != 1 {
		t.Errorf("a shebang gave %q", got)
	}
}

func TestSoundScriptsRaiseNoAlarm(t *testing.T) {
	for _, source := range []string{
		"",
		"local function f(n) return n > 0 and f(n - 1) end return f(1)",
		"repeat local done = true until done",
		"local t = { total = 1 } function t:get() return self.total end t.n = t:get()",
		"local print, string = tostring, {} print(string.anything)",
		"local function get(key) return redis.call('GET', key) end return get(KEYS[1])",
		"for _, k in ipairs(KEYS) do redis.call('DEL', k) end redis.call('DEL', unpack(KEYS))",
		"local k = '' k = KEYS[1] redis.call('SET', k, 'value', 'PX', ARGV[1])",
		"local a, b = unpack(KEYS) redis.call('SMOVE', a, b, 'member') redis.call('MSET', a, 'x', b, 'y')",
		"local k = KEYS[tonumber(ARGV[1])] redis.call('HSET', k, 'KEYS', 'BLPOP')",
		"local t = cjson.decode(ARGV[1]) t.key = KEYS[1] redis.call('GET', t.key)",
		"redis.call('PUBLISH', 'channel', 'm') redis.call('XGROUP', 'CREATE', KEYS[1], 'g', '$') redis.call('TIME')",
		"redis.pcall('SPUBLISH', 'channel', 'm')",
		"return (redis.REDIS_VERSION_NUM or 0) >= 0x070200",
		"-- redis.call('KEYS', '*')\nreturn 'x = 1'",
		"-- redweir:readonly\nreturn redis.call('GET', KEYS[1])",
	} {
		if got := one(source); len(got) > 0 {
			t.Errorf("%s: got %q", source, got)
		}
	}
	if got := All(os.DirFS("../testdata/recipes")); len(got) > 0 {
		t.Errorf("the recipes gave %q", got)
	}
}

func TestAnIncludedFileIsCheckedInPlaceAndReportedOnce(t *testing.T) {
	includer := &fstest.MapFile{Data: []byte("local given = 1\n-- redweir:include lib.lua\nreturn offered")}
	got := fmt.Sprint(All(fstest.MapFS{
		"a.lua": includer, "b.lua": includer, "c.lua": {Data: []byte("'")},
		"lib.lua": {Data: []byte("local offered = given\nreturn_ = 1")},
	}))
	if strings.Count(got, ".lua:") != 2 || !strings.Contains(got, "c.lua:1: ") || !strings.Contains(got, "lib.lua:2: ") {
		t.Fatalf("got %s", got)
	}
}

func TestBuiltinScriptsRaiseNoAlarmAndHaveDistinctNames(t *testing.T) {
	var names []string
	for _, s := range batch.Builtin() {
		for _, finding := range inspect(s, false) {
			t.Errorf("%s: %v", s.Name, finding)
		}
		if slices.Contains(names, s.Name) {
			t.Errorf("two scripts are called %s", s.Name)
		}
		names = append(names, s.Name)
	}

	files, err := fs.Glob(os.DirFS("../.."), "*/*.lua")
	if err != nil || len(files) == 0 {
		t.Fatalf("found %q, %v", files, err)
	}
	for _, file := range files {
		if _, err := os.Stat(path.Join("../..", path.Dir(file), "go.mod")); err == nil {
			continue // another module's
		}
		if !slices.ContainsFunc(names, func(name string) bool { return path.Dir(name) == path.Dir(file) }) {
			t.Fatalf("this test must import %s", path.Dir(file))
		}
	}
}

func FuzzReadingAScriptKeepsItsSyntaxAndNeverPanics(f *testing.F) {
	for _, seed := range []string{
		"local a, b = 1, 2 --[[x]] return a--b\n", "return [==[a]]\n]==], 'a\\\n'", "local f = function(...) return arg end", "for k in a do end", "x.y:z''",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		broken := func(findings []Finding) bool {
			return slices.ContainsFunc(findings, func(f Finding) bool { return f.Rule == Syntax })
		}
		got := one(source)
		// The parser stops at a NUL, and takes some comments that Redis does not.
		plain := !strings.ContainsAny(source, "\x00\r") && !strings.Contains(source, "redweir:")
		if plain && broken(got) && !broken(inspect(lua.Join(lua.File{Name: "a.lua", Source: source}), false)) {
			t.Fatalf("valid as written, but gave %q", got)
		}
	})
}
