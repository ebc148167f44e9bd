package lock

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/redweir/redweir/internal/batch"
	"github.com/redweir/redweir/internal/errs"
	"github.com/redweir/redweir/internal/lease"
)

// stake is how much of a lock an owner asks for. It ends the owner's id, so the
// scripts know it wherever they meet the id.
type stake string

const (
	whole   stake = ""
	reading stake = "*r"
	writing stake = "*w"
)

func permits(n, size int64) stake { return stake("*" + batch.Int(n) + "/" + batch.Int(size)) }

func (s stake) exclusive() bool { return s == whole || s == writing }

// permits returns what a semaphore's owner asks for, and 0 for any other.
func (s stake) permits() int64 {
	text, _, _ := strings.Cut(strings.TrimPrefix(string(s), "*"), "/")
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

func stakeOf(owner string) stake {
	if i := strings.LastIndexAny(owner, ":*"); i >= 0 && owner[i] == '*' {
		return stake(owner[i:])
	}
	return whole
}

// hold is one owner's grant on the server. A lease and those nested in it share
// one.
type hold struct {
	gate  *gate
	owner string
	token int64
	kept  *lease.Lease // nil until it is granted
}

func (g *gate) newHold(s stake) *hold {
	return &hold{gate: g, owner: g.engine.NewID() + string(s)}
}

func (h *hold) terms() lease.Terms {
	g := h.gate
	return lease.Terms{Kind: g.kind, Name: g.name, TTL: g.ttl, MaxHold: g.maxHold, Calls: h}
}

// Renew implements lease.Calls.
func (h *hold) Renew(term time.Duration) batch.Call {
	return h.gate.upkeep(h.gate.scripts.renew, h.owner, batch.Millis(term))
}

// Release implements lease.Calls.
func (h *hold) Release(bar bool) batch.Call {
	if bar {
		return h.gate.upkeep(h.gate.scripts.release, h.owner, "1")
	}
	return h.gate.upkeep(h.gate.scripts.release, h.owner)
}

// request returns a call to acquire.lua or transfer.lua.
func (h *hold) request(op *batch.Op, last string) batch.Call {
	return h.gate.call(op, h.owner, batch.Millis(h.terms().FirstTerm()), details(h.gate.label), last)
}

// accept starts the lease that result grants.
func (h *hold) accept(claim *lease.Claim, result batch.Result) (err error) {
	if h.token = result.Reply.Int(); result.Reply.Len() > 0 {
		h.token = result.Reply.At(1).Int()
		claim.Recognised()
	}
	h.kept, err = claim.Hold(result.Sent)
	return err
}

// lost returns an ErrLost if the hold has been lost.
func (h *hold) lost() error {
	if err := h.kept.Err(); errors.Is(err, errs.ErrLost) {
		return err
	}
	return nil
}
