package script

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/redweir/redweir/internal/batch"
)

// Arg is one element of ARGV. A script receives each as a string.
type Arg struct {
	text string
	err  error
}

// Text passes s as it is. It may hold any bytes.
func Text(s string) Arg { return Arg{text: s} }

// Texts passes each of list as an argument of its own.
func Texts(list ...string) []Arg {
	args := make([]Arg, len(list))
	for i, s := range list {
		args[i] = Text(s)
	}
	return args
}

// Int passes n in decimal. Lua's numbers are exact only up to 2^53, so a script
// should hand a larger one to Redis without tonumber.
func Int(n int64) Arg { return Text(strconv.FormatInt(n, 10)) }

// Float passes f in decimal. It must be finite.
func Float(f float64) Arg {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return Arg{err: fmt.Errorf("%v is not a finite number", f)}
	}
	return Text(strconv.FormatFloat(f, 'f', -1, 64))
}

// Bool passes "1" or "0". Both are true in Lua, so compare it with '1'.
func Bool(b bool) Arg {
	if b {
		return Text("1")
	}
	return Text("0")
}

// Millis passes d in whole milliseconds, rounded up, as PEXPIRE takes it.
func Millis(d time.Duration) Arg { return Text(batch.Millis(d)) }

// JSON passes v as JSON, for cjson.decode.
func JSON(v any) Arg {
	text, err := json.Marshal(v)
	return Arg{text: string(text), err: err}
}
