package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/redweir/redweir"
	"github.com/redweir/redweir/cmd/redweir/internal/display"
	"github.com/redweir/redweir/counter"
	"github.com/redweir/redweir/ids"
	"github.com/redweir/redweir/lock"
	"github.com/redweir/redweir/stock"
)

// The exit codes. Those that lock run adds to its child's lie where few programs' do.
const (
	exitNo        = 1
	exitUsage     = 2
	exitFailed    = 69
	exitUnknown   = 74
	exitHeld      = 75
	exitLost      = 76
	exitCannotRun = 126
	exitNotFound  = 127
	exitSignal    = 128 // plus the signal's number
)

// status is an error that chooses its exit code. With no cause, it prints nothing.
type status struct {
	code  int
	cause error
}

func (s status) Error() string {
	if s.cause == nil {
		return ""
	}
	return s.cause.Error()
}

func exitCode(err error) int {
	is := func(targets ...error) bool {
		return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
	}
	switch chosen, ok := errors.AsType[status](err); {
	case ok:
		return chosen.code
	case is(redweir.ErrOutcomeUnknown):
		return exitUnknown
	case is(redweir.ErrInvalid):
		return exitUsage
	case is(lock.ErrHeld):
		return exitHeld
	case is(redweir.ErrLost):
		return exitLost
	case is(lock.ErrForeign, ids.ErrExhausted, counter.ErrAboveMax, counter.ErrBelowMin, counter.ErrConflict,
		stock.ErrNoSale, stock.ErrConflict, stock.ErrClosed, stock.ErrUnknownItem, stock.ErrDamaged):
		return exitNo
	}
	return exitFailed
}

// finish prints err, and returns the exit code.
func finish(ctx context.Context, err error) int {
	if err == nil {
		return 0
	}
	if by, ok := errors.AsType[interrupt](context.Cause(ctx)); ok && errors.Is(err, context.Canceled) {
		err = status{exitSignal + int(by.signal), errors.New(strings.ReplaceAll(err.Error(), context.Canceled.Error(), by.Error()))}
	}
	if err.Error() != "" {
		warn("%v", err)
	}
	return exitCode(err)
}

// A URL in the wrong place is quoted by the error about it.
var (
	userinfo      = regexp.MustCompile(`(?s)(://|:/|"[^":\s]*:)[^,\s].*@`)
	passwordValue = regexp.MustCompile(`(password=)\S.*`)
)

// warn prints a message on the standard error, escaped and without passwords.
func warn(format string, args ...any) {
	text := userinfo.ReplaceAllString(fmt.Sprintf(format, args...), "$1***@")
	text = passwordValue.ReplaceAllString(text, "$1***")
	lead := "redweir: "
	for line := range strings.SplitSeq(text, "\n") {
		fmt.Fprintln(os.Stderr, lead+display.Text(strings.TrimPrefix(line, "redweir: ")))
		lead = "  "
	}
}
