package batch

import (
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/redweir/redweir/internal/lua"
)

// catalog lists the built-in scripts. It is filled as packages load.
var catalog struct {
	sync.Mutex
	entries []entry
}

type entry struct {
	script *lua.Script
	title  string   // its package and last file
	files  []string // without ".lua"
}

// Builtin returns the scripts of every primitive that is linked into the
// program. Each is named for its package and its last file, as in
// "lock/acquire". Scripts that share those add the files that tell them apart,
// as in "limit/one+bucket".
func Builtin() []*lua.Script {
	catalog.Lock()
	defer catalog.Unlock()
	scripts := make([]*lua.Script, len(catalog.entries))
	for i, e := range catalog.entries {
		scripts[i] = e.script
	}
	return scripts
}

// enrol joins the files into a script, and lists it. A shortcut has no part in its name.
func enrol(pkg string, shortcut, files []lua.File) *lua.Script {
	added := entry{script: lua.Join(slices.Concat(shortcut, files)...)}
	for _, f := range files {
		added.files = append(added.files, strings.TrimSuffix(path.Base(f.Name), ".lua"))
	}
	added.title = pkg + "/" + added.files[len(files)-1]

	catalog.Lock()
	defer catalog.Unlock()
	namesakes := []entry{added}
	for _, e := range catalog.entries {
		if e.script.SHA == added.script.SHA { // one script under two sets of rules
			return e.script
		}
		if e.title == added.title {
			namesakes = append(namesakes, e)
		}
	}
	catalog.entries = append(catalog.entries, added)
	for _, e := range namesakes {
		e.script.Name = e.title
		for _, file := range e.files {
			if slices.ContainsFunc(namesakes, func(other entry) bool { return !slices.Contains(other.files, file) }) {
				e.script.Name += "+" + file
			}
		}
	}
	return added.script
}
