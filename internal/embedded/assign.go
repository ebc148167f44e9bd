package embedded

import (
	"slices"
	"strconv"
	"strings"
)

// gopher-lua compiles some multiple assignments wrongly: after "a, b = b, a"
// both are b. So the store runs each as declarations and single assignments:
//
//	a, t[i] = x, y
//	do local o2, k2, v1, v2 = t, i, x, y; o2[k2] = v2; a = v1 end

var (
	keywords = strings.Fields("and break do else elseif end false for function if in local nil not or repeat return then true until while")
	binary   = strings.Fields("+ - * / % ^ .. == ~= < <= > >= and or")
)

func (ts tokens) isName(i int) bool {
	return ts[i].text != "" && isLetter(ts[i].text[0]) && !slices.Contains(keywords, ts[i].text)
}

// past returns the position after the token at i, or after all that it opens.
func (ts tokens) past(i int) int { return min(max(i, ts[i].pair)+1, len(ts)-1) }

// suffixed returns the end of the name or bracket at i with its fields, indexes
// and calls, and where the last of these starts.
func (ts tokens) suffixed(i int) (last, end int) {
	for last, end = i, ts.past(i); ts[end].text != ""; {
		switch text := ts[end].text; {
		case text == ".", text == ":":
			last, end = end, ts.past(end+1)
		case strings.ContainsAny(text[:1], `([{"'`):
			last, end = end, ts.past(end)
		default:
			return last, end
		}
	}
	return last, end
}

// expressions returns the end of the list that starts at i.
func (ts tokens) expressions(i int) int {
	for {
		for ts[i].text == "-" || ts[i].text == "not" || ts[i].text == "#" {
			i++
		}
		if ts.isName(i) || ts[i].text == "(" {
			_, i = ts.suffixed(i)
		} else {
			i = ts.past(i)
		}
		if ts[i].text != "," && !slices.Contains(binary, ts[i].text) {
			return i
		}
		i++
	}
}

// target is the tokens from start to end. Its last field or index starts at last.
type target struct{ start, last, end int }

// targets returns those of the multiple assignment that starts at i, if one does.
func (ts tokens) targets(i int) (targets []target) {
	if !ts[i].statement || i > 0 && slices.Contains([]string{"local", "for", ",", ".", ":"}, ts[i-1].text) {
		return nil
	}
	for ts.isName(i) || ts[i].text == "(" {
		last, end := ts.suffixed(i)
		if last != i && ts[last].text != "." && ts[last].text != "[" {
			return nil
		}
		targets = append(targets, target{i, last, end})
		if ts[end].text == "=" && len(targets) > 1 {
			return targets
		}
		if ts[end].text != "," {
			return nil
		}
		i = end + 1
	}
	return nil
}

// splitAssignments returns source with its multiple assignments split. Every
// line keeps its number.
func splitAssignments(source string) string {
	ts := tokenize(source)
	edited := slices.Clone(ts)
	for i := 0; i < len(ts); i++ {
		if targets := ts.targets(i); targets != nil {
			i = targets[len(targets)-1].end
			edited.split(targets, ts.expressions(i+1))
		}
	}
	var out strings.Builder
	for _, t := range edited {
		out.WriteString(t.before + t.text)
	}
	return out.String()
}

// split rewrites the assignment to targets whose values stop at end. Tables and
// indexes stay where they are, and join the front of the list of values.
func (ts tokens) split(targets []target, end int) {
	var places, values, stores []string
	for n, t := range targets {
		object, key, value := "__o"+strconv.Itoa(n), "__k"+strconv.Itoa(n), "__v"+strconv.Itoa(n)
		place, separator := ts[t.start].text, ","
		switch {
		case t.last == t.start:
			ts[t.start].text, separator = "", ""
		case ts[t.last].text == ".":
			place, places = object+"."+ts[t.last+1].text, append(places, object)
			ts[t.last].text, ts[t.last+1].text = "", ""
		default:
			place, places = object+"["+key+"]", append(places, object, key)
			ts[t.last].text, ts[t.end-1].text = ",", ""
		}
		ts[t.end].text = separator
		values, stores = append(values, value), append(stores, place+" = "+value)
	}
	slices.Reverse(stores) // as Lua does
	ts[targets[0].start].before += " do local " + strings.Join(append(places, values...), ", ") + " = "
	ts[end].before = "; " + strings.Join(stores, "; ") + " end " + ts[end].before
}
