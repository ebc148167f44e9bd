// Package lua makes scripts of source files, and traces a line or an error of a
// script back to them.
package lua

import (
	"crypto/sha1"
	"encoding/hex"
	"io/fs"
	"strconv"
	"strings"
)

// File is a piece of Lua source.
type File struct {
	Name   string
	Source string
}

// Position is a line of a file. The zero value is no place.
type Position struct {
	File string
	Line int
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return p.File + ":" + strconv.Itoa(p.Line)
}

// Script is Lua as the server receives it. One that someone else loaded has no
// Source.
type Script struct {
	Name   string
	Source string
	SHA    string

	origins []Position // of each line
}

// Locate returns where a line of the script, counted from 1, was written.
func (s *Script) Locate(line int) Position {
	if line < 1 || line > len(s.origins) {
		return Position{}
	}
	return s.origins[line-1]
}

// line is one line of source, without its line end.
type line struct {
	text      string
	at        Position
	directive string // if set, the line is no code, and text is its argument
}

func linesOf(f File) []line {
	var lines []line
	for text := range strings.Lines(f.Source) {
		lines = append(lines, line{text: strings.TrimSuffix(text, "\n"), at: Position{f.Name, len(lines) + 1}})
	}
	return lines
}

func assemble(name string, lines []line) *Script {
	var source strings.Builder
	origins := make([]Position, len(lines))
	for i, l := range lines {
		source.WriteString(l.text)
		source.WriteByte('\n')
		origins[i] = l.at
	}
	sum := sha1.Sum([]byte(source.String()))
	return &Script{Name: name, Source: source.String(), SHA: hex.EncodeToString(sum[:]), origins: origins}
}

// Join makes one script of files, in order. It takes the last one's name.
func Join(files ...File) *Script {
	var lines []line
	for _, f := range files {
		lines = append(lines, linesOf(f)...)
	}
	return assemble(files[len(files)-1].Name, lines)
}

// Embedded reads files that were compiled into the program. A missing one is
// a programming mistake, and panics as the package loads.
func Embedded(fsys fs.FS, names ...string) []File {
	files := make([]File, len(names))
	for i, name := range names {
		source, err := fs.ReadFile(fsys, name)
		if err != nil {
			panic(err)
		}
		files[i] = File{Name: name, Source: string(source)}
	}
	return files
}
