package display

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Command returns a Redis command on one line, with each argument's bounds clear.
func Command(args []string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		if words[i] = Name(arg); strings.Contains(arg, " ") {
			words[i] = strconv.Quote(arg)
		}
	}
	return strings.Join(words, " ")
}

// Reply returns a reply from Redis after lead, in the form that redis-cli prints.
func Reply(lead string, value any) string {
	var (
		labels []string
		items  []any
	)
	switch v := ReplyJSON(value).(type) {
	case nil:
		return lead + "(nil)\n"
	case int64:
		return fmt.Sprintf("%s(integer) %d\n", lead, v)
	case bool:
		return fmt.Sprintf("%s(%t)\n", lead, v)
	case string:
		return lead + strconv.Quote(v) + "\n"
	case replyError:
		return lead + "(error) " + Text(v.Error) + "\n"
	case []any:
		digits := len(strconv.Itoa(len(v)))
		for i, item := range v {
			labels, items = append(labels, fmt.Sprintf("%*d) ", digits, i+1)), append(items, item)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			labels, items = append(labels, strconv.Quote(key)+" => "), append(items, v[key])
		}
	}
	if len(items) == 0 {
		return lead + "(empty array)\n"
	}
	var text strings.Builder
	for i, item := range items {
		text.WriteString(Reply(lead+labels[i], item))
		lead = strings.Repeat(" ", utf8.RuneCountInString(lead))
	}
	return text.String()
}

type replyError struct {
	Error string `json:"error"`
}

// ReplyJSON returns a reply from Redis in types that JSON has.
func ReplyJSON(value any) any {
	switch v := value.(type) {
	case nil, int64, bool, string, replyError, map[string]any:
		return v
	case error:
		return replyError{v.Error()}
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = ReplyJSON(item)
		}
		return items
	case map[any]any:
		fields := map[string]any{}
		for key, item := range v {
			fields[fmt.Sprint(key)] = ReplyJSON(item)
		}
		return fields
	}
	return fmt.Sprint(value) // a double or a big number, which JSON may be unable to hold
}
