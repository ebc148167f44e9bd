package embedded

import "strings"

// token is a word, number, string or symbol, with the space and comments before it.
type token struct {
	before, text string
	pair         int  // for one that opens a bracket or block, the one that closes it
	statement    bool // it lies directly in a block, and not in brackets
}

var closers = map[string]string{"(": ")", "[": "]", "{": "}", "function": "end", "do": "end", "if": "end", "repeat": "until"}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return c == '_' || 'a' <= c|0x20 && c|0x20 <= 'z' }

// nextToken returns the length of the token or comment that source starts with.
func nextToken(source string) int {
	rest, comment := strings.CutPrefix(source, "--")
	if rest, ok := strings.CutPrefix(rest, "["); ok {
		if inside := strings.TrimLeft(rest, "="); strings.HasPrefix(inside, "[") {
			return through(source, "]"+rest[:len(rest)-len(inside)]+"]")
		}
	}
	switch {
	case comment, source == "":
		return through(source, "\n")
	case source[0] == '"', source[0] == '\'':
		return quoted(source)
	case isLetter(source[0]), isDigit(source[0]), len(source) > 1 && source[0] == '.' && isDigit(source[1]):
		return word(source)
	}
	for _, symbol := range []string{"...", "..", "==", "~=", "<=", ">="} {
		if strings.HasPrefix(source, symbol) {
			return len(symbol)
		}
	}
	return 1
}

func through(source, end string) int {
	_, rest, _ := strings.Cut(source, end)
	return len(source) - len(rest)
}

func quoted(source string) int {
	n := 1
	for ; n < len(source) && source[n] != source[0]; n++ {
		if source[n] == '\\' {
			n++
		}
	}
	return min(n+1, len(source))
}

// word measures a name or a number. An exponent's sign may pass for an operator.
func word(source string) int {
	n := 1
	for n < len(source) && (isLetter(source[n]) || isDigit(source[n]) || source[n] == '.' && !isLetter(source[0])) {
		n++
	}
	return n
}

// tokens ends with an empty one, at which every scan stops.
type tokens []token

func tokenize(source string) tokens {
	var (
		ts   tokens
		open []int
	)
	for from, at := 0, 0; ; {
		text := source[at : at+nextToken(source[at:])]
		if at += len(text); text != "" && (strings.TrimSpace(text) == "" || strings.HasPrefix(text, "--")) {
			continue
		}
		t := token{before: source[from : at-len(text)], text: text, statement: true}
		if n := len(open); n > 0 {
			opener := &ts[open[n-1]]
			if t.statement = len(opener.text) > 1; text == closers[opener.text] {
				opener.pair, open = len(ts), open[:n-1]
			}
		}
		if closers[text] != "" {
			open = append(open, len(ts))
		}
		if ts, from = append(ts, t), at; text == "" {
			return ts
		}
	}
}
