package check

import (
	"slices"
	"strings"

	"github.com/yuin/gopher-lua/ast"
)

var (
	blocking = set(`BLPOP BRPOP BRPOPLPUSH BLMOVE BLMPOP BZPOPMIN BZPOPMAX BZMPOP WAIT WAITAOF
		SUBSCRIBE PSUBSCRIBE SSUBSCRIBE MONITOR SAVE MIGRATE`)
	wholeKeyspace = set(`KEYS SCAN FLUSHALL FLUSHDB`)

	writing = set(`APPEND BITFIELD BITOP COPY DECR DECRBY DEL EXPIRE EXPIREAT GEOADD GEOSEARCHSTORE GETDEL GETEX GETSET
		HDEL HINCRBY HINCRBYFLOAT HMSET HSET HSETNX INCR INCRBY INCRBYFLOAT LINSERT LMOVE LPOP LPUSH LPUSHX LREM LSET LTRIM
		MSET MSETNX PERSIST PEXPIRE PEXPIREAT PFADD PFMERGE PSETEX PUBLISH RENAME RENAMENX RESTORE RPOP RPOPLPUSH RPUSH RPUSHX
		SADD SDIFFSTORE SET SETBIT SETEX SETNX SETRANGE SINTERSTORE SMOVE SPOP SREM SUNIONSTORE UNLINK
		XACK XADD XAUTOCLAIM XCLAIM XDEL XGROUP XREADGROUP XTRIM ZADD ZDIFFSTORE ZINCRBY ZINTERSTORE ZPOPMAX ZPOPMIN
		ZRANGESTORE ZREM ZREMRANGEBYLEX ZREMRANGEBYRANK ZREMRANGEBYSCORE ZUNIONSTORE`)

	newerCommands = map[string]map[string]bool{
		"Redis 7.0": set(`EXPIRETIME PEXPIRETIME LCS LMPOP ZMPOP SINTERCARD ZINTERCARD SORT_RO SPUBLISH`),
		"Redis 7.4": set(`HEXPIRE HEXPIREAT HEXPIRETIME HPERSIST HPEXPIRE HPEXPIREAT HPEXPIRETIME HPTTL HTTL`),
		"Redis 8":   set(`HGETDEL HGETEX HSETEX XACKDEL XDELEX DELEX DIGEST MSETEX INCREX`),
		"Valkey 9":  set(`DELIFEQ`),
	}
	expiring = set(`EXPIRE EXPIREAT PEXPIRE PEXPIREAT`)
)

// Where commands take their keys. Any other takes one, first.
var (
	noKey = set(`ACL CLIENT CLUSTER COMMAND CONFIG DBSIZE ECHO FLUSHALL FLUSHDB INFO KEYS LASTSAVE PING PSUBSCRIBE PUBLISH PUBSUB
		RANDOMKEY ROLE SCAN SCRIPT SELECT SLOWLOG SPUBLISH SSUBSCRIBE SUBSCRIBE TIME WAIT WAITAOF XREAD XREADGROUP`)
	allKeys   = set(`DEL EXISTS MGET PFCOUNT PFMERGE SDIFF SDIFFSTORE SINTER SINTERSTORE SUNION SUNIONSTORE TOUCH UNLINK`)
	twoKeys   = set(`COPY GEOSEARCHSTORE LCS LMOVE RENAME RENAMENX RPOPLPUSH SMOVE ZRANGESTORE`)
	secondKey = set(`BITOP LMPOP MEMORY MSETEX OBJECT SINTERCARD XGROUP XINFO ZDIFF ZINTER ZINTERCARD ZMPOP ZUNION`)
)

// takesKey reports whether a command's ith argument, from 0, is a key.
func takesKey(command string, i int) bool {
	switch {
	case noKey[command]:
		return false
	case allKeys[command]:
		return true
	case twoKeys[command]:
		return i < 2
	case secondKey[command]:
		return i == 1
	case command == "MSET", command == "MSETNX":
		return i%2 == 0
	}
	return i == 0
}

// command checks a call, if it runs a Redis command whose name can be seen.
func (c *checker) command(e *ast.FuncCallExpr) {
	function := c.builtin(e.Func)
	if function != "redis.call" && function != "redis.pcall" || len(e.Args) == 0 {
		return
	}
	words := make([]string, len(e.Args))
	for i, arg := range e.Args {
		words[i] = strings.ToUpper(c.text(arg))
	}
	name, line := words[0], e.Line()
	switch {
	case name == "":
		return
	case blocking[name], strings.HasPrefix(name, "XREAD") && slices.Contains(words, "BLOCK"):
		c.report(line, Blocking, "%s blocks, and a script cannot wait", name)
	case wholeKeyspace[name]:
		c.report(line, Blocking, "%s goes through the whole keyspace while every other client waits", name)
	case c.readOnly && writing[name]:
		c.report(line, ReadOnly, "%s writes, and the script is declared read-only", name)
	}
	// With pcall, a script can try a feature and do without it.
	if feature, server := newer(words); server != "" && function == "redis.call" {
		c.report(line, Version, "%s needs %s", feature, server)
	}
	for i, arg := range e.Args[1:] {
		if takesKey(name, i) && c.madeUp(arg) {
			c.report(line, Key, "a key of %.40q does not come from KEYS", name)
		}
	}
}

// newer returns what a command uses that Redis 6.2 lacks, and which server has it.
func newer(words []string) (feature, server string) {
	name, options := words[0], words[min(3, len(words)):]
	for server, commands := range newerCommands {
		if commands[name] {
			return name, server
		}
	}
	switch {
	case expiring[name] && len(options) > 0:
		return name + " with a condition", "Redis 7.0"
	case name == "SET" && slices.Contains(options, "NX") && slices.Contains(options, "GET"):
		return "SET with both NX and GET", "Redis 7.0"
	case name == "SET" && slices.Contains(options, "IFEQ"):
		return "SET with IFEQ", "Redis 8 or Valkey"
	}
	return "", ""
}
