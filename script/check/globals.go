package check

import (
	"strings"

	"github.com/yuin/gopher-lua/ast"
)

// set returns the set of the words in text.
func set(text string) map[string]bool {
	words := map[string]bool{}
	for word := range strings.FieldsSeq(text) {
		words[word] = true
	}
	return words
}

// What every supported server gives a script.
var (
	globals = set(`KEYS ARGV redis cjson cmsgpack struct bit string table math coroutine _G _VERSION
		assert collectgarbage error gcinfo getmetatable ipairs load loadstring next pairs pcall
		rawequal rawget rawset select setmetatable tonumber tostring type unpack xpcall`)

	members = map[string]map[string]bool{
		"redis": set(`call pcall error_reply status_reply sha1hex log setresp set_repl replicate_commands breakpoint debug
			LOG_DEBUG LOG_VERBOSE LOG_NOTICE LOG_WARNING REPL_ALL REPL_AOF REPL_NONE REPL_REPLICA REPL_SLAVE`),
		"string": set(`byte char dump find format gfind gmatch gsub len lower match rep reverse sub upper`),
		"table":  set(`concat foreach foreachi getn insert maxn remove setn sort`),
		"math": set(`abs acos asin atan atan2 ceil cos cosh deg exp floor fmod frexp huge ldexp log log10 max min
			mod modf pi pow rad random randomseed sin sinh sqrt tan tanh`),
	}
)

// newerNames gives the first server that has each.
var newerNames = map[string]string{
	"redis.acl_check_cmd":     "Redis 7.0",
	"redis.REDIS_VERSION":     "Redis 7.0",
	"redis.REDIS_VERSION_NUM": "Redis 7.0",
	"os":                      "Redis 7.4",
	"server":                  "Valkey",
}

func (c *checker) global(name *ast.IdentExpr) {
	if !globals[name.Value] {
		c.missing(name.Line(), name.Value)
	}
}

// dotted splits an expression such as redis.call. ok is false for any other kind.
func dotted(e ast.Expr) (library *ast.IdentExpr, name string, ok bool) {
	get, ok := e.(*ast.AttrGetExpr)
	if !ok {
		return nil, "", false
	}
	library, named := get.Object.(*ast.IdentExpr)
	key, literal := get.Key.(*ast.StringExpr)
	if !named || !literal {
		return nil, "", false
	}
	return library, key.Value, true
}

func (c *checker) member(e *ast.AttrGetExpr) {
	library, name, ok := dotted(e)
	if ok && c.resolve(library) == nil && members[library.Value] != nil && !members[library.Value][name] {
		c.missing(e.Line(), library.Value+"."+name)
	}
}

// defaultsNewerName reports whether e is like "redis.REDIS_VERSION_NUM or 0", which works on every server.
func defaultsNewerName(e *ast.LogicalOpExpr) bool {
	library, name, ok := dotted(e.Lhs)
	return ok && e.Operator == "or" && newerNames[library.Value+"."+name] != ""
}

func (c *checker) missing(line int, name string) {
	if server, ok := newerNames[name]; ok {
		c.report(line, Version, "%s needs %s", name, server)
	} else {
		c.report(line, Global, "%.100q is not defined", name)
	}
}
