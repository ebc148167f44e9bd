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

func (c *checker) member(e *ast.AttrGetExpr) {
	library, named := e.Object.(*ast.IdentExpr)
	name, literal := e.Key.(*ast.StringExpr)
	if named && literal && c.resolve(library) == nil && members[library.Value] != nil && !members[library.Value][name.Value] {
		c.missing(e.Line(), library.Value+"."+name.Value)
	}
}

// defaultsNewerName reports whether e is like "redis.REDIS_VERSION_NUM or 0", which works on every server.
func defaultsNewerName(e *ast.LogicalOpExpr) bool {
	member, ok := e.Lhs.(*ast.AttrGetExpr)
	if !ok || e.Operator != "or" {
		return false
	}
	library, named := member.Object.(*ast.IdentExpr)
	name, literal := member.Key.(*ast.StringExpr)
	return named && literal && newerNames[library.Value+"."+name.Value] != ""
}

func (c *checker) missing(line int, name string) {
	if server, ok := newerNames[name]; ok {
		c.report(line, Version, "%s needs %s", name, server)
	} else {
		c.report(line, Global, "%.100q is not defined", name)
	}
}
