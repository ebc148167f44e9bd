// Package display turns values into text that is safe and easy to read on a
// terminal. Whatever comes from Redis or from a file goes through [Name] or [Text].
package display

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"
)

// Name returns name as it is if that is unambiguous, and otherwise quoted, with
// its control characters escaped.
func Name(name string) string {
	if name == "" || name[0] == '"' || name != strings.TrimSpace(name) || Text(name) != name {
		return strconv.Quote(name)
	}
	return name
}

// Text escapes whatever is not printable in a sentence, line ends included.
func Text(text string) string {
	var safe strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		char := text[:size]
		if r == utf8.RuneError || !strconv.IsPrint(r) {
			char = strings.Trim(strconv.Quote(char), `"`)
		}
		safe.WriteString(char)
		text = text[size:]
	}
	return safe.String()
}

// JSON writes v on one line. It also escapes the control characters that JSON
// allows but a terminal obeys.
func JSON(w io.Writer, v any) error {
	var plain, safe bytes.Buffer
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return err
	}
	for _, r := range plain.String() {
		if r == '\n' || strconv.IsPrint(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err := safe.WriteTo(w)
	return err
}

// Number returns n with its thousands set apart: 12,500.
func Number[N int | int64](n N) string {
	text := strconv.FormatInt(int64(n), 10)
	for i := len(text) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// Count returns n with its noun: "1 lock", "2 locks".
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Duration returns d with no more digits than a person wants.
func Duration(d time.Duration) string {
	switch size := d.Abs(); {
	case size >= time.Minute:
		d = d.Round(time.Second)
	case size >= time.Second:
		d = d.Round(100 * time.Millisecond)
	case size >= time.Millisecond:
		d = d.Round(time.Millisecond)
	default:
		d = d.Round(time.Microsecond)
	}
	return d.String()
}
