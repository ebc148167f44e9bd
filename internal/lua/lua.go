// Package lua joins source files into one script.
package lua

import (
	"crypto/sha1"
	"encoding/hex"
	"io/fs"
	"strings"
)

// File is a piece of Lua source.
type File struct {
	Name   string
	Source string
}

// Script is Lua as the server receives it.
type Script struct {
	Name   string
	Source string
	SHA    string
}

// Join makes one script of files, in order. It takes the last one's name.
func Join(files ...File) *Script {
	var source strings.Builder
	for _, f := range files {
		source.WriteString(strings.TrimSuffix(f.Source, "\n"))
		source.WriteByte('\n')
	}
	sum := sha1.Sum([]byte(source.String()))
	return &Script{Name: files[len(files)-1].Name, Source: source.String(), SHA: hex.EncodeToString(sum[:])}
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
