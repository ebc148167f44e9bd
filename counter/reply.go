package counter

import (
	"strconv"
	"strings"

	"github.com/redweir/redweir/internal/batch"
)

// readAdd returns one caller's share of the reply "before count", which it may
// have in common with other callers: the first count of them added delta in
// turn. rest is whatever follows in the reply.
func readAdd(result batch.Result, delta int64) (value int64, added bool, rest string) {
	before, rest := cutInt(result.Reply.Text())
	count, rest := cutInt(rest)
	place := int64(result.Rank) + 1
	// The product may wrap, but the sum is in range and so comes out right.
	return before + min(place, count)*delta, place <= count, rest
}

func cutInt(text string) (n int64, rest string) {
	word, rest, _ := strings.Cut(text, " ")
	n, _ = strconv.ParseInt(word, 10, 64)
	return n, rest
}
