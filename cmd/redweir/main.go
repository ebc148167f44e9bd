// Redweir runs commands under a lock that spans machines, and inspects and
// changes the locks, limits, stock, counters and scripts of a Redis deployment.
// Start with "redweir demo" or "redweir help".
package main

import (
	"os"

	"github.com/redweir/redweir/cmd/redweir/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
