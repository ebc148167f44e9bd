package batch

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/redweir/redweir/internal/errs"
	"github.com/redweir/redweir/internal/lua"
	"github.com/redweir/redweir/internal/topology"
	"github.com/redweir/redweir/internal/transport"
)

// scriptCall is one EVALSHA, in the layout that batch.lua describes.
type scriptCall struct {
	parts           []*part
	cost            int
	mixes           bool   // its keys may lie in any slots
	index           string // the key of the index of pinned keys, if it may write any
	barrier         string // the barrier's key, if it checks or raises that
	absent          string // a key in the barrier's slot that never exists, or none; see useBarrier
	number, raiseTo int64  // of its attempt, and of the latest that it bars
	header          string
	carries         bool // it is an EVAL; see supply.go

	shape    shape
	outcomes []outcome
	cmd      transport.Command
}

// lost reports whether the script call was written and got no reply.
func (sc *scriptCall) lost() bool {
	return transport.Unheard(sc.cmd.Err()) && sc.shape.written.Load()
}

// outcome is the script's answer to a run of merged calls.
type outcome struct {
	times int
	reply Reply
	err   error
}

// shape is the first argument, or a bare call's SHA or source. go-redis reports a failed
// handshake and a lost reply with the same error; only in the second was this
// argument written.
type shape struct {
	bytes   []byte
	written atomic.Bool
}

// MarshalBinary is called as go-redis writes the command.
func (s *shape) MarshalBinary() ([]byte, error) {
	s.written.Store(true)
	return s.bytes, nil
}

// String keeps the shape readable in a hook's log.
func (s *shape) String() string { return fmt.Sprintf("%+q", s.bytes) }

// The flags of a part.
const (
	flagResent = 1 << iota
	flagSerial
	flagEcho
)

// encode returns the command. It passes strings by pointer, which go-redis
// accepts and which needs no allocation.
func (sc *scriptCall) encode(node *topology.Node, expiry int64) []any {
	if sc.parts[0].op.bare {
		return sc.encodeBare(node, expiry)
	}
	size, entries := 8, 0
	for _, pt := range sc.parts {
		size += len(pt.keys) + 2 + pt.entries*len(pt.calls[0].Args)
		entries += pt.entries
	}
	args := append(make([]any, 0, size), "evalsha", &sc.parts[0].op.Script().SHA, nil)
	if sc.carries {
		args[0], args[1] = "eval", &sc.parts[0].op.Script().Source
	}
	for _, pt := range sc.parts {
		for i := range pt.keys {
			args = append(args, &pt.keys[i])
		}
		if pt.op.Receipt {
			args = append(args, &pt.receipt.key)
		}
	}
	if sc.index != "" {
		args = append(args, &sc.index)
	}
	if sc.barrier != "" {
		args = append(args, &sc.barrier)
	}
	if sc.absent != "" {
		args = append(args, &sc.absent)
	}
	args[2] = len(args) - 3 // the number of keys
	args = append(args, &sc.shape)

	layout := make([]byte, 0, 3*len(sc.parts)+2*entries)
	sc.outcomes = make([]outcome, 0, entries)
	var last []string
	for _, pt := range sc.parts {
		partKeys, flags := len(pt.keys), 0
		if pt.state.doubted() || pt.op.Doubted {
			flags |= flagResent
		}
		if pt.op.Receipt {
			partKeys, flags = partKeys+1, flags|flagSerial
			if args = append(args, &pt.receipt.serial); pt.receipt.readOnly {
				args[len(args)-1] = pt.receipt.serial + "?"
			}
		}
		echo := pt.op.Merge && !pt.op.Receipt && // a serial would lie between the two calls
			len(last) > 0 && slices.Equal(last, pt.calls[0].Args)
		if echo {
			flags |= flagEcho
		}
		layout = append(layout, byte(partKeys), byte(flags), 0)
		count := len(layout) - 1
		pt.entries = 0
		for i := 0; i < len(pt.calls); pt.entries++ {
			p, times := pt.calls[i], pt.run(i)
			for j := 0; j < len(p.Args) && (i > 0 || !echo); j++ {
				args = append(args, &p.Args[j])
			}
			last = p.Args
			layout = append(layout, byte(len(p.Args)), byte(times))
			sc.outcomes = append(sc.outcomes, outcome{times: times})
			i += times
		}
		layout[count] = byte(pt.entries)
	}
	sc.shape.bytes, sc.header = layout, sc.encodeHeader(expiry)
	return append(args, &sc.header)
}

// encodeHeader returns the argument of header.lua.
func (sc *scriptCall) encodeHeader(expiry int64) string {
	if sc.index != "" {
		expiry = -expiry
	}
	text := strconv.AppendInt(make([]byte, 0, 64), expiry, 10)
	if sc.barrier != "" {
		text = strconv.AppendInt(append(text, ' '), sc.number, 10)
		text = strconv.AppendInt(append(text, ' '), sc.raiseTo, 10)
	}
	if sc.absent != "" {
		text = append(text, '+')
	}
	return string(text)
}

// ErrMalformed is the error for a reply that the script cannot have given, as from a proxy.
var ErrMalformed = errs.Unknown(errors.New("the script's reply has an unexpected shape"))

// decode returns one outcome for each entry of each part, or the error of the
// script call as a whole.
func (sc *scriptCall) decode() ([]outcome, error) {
	if sc.parts[0].op.bare {
		o, err := sc.decodeBare()
		return []outcome{o}, err
	}
	if err := sc.cmd.Err(); err != nil {
		return nil, err
	}
	values, _ := sc.cmd.Val().([]any)
	n := len(sc.outcomes)
	if len(values) < n || (len(values)-n)%2 != 0 {
		return nil, ErrMalformed
	}
	for i := range sc.outcomes {
		sc.outcomes[i].reply = Reply{values[i]}
	}
	for failures := values[n:]; len(failures) > 0; failures = failures[2:] {
		position := Reply{failures[0]}.Int()
		if position < 1 || position > int64(n) {
			return nil, ErrMalformed
		}
		if o := &sc.outcomes[position-1]; o.err == nil {
			o.err = callError(Reply{failures[1]}.Text())
		}
	}
	return sc.outcomes, nil
}

var (
	errMigrated = errors.New("the key's slot began to migrate while the script ran")
	errNotRun   = errors.New("the call's first attempt never reached the server")
)

// callError interprets an error raised inside a script. It goes by the start of
// the text alone, since the rest may quote a user's.
func callError(text string) error {
	err := lua.ParseError(text)
	switch err.Code {
	case "WRONGTYPE":
		return fmt.Errorf("%w: %s", errs.ErrWrongType, err.Message)
	case "NEWERFORMAT":
		return fmt.Errorf("%w: %s", errs.ErrFormat, err.Message)
	case "NOTRUN":
		return errNotRun
	case "OOM", "MISCONF", "NOREPLICAS": // these refuse a script's first write, or none
		return err
	}
	if strings.Contains(text, "attempted to access a non local key") {
		return errs.Unknown(errMigrated)
	}
	return errs.Unknown(err)
}
