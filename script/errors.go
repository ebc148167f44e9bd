package script

import (
	"errors"

	"github.com/redweir/redweir/internal/errs"
	"github.com/redweir/redweir/internal/lua"
)

// These come from a [Reply] of a script that ran and succeeded.
var (
	// ErrNil means that the script returned nil or false.
	ErrNil = errors.New("the script ran, and returned nil")
	// ErrReplyType means that it returned something other than was asked for.
	ErrReplyType = errors.New("the script ran, but its reply has another type")
)

// Code is the first word of a script's error, when that is in capitals. It is an
// error itself, so that [errors.Is] can match it:
//
//	const ErrNoOrder = script.Code("NO_ORDER") // return redis.error_reply('NO_ORDER ' .. id)
type Code string

func (c Code) Error() string { return string(c) }

// Error is an error that a script returned or raised, that a command inside it
// raised, or that kept it from loading. Whatever it had written stays written.
type Error struct {
	// Code is "ERR" if the error has no other.
	Code    Code
	Message string
	// File and Line say where it was raised. One that was returned has neither.
	File string
	Line int
}

func (e *Error) Error() string {
	return (&lua.Error{Code: string(e.Code), Message: e.Message, At: lua.Position{File: e.File, Line: e.Line}}).Error()
}

// Unwrap returns the error's [Code].
func (e *Error) Unwrap() error { return e.Code }

// exported turns the engine's report of a Lua error into an *Error.
func exported(err error) error {
	own, ok := errors.AsType[*lua.Error](err)
	if !ok {
		return err
	}
	public := &Error{Code: Code(own.Code), Message: own.Message, File: own.At.File, Line: own.At.Line}
	if errors.Is(err, errs.ErrOutcomeUnknown) {
		return errs.Unknown(public)
	}
	return public
}
