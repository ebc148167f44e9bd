package lua

import (
	"regexp"
	"strconv"
	"strings"
)

// Error is an error that a user's script raised or returned.
type Error struct {
	// Code is the first word, if that is in capitals, and otherwise "ERR".
	Code    string
	Message string
	At      Position
}

func (e *Error) Error() string {
	text := strings.TrimSpace(e.Code + " " + e.Message)
	if e.At.File == "" {
		return text
	}
	return e.At.String() + ": " + text
}

var (
	// Servers put a position, in one of several forms, before an error's own text.
	lead = regexp.MustCompile(`^(ERR Error (running|compiling) script \([^)]*\): |ERR (?:@?user_script: ?\d+: )|@?(user_script)?: ?\d+: -?)*`)
	// From Redis 7 on, redis.error_reply puts ERR before a code that stands alone.
	code = regexp.MustCompile(`^ERR ([A-Z][A-Z0-9_]+)$|^([A-Z][A-Z0-9_]+)(?::? |$)`)
	// mark ends every error that passes through guard.lua.
	mark = regexp.MustCompile(` ?\[script:([ \d]*)\]$`)
	// A compiler's error has its line in the server's form, or the embedded store's.
	compiler = regexp.MustCompile(`^ERR Error compiling script [^:]*: user_script(?::| line:)(\d+)(?:\(column:\d+\))?:? *(.*)`)
)

// ParseError splits the text of an error from inside a script.
func ParseError(text string) *Error {
	text = strings.TrimSpace(text[len(lead.FindString(text)):])
	if m := code.FindStringSubmatch(text); m != nil {
		return &Error{Code: m[1] + m[2], Message: text[len(m[0]):]}
	}
	return &Error{Code: "ERR", Message: text}
}

// OwnError returns the error that text stands for, if it came from the script
// and not from the server, and otherwise nil. The script must be a guarded one.
func (s *Script) OwnError(text string) *Error {
	m := mark.FindStringSubmatch(text)
	if m == nil {
		return nil
	}
	err := ParseError(strings.TrimSuffix(text, m[0]))
	for number := range strings.FieldsSeq(m[1]) {
		line, _ := strconv.Atoi(number)
		if err.At = s.Locate(line); err.At != (Position{}) {
			break
		}
	}
	return err
}

// LoadError interprets the server's refusal to load the script.
func (s *Script) LoadError(text string) *Error {
	m := compiler.FindStringSubmatch(text)
	if m == nil {
		return ParseError(text)
	}
	line, _ := strconv.Atoi(m[1])
	return &Error{Code: "ERR", Message: strings.TrimSpace(m[2]), At: s.Locate(line)}
}
