// Package exact gives scripts arithmetic that is exact over all of int64. Lua's
// numbers are doubles, and the embedded store's HINCRBY wraps, so neither will do.
package exact

import (
	"embed"
	"io/fs"

	"github.com/redweir/redweir/internal/batch"
)

const file = "exact.lua"

//go:embed exact.lua
var source embed.FS

// Define is [batch.Define] for a script that uses exact.lua.
func Define(op batch.Op, sources batch.Sources, files ...string) *batch.Op {
	sources.FS = overlay{sources.FS}
	return batch.Define(op, sources, append([]string{file}, files...)...)
}

// overlay adds exact.lua to a package's own files.
type overlay struct{ own fs.FS }

func (o overlay) Open(name string) (fs.File, error) {
	if name == file {
		return source.Open(name)
	}
	return o.own.Open(name)
}
