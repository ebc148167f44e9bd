package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/redweir/redweir"
	"github.com/redweir/redweir/cmd/redweir/internal/doctor"
)

func (a *app) doctor() *cobra.Command {
	return &cobra.Command{
		Use: "doctor", Short: "Look for what would break a promise, and say how to mend it",
		Long: `Look for what would break a promise, and say how to mend it.

It checks every primary and changes nothing. Run it with the application's own
user and prefix, to check those too. It exits with 1 if a check fails; warnings,
and what the server hides, do not count.`,
		Example: "  redweir doctor\n  redweir doctor --prefix app: --json", Args: takes(0, 0),
		RunE: a.connected(func(ctx context.Context, c *redweir.Client, _ []string) error {
			report, err := doctor.Examine(ctx, c, a.prefix)
			if err != nil {
				return err
			}
			return a.verdict(report.OK, report, report.Text(a.out.Width()))
		}),
	}
}
