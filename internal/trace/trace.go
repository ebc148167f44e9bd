// Package trace runs a user's script, for real, and reports what it did.
package trace

import (
	"context"
	"slices"

	"github.com/redweir/redweir/internal/batch"
	"github.com/redweir/redweir/internal/engine"
	"github.com/redweir/redweir/internal/lua"
)

// Step is one Redis call, or one line that the script logged.
type Step struct {
	// At is unknown for a call that is all of a return statement, since Lua
	// keeps no record of where that was.
	At lua.Position
	// Log marks a call of redis.log. Its first argument is the level, from 0 for
	// debug to 3 for warning.
	Log  bool
	Args []string
	// Reply is nil, an int64, a string, a []any of these, or a *lua.Error.
	Reply any
}

// Trace is one run of a script.
type Trace struct {
	// Steps are the first 10,000, and Omitted counts the rest.
	Steps   []Step
	Omitted int
	// Reply is the script's, like a Step's, unless it failed with Err.
	Reply any
	Err   *lua.Error
}

// Run runs p once. It returns an error only if that gave no trace.
func Run(ctx context.Context, c *engine.Client, p *lua.Program, keys, args []string) (Trace, error) {
	script := p.Traced()
	// A replay would show only its own steps.
	op := batch.Bare(script, lua.Traits{ReadOnly: p.ReadOnly})
	result, err := c.Runner().Do(ctx, batch.Call{Op: op, Keys: slices.Clone(keys), Args: slices.Clone(args)})
	if err != nil {
		return Trace{}, err
	}
	steps := result.Reply.At(0)
	t := Trace{Steps: make([]Step, steps.Len()), Omitted: int(result.Reply.At(1).Int()), Reply: result.Reply.At(2).Value()}
	for i := range t.Steps {
		t.Steps[i] = step(script, steps.At(i))
	}
	if err, failed := t.Reply.(error); failed {
		if t.Reply, t.Err = nil, script.OwnError(err.Error()); t.Err == nil {
			t.Err = lua.ParseError(err.Error())
		}
	}
	return t, nil
}

func step(script *lua.Script, r batch.Reply) Step {
	s := Step{Log: r.At(0).Text() == "log", At: script.Locate(int(r.At(1).Int())), Reply: r.At(3).Value()}
	for i := range r.At(2).Len() {
		s.Args = append(s.Args, r.At(2).At(i).Text())
	}
	if err, failed := s.Reply.(error); failed {
		s.Reply = lua.ParseError(err.Error())
	}
	return s
}
