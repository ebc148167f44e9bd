package lua

import (
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/redweir/redweir/internal/errs"
)

// MaxSource bounds a program and its includes together, in bytes.
const MaxSource = 1 << 20

// Flaw is why a file makes no program. It matches ErrInvalid.
type Flaw struct {
	At      Position
	Problem string
}

func flaw(at Position, format string, args ...any) *Flaw {
	return &Flaw{At: at, Problem: fmt.Sprintf(format, args...)}
}

func (f *Flaw) Error() string { return fmt.Sprintf("%v: %v: %s", errs.ErrInvalid, f.At, f.Problem) }
func (f *Flaw) Unwrap() error { return errs.ErrInvalid }

// Read returns the program in one file of fsys. Its error is a *Flaw.
func Read(fsys fs.FS, name string) (*Program, error) {
	p, err := read(fsys, name)
	if err != nil {
		return nil, err
	}
	return p, nil
}

// ReadAll returns a program for each .lua file of fsys that no other includes,
// in order of path, and the flaws of those that make none. It passes over names
// that start with a dot.
func ReadAll(fsys fs.FS) (programs []*Program, flaws []*Flaw) {
	if fsys == nil {
		return nil, []*Flaw{noFiles()}
	}
	fragments := map[string]bool{}
	_ = fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error { // errors become flaws
		switch {
		case err != nil:
			flaws = append(flaws, flaw(Position{File: name}, "%v", err))
		case name != "." && strings.HasPrefix(entry.Name(), "."):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case !entry.IsDir() && path.Ext(name) == ".lua":
			p, f := read(fsys, name)
			for _, fragment := range p.included {
				fragments[fragment] = true
			}
			if f == nil {
				programs = append(programs, p)
			} else if !slices.ContainsFunc(flaws, func(known *Flaw) bool { return *known == *f }) {
				flaws = append(flaws, f)
			}
		}
		return nil
	})
	if len(programs)+len(flaws) == 0 {
		flaws = append(flaws, flaw(Position{File: "."}, "there is no .lua file"))
	}
	return slices.DeleteFunc(programs, func(p *Program) bool { return fragments[p.Path] }), flaws
}

func noFiles() *Flaw { return flaw(Position{File: "."}, "the file system is nil") }

// reader follows one program's directives.
type reader struct {
	*Program
	fsys fs.FS
	room int      // bytes that may yet be read
	open []string // the files that are being read, outermost first
}

// read returns as much of the program as it got to, even with a flaw.
func read(fsys fs.FS, name string) (*Program, *Flaw) {
	if fsys == nil {
		return nil, noFiles()
	}
	r := reader{Program: &Program{Path: name}, fsys: fsys, room: MaxSource}
	return r.Program, r.file(name, Position{File: name})
}

// file adds the lines of a file, which was asked for at from.
func (r *reader) file(name string, from Position) *Flaw {
	source, err := r.source(name)
	if err != nil {
		return flaw(from, "%v", err)
	}
	lines, f := scan(File{Name: name, Source: source})
	r.open = append(r.open, name)
	defer func() { r.open = r.open[:len(r.open)-1] }()
	for i := 0; f == nil && i < len(lines); i++ {
		f = r.line(lines[i])
	}
	return f
}

func (r *reader) source(name string) (string, error) {
	f, err := r.fsys.Open(name)
	if err != nil {
		return "", err
	}
	defer f.Close()
	source, err := io.ReadAll(io.LimitReader(f, int64(r.room)+1))
	if r.room -= len(source); r.room < 0 {
		return "", fmt.Errorf("%s and its includes have more than %d bytes", r.Path, MaxSource)
	}
	return string(source), err
}

func (r *reader) line(l line) *Flaw {
	shebang := l.directive == "" && l.at.Line == 1 && strings.HasPrefix(l.text, "#!")
	switch {
	case l.directive == "" && !shebang:
		r.body = append(r.body, l)
	case l.directive == "include":
		return r.include(l)
	case len(r.open) > 1:
		return flaw(l.at, "an included file may declare nothing about the script")
	case shebang:
		r.Shebang = l.text
		r.ReadOnly = strings.Contains(l.text, "no-writes")
	case l.directive == "replayable" && l.text == "":
		r.Replayable = true
	case l.directive == "readonly" && l.text == "":
		r.ReadOnly = true
	default:
		return flaw(l.at, "the directives are redweir:include FILE, redweir:replayable and redweir:readonly")
	}
	return nil
}

func (r *reader) include(l line) *Flaw {
	name := path.Join(path.Dir(l.at.File), strings.Trim(l.text, `"'`))
	switch {
	case l.text == "" || !fs.ValidPath(name):
		return flaw(l.at, "redweir:include needs the path of a file in the scripts' folder")
	case slices.Contains(r.open, name):
		return flaw(l.at, "%s includes itself", name)
	case slices.Contains(r.included, name):
		return nil
	}
	r.included = append(r.included, name)
	return r.file(name, l.at)
}
