package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/redweir/redweir"
	"github.com/redweir/redweir/counter"
)

func (a *app) counter() *cobra.Command {
	get := a.onCounter(&cobra.Command{
		Use: "get NAME", Short: "Print a counter's value", Args: takes(1, 1),
		Example: "  redweir counter get seats\n  redweir counter get likes --field post-9",
	}, func(ctx context.Context, n *counter.Counter, _ []string) (int64, error) { return n.Get(ctx) })

	add := &cobra.Command{
		Use: "add NAME [AMOUNT]", Short: "Add to a counter (by default 1), and print its value", Args: takes(1, 2),
		Example: "  redweir counter add seats 3 --max 500\n  redweir counter add seats -2 --min 0 --once refund-81",
	}
	add.Flags().Int64("min", 0, "refuse to go below this")
	add.Flags().Int64("max", 0, "refuse to go above this")
	once := add.Flags().String("once", "", "add only once in 24 hours for this `KEY`")
	a.onCounter(add, func(ctx context.Context, n *counter.Counter, args []string) (int64, error) {
		delta, err := int64(1), error(nil)
		if len(args) > 1 {
			delta, err = parseInt("the amount", args[1])
		}
		switch {
		case err != nil:
			return 0, err
		case add.Flags().Changed("once"):
			return n.AddOnce(ctx, *once, delta)
		}
		return n.Add(ctx, delta)
	})

	set := a.onCounter(&cobra.Command{
		Use: "set NAME VALUE", Short: "Replace a counter's value", Args: takes(2, 2),
		Example: "  redweir counter set seats 0 --yes",
	}, func(ctx context.Context, n *counter.Counter, args []string) (int64, error) {
		value, err := parseInt("the value", args[1])
		if err == nil {
			err = a.confirm(ctx, "Replace the value of %q with %d?", args[0], value)
		}
		if err != nil {
			return 0, err
		}
		return value, n.Set(ctx, value)
	})

	remove := a.onCounter(&cobra.Command{
		Use: "delete NAME", Short: "Remove a counter, which then reads as 0", Args: takes(1, 1),
		Example: "  redweir counter delete seats --yes",
	}, func(ctx context.Context, n *counter.Counter, args []string) (int64, error) {
		if err := a.confirm(ctx, "Delete the counter %q?", args[0]); err != nil {
			return 0, err
		}
		return 0, n.Delete(ctx)
	})
	return group("counter", "Read and change counters", get, add, a.destructive(set), a.destructive(remove))
}

// onCounter makes cmd act on the counter that it names, and print the value afterwards.
func (a *app) onCounter(cmd *cobra.Command, act func(context.Context, *counter.Counter, []string) (int64, error)) *cobra.Command {
	field := cmd.Flags().String("field", "", "one counter of the hash NAME")
	shared := cmd.Flags().Bool("shared", false, "use the bare name, as INCR and Redisson do")
	cmd.RunE = a.connected(func(ctx context.Context, c *redweir.Client, args []string) error {
		opts := numberOptions(cmd, map[string]func(int64) counter.Option{"min": counter.WithMin, "max": counter.WithMax})
		if *shared {
			opts = append(opts, counter.Shared())
		}
		n := counter.New(c, args[0], opts...)
		if cmd.Flags().Changed("field") {
			n = counter.NewHash(c, args[0], opts...).Field(*field)
		}
		value, err := act(ctx, n, args)
		if err != nil {
			return err
		}
		return a.report(object{"name": args[0], "value": value}, fmt.Sprintln(value))
	})
	return cmd
}
