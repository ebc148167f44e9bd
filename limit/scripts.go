package limit

import (
	"embed"

	"github.com/redweir/redweir/internal/batch"
)

//go:embed *.lua
var embedded embed.FS

var sources = batch.Sources{Package: "limit", FS: embedded}

// The scripts for one rule, which most calls use.
var (
	oneBucket   = defineOne("bucket.lua", "bucket_alone.lua", 6)
	oneWindow   = defineOne("window.lua", "", 6)
	oneLog      = defineOne("log.lua", "", 20)
	oneCounters = defineOne("counters.lua", "", 6)
)

// The scripts for any number of rules.
var (
	decideOp = defineAll("decide.lua", true)
	blockOp  = defineAll("decide.lua", false) // merged callers could not tell their blocks apart
	refundOp = defineAll("refund.lua", false)
	resetOp  = defineAll("reset.lua", true)
	waitOp   = defineAll("wait.lua", false)
)

// ruleCost is roughly what each rule adds to those scripts, in microseconds.
const ruleCost = 15

func defineOne(algorithm, shortcut string, cost int) *batch.Op {
	return batch.Define(batch.Op{Lane: batch.Limits, Merge: true, Cost: cost, Shortcut: shortcut}, sources, "rule.lua", algorithm, "one.lua")
}

func defineAll(script string, merge bool) *batch.Op {
	return batch.Define(batch.Op{Lane: batch.Limits, Merge: merge, Cost: 5}, sources,
		"rule.lua", "bucket.lua", "window.lua", "log.lua", "counters.lua", "all.lua", script)
}

var probeOp = batch.Define(batch.Op{Lane: batch.Limits, Merge: true, Resend: true, Cost: 1}, sources, "probe.lua")
