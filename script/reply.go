package script

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/redweir/redweir/internal/errs"
	"github.com/redweir/redweir/internal/lua"
)

// Reply is what a call returned, or why it failed. Each method returns the
// call's error if there is one, [ErrNil] for a nil reply, and [ErrReplyType] for
// a reply that is not what it asks for.
type Reply struct {
	script string
	value  any
	err    error
}

// Err returns the call's error. A nil reply is not one.
func (r Reply) Err() error { return r.err }

// Value returns the reply whatever it is: nil, an int64, a string, or a []any of
// these and errors. After redis.setresp(3) there are RESP3's types too.
func (r Reply) Value() (any, error) { return r.value, r.err }

// Int returns a number, or a string that spells one. Redis drops the fraction of
// a Lua number, and a script must return one past 2^53 as a string.
func (r Reply) Int() (int64, error) { return parse(r, "an integer", parseInt) }

func parseInt(text string) (int64, error) { return strconv.ParseInt(text, 10, 64) }

// Float returns a number. To keep its fraction, a script returns it as a string.
func (r Reply) Float() (float64, error) {
	return parse(r, "a number", func(text string) (float64, error) { return strconv.ParseFloat(text, 64) })
}

// Text returns a string, or a number in decimal.
func (r Reply) Text() (string, error) {
	return parse(r, "text", func(text string) (string, error) { return text, nil })
}

// Bool returns true for true or 1, and false for false, nil or 0.
func (r Reply) Bool() (bool, error) {
	if r.value == nil {
		return false, r.err
	}
	return parse(r, "a boolean", strconv.ParseBool)
}

// JSON decodes a string, such as one from cjson.encode, into v.
func (r Reply) JSON(v any) error {
	_, err := parse(r, "the JSON that was asked for", func(text string) (any, error) { return v, json.Unmarshal([]byte(text), v) })
	return err
}

// List returns the elements of a table.
func (r Reply) List() ([]Reply, error) {
	values, ok := r.value.([]any)
	if !ok {
		return nil, r.mismatch("a list", nil)
	}
	list := make([]Reply, len(values))
	for i, value := range values {
		list[i] = Reply{script: r.script, value: value}
		if err, failed := value.(error); failed {
			list[i] = Reply{script: r.script, err: errs.Doing("run script", r.script, exported(lua.ParseError(err.Error())))}
		}
	}
	return list, nil
}

// Ints returns a list of integers.
func (r Reply) Ints() ([]int64, error) { return each(r, Reply.Int) }

// Texts returns a list of strings.
func (r Reply) Texts() ([]string, error) { return each(r, Reply.Text) }

func each[T any](r Reply, convert func(Reply) (T, error)) ([]T, error) {
	list, err := r.List()
	values := make([]T, len(list))
	for i := 0; err == nil && i < len(list); i++ {
		values[i], err = convert(list[i])
	}
	if err != nil {
		return nil, err
	}
	return values, nil
}

// parse converts a reply that is a single value, by way of its text.
func parse[T any](r Reply, want string, from func(string) (T, error)) (T, error) {
	var (
		zero T
		text string
	)
	switch value := r.value.(type) {
	case string:
		text = value
	case int64, float64, bool:
		text = fmt.Sprint(value)
	default:
		return zero, r.mismatch(want, nil)
	}
	value, err := from(text)
	if err != nil {
		return zero, r.mismatch(want, err)
	}
	return value, nil
}

func (r Reply) mismatch(want string, cause error) error {
	err := ErrNil
	switch {
	case r.err != nil:
		return r.err
	case cause != nil:
		err = fmt.Errorf("%w: it is not %s: %.200s", ErrReplyType, want, cause.Error())
	case r.value != nil:
		err = fmt.Errorf("%w: it is a %T, not %s", ErrReplyType, r.value, want)
	}
	return errs.Doing("read the reply of script", r.script, err)
}
