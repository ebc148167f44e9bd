package display

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"
)

func printable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) })
}

func TestAnyNameIsPrintableAndCanBeReadBack(t *testing.T) {
	anyBytes := rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) })
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.OneOf(rapid.String(), anyBytes).Draw(t, "name")
		shown := Name(name)
		back := shown
		if strings.HasPrefix(shown, `"`) {
			back, _ = strconv.Unquote(shown)
		}
		if !printable(shown) || !printable(Text(name)) || back != name {
			t.Fatalf("shown as %q and %q", shown, Text(name))
		}

		var line strings.Builder
		if err := JSON(&line, name); err != nil {
			t.Fatal(err)
		}
		err := json.Unmarshal([]byte(line.String()), &back)
		if err != nil || !printable(strings.TrimSuffix(line.String(), "\n")) || utf8.ValidString(name) && back != name {
			t.Fatalf("in JSON it is %q: %v", line.String(), err)
		}
	})
}

func TestNumbersAreGrouped(t *testing.T) {
	for n, want := range map[int64]string{0: "0", 999: "999", -999: "-999", 1000: "1,000", -100000: "-100,000", math.MinInt64: "-9,223,372,036,854,775,808"} {
		if got := Number(n); got != want {
			t.Errorf("Number(%d) = %s", n, got)
		}
	}
}

func TestTableFitsByCuttingItsWidestColumn(t *testing.T) {
	table := NewTable("NAME", "N")
	table.Add(strings.Repeat("鍵", 50), "12")
	table.Add("short", "3")
	want := "NAME       N\n鍵鍵鍵鍵…  12\nshort      3\n"
	if got := ansi.Strip(table.Fit(13)); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
