package batch

import (
	"slices"
	"time"
)

const (
	// scriptBudget is the server time, in microseconds, that one script call
	// should stay within: nothing else runs meanwhile.
	scriptBudget = 1000
	// maxEntries and maxTimes are what one byte of the shape can count.
	maxEntries = 255
	maxTimes   = 255
)

// part is the calls of one Op on the same keys. It takes calls until it first
// leaves its lane, and is then resent as it is.
type part struct {
	op    *Op
	keys  []string
	calls []*pending
	first [1]*pending // spares most parts an allocation

	cost    int
	load    int // cost, and a microsecond of the client's time for each merged call
	entries int // calls after merging
	times   int // length of the last run of merged calls

	receipt  receipt
	doubted  bool      // an attempt may have run
	repeated bool      // one is known to have
	strays   int       // attempts that went unanswered
	failures int       // attempts that settled nothing
	failing  time.Time // since the first of them
	alone    bool      // shares its script call with no other part
	asking   bool      // is following an ASK redirect
}

func newPart(p *pending) *part {
	pt := &part{op: p.Op, keys: p.Keys, alone: p.Op.bare}
	pt.calls = pt.first[:0]
	pt.add(p)
	return pt
}

// takes adds p if it belongs in the part, which may be nil, and there is room. It
// returns the load that p adds, or 0.
func (pt *part) takes(p *pending) int {
	if pt == nil || pt.op != p.Op || !slices.Equal(pt.keys, p.Keys) {
		return 0
	}
	before := pt.load
	pt.add(p)
	return pt.load - before
}

// add takes p, unless the part is full.
func (pt *part) add(p *pending) {
	if n := len(pt.calls); n > 0 && pt.merges(pt.calls[n-1], p, pt.times) {
		pt.times++
		pt.load++
	} else {
		cost := max(p.Op.Cost+p.Cost, 1)
		if n > 0 && (pt.entries == maxEntries || pt.cost+cost > scriptBudget) {
			return
		}
		pt.cost, pt.load, pt.entries, pt.times = pt.cost+cost, pt.load+cost, pt.entries+1, 1
	}
	pt.calls = append(pt.calls, p)
}

func loadOf(parts []*part) (load int64) {
	for _, pt := range parts {
		load += int64(pt.load)
	}
	return load
}

// merges reports whether next can extend a run of times calls that ends in last.
func (pt *part) merges(last, next *pending, times int) bool {
	return pt.op.Merge && times < maxTimes && slices.Equal(last.Args, next.Args)
}

// run returns how many calls, from the ith on, are sent as one.
func (pt *part) run(i int) int {
	n := 1
	for i+n < len(pt.calls) && pt.merges(pt.calls[i], pt.calls[i+n], n) {
		n++
	}
	return n
}

// retain keeps the calls for which keep is true, and reports whether there are
// any. keep must finish the others.
func (pt *part) retain(keep func(*pending) bool) bool {
	if pt.op.Receipt && pt.doubted {
		// The receipt lists replies by position, so every call keeps its place.
		kept := false
		for _, p := range pt.calls {
			kept = keep(p) || kept
		}
		if !kept {
			pt.calls = nil
		}
	} else {
		pt.calls = slices.DeleteFunc(pt.calls, func(p *pending) bool { return !keep(p) })
	}
	if len(pt.calls) == 0 {
		pt.receipt.release()
	}
	return len(pt.calls) > 0
}

// land records an attempt that settled nothing.
func (pt *part) land(cause error) {
	for _, p := range pt.calls {
		p.land(pt, cause)
	}
}

func fail(parts []*part, err error) {
	for _, pt := range parts {
		pt.land(err)
		for _, p := range pt.calls {
			p.fail(err)
		}
		pt.receipt.release()
	}
}
