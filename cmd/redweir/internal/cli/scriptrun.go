package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/redweir/redweir"
	"github.com/redweir/redweir/cmd/redweir/internal/display"
	"github.com/redweir/redweir/cmd/redweir/internal/luafiles"
	"github.com/redweir/redweir/internal/engine"
	"github.com/redweir/redweir/internal/lua"
	"github.com/redweir/redweir/internal/trace"
	"github.com/redweir/redweir/redweirtest"
	"github.com/redweir/redweir/script"
)

func (a *app) scriptRun() *cobra.Command {
	cmd := &cobra.Command{
		Use: "run FILE [KEY...] [, ARG...]", Short: "Run a script once, as redis-cli --eval does",
		Long: `Run a script once, as redis-cli --eval does. A comma on its own ends the keys.

A traced run is a real one: what the script writes stays written. To try a
script with nothing at stake, use --embedded, which starts from an empty store.`,
		Example: `  redweir script run visit.lua visits , 5
  redweir script run visit.lua visits , 5 --trace --embedded`,
		Args: takes(1, unlimited),
	}
	traced := cmd.Flags().Bool("trace", false, "print each Redis call, its reply and each log line")
	embedded := cmd.Flags().Bool("embedded", false, "run on an empty embedded store, not on a server")
	run := func(ctx context.Context, c *redweir.Client, args []string) error {
		file, err := luafiles.Find(args[0])
		if err != nil {
			return err
		}
		keys, values := args[1:], []string(nil)
		if i := slices.Index(keys, ","); i >= 0 {
			keys, values = keys[:i], keys[i+1:]
		}
		runFile := runPlain
		if *traced {
			runFile = runTraced
		}
		t, err := runFile(ctx, c, file, keys, values)
		if own, ok := errors.AsType[*lua.Error](err); ok && !errors.Is(err, redweir.ErrOutcomeUnknown) {
			t.Err = own
		} else if err != nil {
			return file.Explain(err)
		}
		return a.reportRun(file, t, *traced)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !*embedded {
			return a.connected(run)(cmd, args)
		}
		store := redweirtest.NewStore()
		c, err := store.Open()
		if err != nil {
			return err
		}
		// The store is left to the process's exit: closing it would wait for a runaway script.
		return run(cmd.Context(), c, args)
	}
	return cmd
}

// runPlain returns a trace with no steps.
func runPlain(ctx context.Context, c *redweir.Client, file luafiles.Path, keys, args []string) (trace.Trace, error) {
	s, err := script.LoadFile(file.FS, file.Name)
	if err != nil {
		return trace.Trace{}, err
	}
	reply := s.Run(ctx, c, keys, script.Texts(args...)...)
	err = reply.Err()
	if own, ok := errors.AsType[*script.Error](err); ok && !errors.Is(err, redweir.ErrOutcomeUnknown) {
		err = &lua.Error{Code: string(own.Code), Message: own.Message, At: lua.Position{File: own.File, Line: own.Line}}
	}
	value, _ := reply.Value() // its error is err
	return trace.Trace{Reply: value}, err
}

func runTraced(ctx context.Context, c *redweir.Client, file luafiles.Path, keys, args []string) (trace.Trace, error) {
	program, err := lua.Read(file.FS, file.Name)
	if err != nil {
		return trace.Trace{}, err
	}
	return trace.Run(ctx, (*engine.Client)(c), program, keys, args)
}

func (a *app) reportRun(file luafiles.Path, t trace.Trace, traced bool) error {
	var text strings.Builder
	report, steps := object{}, []object{}
	for _, s := range t.Steps {
		at := file.Locate(s.At)
		step, lead := object{"file": at.File, "line": at.Line}, ""
		if at.File != "" {
			lead = display.Faint(display.Text(at.String())) + "  "
		}
		if s.Log {
			level, message := logLine(s.Args)
			step["level"], step["log"] = level, message
			fmt.Fprintf(&text, "%s%s %s\n", lead, display.Warning("log "+display.Text(level)+":"), display.Text(message))
		} else {
			step["call"], step["reply"] = s.Args, display.ReplyJSON(s.Reply)
			fmt.Fprintf(&text, "%s%s\n%s", lead, display.Accent(display.Command(s.Args)), display.Reply("  → ", s.Reply))
		}
		steps = append(steps, step)
	}
	if t.Omitted > 0 {
		fmt.Fprintf(&text, "… and %s more\n", display.Count(t.Omitted, "step"))
	}
	if traced {
		report["steps"], report["omitted"] = steps, t.Omitted
	}

	if t.Err == nil {
		report["reply"] = display.ReplyJSON(t.Reply)
		return a.report(report, text.String()+display.Reply("", t.Reply))
	}
	t.Err.At = file.Locate(t.Err.At)
	report["error"] = object{"code": t.Err.Code, "message": t.Err.Message, "file": t.Err.At.File, "line": t.Err.At.Line}
	return status{exitNo, errors.Join(a.report(report, text.String()), t.Err)}
}

// logLine splits the arguments of redis.log.
func logLine(args []string) (level, message string) {
	if len(args) == 0 {
		return "", ""
	}
	level, known := map[string]string{"0": "debug", "1": "verbose", "2": "notice", "3": "warning"}[args[0]]
	if !known {
		level = args[0]
	}
	return level, strings.Join(args[1:], " ")
}
