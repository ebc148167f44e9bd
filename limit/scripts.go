package limit

import (
	"embed"
	"slices"

	"github.com/redweir/redweir/internal/batch"
)

//go:embed *.lua
var embedded embed.FS

var sources = batch.Sources{Package: "limit", FS: embedded}

// shortcut admits calls that fit under buckets and windows.
const shortcut = "pin.lua written.lua arithmetic.lua bucket_state.lua admit.lua admit_shortcut.lua"

// The scripts for one clause, which most calls use.
var (
	oneBucket   = defineOne(batch.Op{Cost: 6, Shortcut: "bucket_alone.lua " + shortcut}, "bucket.lua")
	oneWindow   = defineOne(batch.Op{Cost: 7, Shortcut: shortcut}, "window.lua")
	oneLog      = defineOne(batch.Op{Cost: 20}, "log.lua", "lib/collections.lua")
	oneCounters = defineOne(batch.Op{Cost: 7}, "counters.lua")
)

// The scripts for any number of clauses. A charge that lands late only counts against its
// key, as its caller was told it might. The others could undo a later answer, so they
// have a barrier.
var (
	ratesOp  = defineRates(batch.Op{Merge: true, Shortcut: shortcut}, "rates_only.lua", "all.lua", "decide.lua")
	blockOp  = defineRates(batch.Op{Shortcut: shortcut}, "rates_only.lua", "all.lua", "decide.lua") // merged callers could not tell their blocks apart
	decideOp = defineAll(batch.Op{Merge: true}, "decide.lua")
	holdOp   = defineAll(batch.Op{Barrier: true}, "decide.lua") // a slot must not be taken after its release
	settleOp = defineQueued(batch.Op{Barrier: true}, "receipt_state.lua", "settle.lua")
	redeemOp = defineQueued(batch.Op{Barrier: true, Resend: true}, "receipt_state.lua", "settle.lua") // with a receipt
	resetOp  = defineQueued(batch.Op{Barrier: true, Merge: true, ReceiptForRequests: true}, "reset.lua")
	turnOp   = defineQueued(batch.Op{Barrier: true}, "wait.lua")
	leaveOp  = defineQueued(batch.Op{Resend: true}, "wait.lua")
)

// These keep out of the limits' lane, so that a flood of decisions cannot cost a slot.
var (
	slotOp = batch.Define(batch.Op{Lane: batch.Plain, Resend: true, Pins: true, Evictable: true, Cost: 30}, sources,
		"lib/collections.lua", "lib/expiry.lua", "lib/queue.lua", "front.lua", "inflight.lua", "slot.lua")
	receiptOp = batch.Define(batch.Op{Lane: batch.Plain, Resend: true, Barrier: true, Evictable: true, Cost: 8}, sources, "receipt_state.lua", "receipt_store.lua")
)

var probeOp = batch.Define(batch.Op{Lane: batch.Limits, Merge: true, Resend: true, Evictable: true, Cost: 1}, sources, "probe.lua")

// clauseCost is roughly what each key adds to the scripts for any number of clauses, in microseconds.
const clauseCost = 15

func defineOne(op batch.Op, algorithm string, libraries ...string) *batch.Op {
	op.Lane, op.Merge, op.Evictable = batch.Limits, true, true
	return batch.Define(op, sources, append(libraries, "arithmetic.lua", "clause.lua", "written.lua", "periods.lua", algorithm, "one.lua", "one_"+algorithm)...)
}

func defineRates(op batch.Op, files ...string) *batch.Op {
	op.Lane, op.Evictable, op.Cost = batch.Limits, true, 5
	algorithms := []string{
		"lib/collections.lua", "arithmetic.lua", "bucket_state.lua", "clause.lua", "written.lua", "periods.lua",
		"bucket.lua", "window.lua", "log.lua", "counters.lua",
	}
	return batch.Define(op, sources, slices.Concat(algorithms, files)...)
}

func defineAll(op batch.Op, files ...string) *batch.Op {
	return defineRates(op, append([]string{"lib/expiry.lua", "inflight.lua", "ban.lua", "all.lua"}, files...)...)
}

func defineQueued(op batch.Op, files ...string) *batch.Op {
	return defineAll(op, append([]string{"lib/queue.lua", "front.lua"}, files...)...)
}
