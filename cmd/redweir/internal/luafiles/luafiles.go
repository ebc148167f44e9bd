// Package luafiles finds the scripts that paths on a command line stand for, and
// reports places in them by paths that the user can open.
package luafiles

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/redweir/redweir/internal/errs"
	"github.com/redweir/redweir/internal/lua"
	"github.com/redweir/redweir/script/check"
)

// Path is a file or a folder of scripts.
type Path struct {
	FS fs.FS
	// Name is the file within FS, or "." for a folder.
	Name string

	given, root string
}

// Find looks up a path. A folder is read as script.Load reads it, and a lone
// file may include files from any folder.
func Find(given string) (Path, error) {
	info, err := os.Stat(given)
	if err != nil {
		return Path{}, errs.Invalid("%v", err)
	}
	if info.IsDir() {
		return Path{os.DirFS(given), ".", given, given}, nil
	}
	whole, err := filepath.Abs(given)
	if err != nil {
		return Path{}, err
	}
	root := filepath.VolumeName(whole) + string(filepath.Separator)
	return Path{os.DirFS(root), filepath.ToSlash(whole[len(root):]), given, root}, nil
}

// Locate returns a place within p's FS as the user would write it.
func (p Path) Locate(at lua.Position) lua.Position {
	switch {
	case at.File == "":
	case p.Name == ".":
		at.File = filepath.Join(p.root, at.File)
	default:
		nearby, _ := filepath.Rel(path.Dir(p.Name), at.File) // both are relative to the root
		at.File = filepath.Join(filepath.Dir(p.given), nearby)
	}
	return at
}

// Explain returns err, with its place located if it is a flaw in p.
func (p Path) Explain(err error) error {
	if flaw, ok := errors.AsType[*lua.Flaw](err); ok {
		return &lua.Flaw{At: p.Locate(flaw.At), Problem: flaw.Problem}
	}
	return err
}

// Check returns the mistakes in the scripts under paths.
func Check(paths []string) (all []check.Finding, _ error) {
	for _, given := range paths {
		p, err := Find(given)
		if err != nil {
			return nil, err
		}
		var findings []check.Finding
		if p.Name == "." {
			findings = check.All(p.FS)
		} else {
			findings = check.File(p.FS, p.Name)
		}
		for _, f := range findings {
			f.File = p.Locate(lua.Position{File: f.File}).File
			all = append(all, f)
		}
	}
	return all, nil
}

// Scripts returns the scripts under paths as servers receive them, each under
// its name and any version after the first.
func Scripts(paths []string) (scripts []*lua.Script, _ error) {
	for _, given := range paths {
		p, err := Find(given)
		if err != nil {
			return nil, err
		}
		programs, err := p.programs()
		if err != nil {
			return nil, p.Explain(err)
		}
		for _, program := range programs {
			s := program.Guarded()
			name, version := program.Name()
			if s.Name = name; p.Name != "." {
				s.Name = path.Base(name)
			}
			if version > 1 {
				s.Name += fmt.Sprintf(".v%d", version)
			}
			scripts = append(scripts, s)
		}
	}
	return scripts, nil
}

func (p Path) programs() ([]*lua.Program, error) {
	if p.Name != "." {
		program, err := lua.Read(p.FS, p.Name)
		return []*lua.Program{program}, err
	}
	programs, flaws := lua.ReadAll(p.FS)
	if len(flaws) > 0 {
		return nil, flaws[0]
	}
	return programs, nil
}
