package script

import (
	"regexp"
	"strings"

	"github.com/redweir/redweir/internal/batch"
	"github.com/redweir/redweir/internal/errs"
	"github.com/redweir/redweir/internal/lua"
)

// Script is one version of one script. It belongs to no client, and is safe for
// concurrent use. Most callers want [Script.Run].
type Script struct {
	id
	traits lua.Traits
	op     *batch.Op
	err    error // why it cannot be called
}

func fromProgram(p *lua.Program) *Script {
	name, version := p.Name()
	return &Script{id: id{name, version}, traits: p.Traits, op: batch.Bare(p.Guarded(), p.Traits)}
}

// Trait is a declaration about a script whose source is elsewhere.
type Trait int

// The traits. They mean what the comments of the same names mean in a .lua file.
const (
	Replayable Trait = iota + 1
	ReadOnly
)

var shaPattern = regexp.MustCompile(`^[0-9a-fA-F]{40}$`)

// BySHA returns a script that another service has loaded. On a primary that
// lacks it, calls fail with the [Code] NOSCRIPT.
//
// Such a script's own errors cannot be told from the server's. So unless it has
// a trait, a call that meets MOVED, ASK, BUSY or the like is not sent again, and
// fails with redweir.ErrOutcomeUnknown.
func BySHA(sha string, traits ...Trait) *Script {
	s := &Script{id: id{name: strings.ToLower(sha)}}
	for _, trait := range traits {
		s.traits.Replayable = s.traits.Replayable || trait == Replayable
		s.traits.ReadOnly = s.traits.ReadOnly || trait == ReadOnly
	}
	if shaPattern.MatchString(sha) {
		s.op = batch.Bare(&lua.Script{Name: s.name, SHA: s.name}, s.traits)
	} else {
		s.err = errs.Invalid("a SHA is 40 hexadecimal digits")
	}
	return s
}

// Validate returns the redweir.ErrInvalid that every call of s would give, or nil.
func (s *Script) Validate() error { return errs.Doing("script", s.Name(), s.unusable()) }

func (s *Script) unusable() error {
	if s == nil || s.op == nil && s.err == nil {
		return errs.Invalid("the script is nil, or was not made by this package")
	}
	return s.err
}

// Name returns the script's name, or for one from [BySHA], its SHA.
func (s *Script) Name() string {
	if s == nil {
		return ""
	}
	return s.name
}

// Version returns the script's version, or 0 for one from [BySHA].
func (s *Script) Version() int { return s.version }

// ReadOnly reports whether the script is declared to write nothing.
func (s *Script) ReadOnly() bool { return s.traits.ReadOnly }

// Replayable reports whether a call is sent again after a lost reply.
func (s *Script) Replayable() bool { return s.traits.Replayable || s.traits.ReadOnly }

// SHA returns the name under which servers know the script. Comments, blank
// lines and line ends do not affect it.
func (s *Script) SHA() string { return s.lua().SHA }

// Source returns the Lua that servers receive: the script and its includes,
// without comments, inside a function that marks its errors as its own.
func (s *Script) Source() string { return s.lua().Source }

func (s *Script) lua() *lua.Script {
	if s.unusable() != nil {
		return &lua.Script{}
	}
	return s.op.Script()
}
