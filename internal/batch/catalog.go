package batch

import (
	"embed"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/redweir/redweir/internal/lua"
)

//go:embed *.lua lib/*.lua
var shared embed.FS

// Sources is one package's Lua files.
type Sources struct {
	Package string
	fs.FS
}

// Define gives op its script: the named files, joined in order. A name that starts
// with "lib/" is one of this package's files, which any script may use. Call it as
// the package loads. The script is built when it is first needed.
func Define(op Op, sources Sources, files ...string) *Op {
	if op.ReceiptForRequests {
		kept := op
		kept.Receipt, kept.ReceiptForRequests, kept.Merge = true, false, false
		op.withReceipt = Define(kept, sources, files...)
	}
	if op.Receipt {
		op.Resend, op.Barrier, op.Pins = true, true, true
	}
	r := &recipe{sources: sources, files: files, shortcut: op.Shortcut, receipt: op.Receipt}

	catalog.Lock()
	defer catalog.Unlock()
	if i := slices.IndexFunc(catalog.recipes, r.equals); i >= 0 { // one script under two sets of rules
		r = catalog.recipes[i]
	} else {
		r.script = sync.OnceValue(r.build)
		catalog.recipes = append(catalog.recipes, r)
	}
	op.script = r.script
	return &op
}

// catalog lists the built-in scripts. It is filled as packages load.
var catalog struct {
	sync.Mutex
	recipes []*recipe
}

func recipes() []*recipe {
	catalog.Lock()
	defer catalog.Unlock()
	return slices.Clone(catalog.recipes)
}

// Builtin returns the scripts of every primitive that is linked into the program.
func Builtin() (scripts []*lua.Script) {
	for _, r := range recipes() {
		scripts = append(scripts, r.script())
	}
	return scripts
}

// recipe says which files make up a script.
type recipe struct {
	sources  Sources
	files    []string
	shortcut string
	receipt  bool
	script   func() *lua.Script
}

func (r *recipe) equals(other *recipe) bool {
	return r.title() == other.title() && r.shortcut == other.shortcut && r.receipt == other.receipt && slices.Equal(r.files, other.files)
}

// frame is this package's files that go around a script's own.
var frame = []string{"header.lua", "shortcut.lua", "pin.lua", "ttl.lua", "batch.lua", "receipt.lua"}

// build joins each file once, where it is first named. So a shortcut can bring a file forward.
func (r *recipe) build() *lua.Script {
	var files []lua.File
	joined := map[string]bool{}
	join := func(names ...string) {
		for _, name := range names {
			from := r.sources.FS
			if strings.HasPrefix(name, "lib/") || slices.Contains(frame, name) {
				from = shared
			}
			if !joined[name] {
				files, joined[name] = append(files, lua.Embedded(from, name)...), true
			}
		}
	}
	join("header.lua")
	if r.shortcut != "" {
		join(append(strings.Fields(r.shortcut), "shortcut.lua")...)
	}
	join("pin.lua", "ttl.lua", "batch.lua")
	if r.receipt {
		join("receipt.lua")
	}
	join(r.files...)
	script := lua.Join(files...)
	script.Name = r.name()
	return script
}

// title is the script's package and last file, as in "lock/acquire".
func (r *recipe) title() string { return r.sources.Package + "/" + stem(r.files[len(r.files)-1]) }

// name is the title, followed by the files that tell the script from others with
// that title, as in "limit/one+bucket".
func (r *recipe) name() string {
	name := r.title()
	namesakes := slices.DeleteFunc(recipes(), func(other *recipe) bool { return other.title() != name })
	if r.receipt && slices.ContainsFunc(namesakes, func(other *recipe) bool { return !other.receipt }) {
		name += "+receipt"
	}
	for _, file := range r.files {
		if slices.ContainsFunc(namesakes, func(other *recipe) bool { return !slices.Contains(other.files, file) }) {
			name += "+" + stem(file)
		}
	}
	return name
}

func stem(file string) string { return strings.TrimSuffix(path.Base(file), ".lua") }
