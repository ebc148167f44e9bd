package demo

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

// Each case spoils the evidence of a real run as one kind of fault would.
func TestEveryCheckCanFail(t *testing.T) {
	venue := Embedded()
	sound, err := gather(t.Context(), venue, new(Progress), 2*units)
	if closeErr := venue.close(); err != nil || closeErr != nil {
		t.Fatal(err, closeErr)
	}
	report := judge(sound)
	if !report.OK {
		t.Fatal(report)
	}
	winner := slices.IndexFunc(sound.attempts, func(a attempt) bool { return a.bought > 0 })
	loser := slices.IndexFunc(sound.attempts, func(a attempt) bool { return a.admitted && a.bought == 0 })
	cut := slices.IndexFunc(sound.holds, func(h hold) bool { return h.cut })
	last := len(sound.holds) - 1

	cases := []struct {
		fault, check string
		spoil        func(*evidence)
	}{
		{"oversold", "Units sold", func(e *evidence) { e.level.Sold++ }},
		{"undersold", "Units sold", func(e *evidence) { e.level.Sold-- }},
		{"one order took two units", "Orders filled twice", func(e *evidence) { e.orders = e.orders[1:] }},
		{"an ID came twice", "Duplicate order IDs", func(e *evidence) { e.attempts[loser].order = e.attempts[winner].order }},
		{"a winner was told no", "Records that disagree", func(e *evidence) { e.attempts[winner].bought-- }},
		{"a loser was told yes", "Records that disagree", func(e *evidence) { e.attempts[loser].bought++ }},
		{"nobody placed an order", "Records that disagree", func(e *evidence) { e.attempts = slices.Delete(e.attempts, winner, winner+1) }},
		{"the audit failed", "Records that disagree", func(e *evidence) { e.problems = []string{"units are missing"} }},
		{"the cap leaked", "Buyers over their cap", func(e *evidence) {
			for i := range perBuyer + 1 {
				e.orders[i].Buyer = "glutton"
			}
		}},
		{"the limiter leaked", "Buyers over their rate", func(e *evidence) {
			e.attempts[slices.IndexFunc(e.attempts, func(a attempt) bool { return !a.admitted })].admitted = true
		}},
		{"the holder was told late", "Overlapping holders", func(e *evidence) { e.holds[cut].until = e.holds[last].until.Add(time.Second) }},
		{"nobody took over", "Takeovers", func(e *evidence) { e.holds[cut].from = time.Now() }},
		{"a token did not rise", "Stale tokens let in", func(e *evidence) { e.holds[cut].token = e.holds[last].token }},
		{"the fence was open", "Stale tokens let in", func(e *evidence) {
			e.writes[slices.IndexFunc(e.writes, func(w write) bool { return !w.accepted })].accepted = true
		}},
	}
	untried := map[string]bool{}
	for _, c := range report.Checks {
		untried[c.Name] = true
	}
	for _, c := range cases {
		spoilt := sound
		spoilt.attempts, spoilt.orders = slices.Clone(sound.attempts), slices.Clone(sound.orders)
		spoilt.holds, spoilt.writes = slices.Clone(sound.holds), slices.Clone(sound.writes)
		c.spoil(&spoilt)
		got := judge(spoilt)
		failed := slices.ContainsFunc(got.Checks, func(k Check) bool { return k.Name == c.check && !k.OK })
		if got.OK || !failed || !strings.Contains(got.String(), "A promise was broken") {
			t.Errorf("%s, but %q did not fail:%v", c.fault, c.check, got)
		}
		delete(untried, c.check)
	}
	if len(untried) > 0 {
		t.Errorf("no case makes these fail: %q", slices.Sorted(maps.Keys(untried)))
	}
}
