package demo

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/redweir/redweir/cmd/redweir/internal/display"
)

const (
	frameEvery = 50 * time.Millisecond
	barWidth   = 24
)

// Show introduces the demo on screen and reports its progress, until stop is called.
func Show(screen display.Screen, venue Venue, progress *Progress) (stop func()) {
	fmt.Fprintf(screen, "\n  %s\n", display.Strong("Redweir: a flash sale on "+venue.String()))
	fmt.Fprintf(screen, "  %s buyers on %d independent clients race for %d units. Meanwhile\n", display.Number(buyers), shops, units)
	fmt.Fprintf(screen, "  %d workers take turns under one lock to write to a fenced ledger.\n\n", workers)

	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		frames := time.NewTicker(frameEvery)
		defer frames.Stop()
		for {
			select {
			case <-frames.C:
				progress.draw(screen, true)
			case <-stopping:
				progress.draw(screen, false)
				return
			}
		}
	}()
	return func() { close(stopping); <-stopped }
}

// draw prints new events, and on a terminal keeps a status line below them.
func (p *Progress) draw(screen display.Screen, running bool) {
	var frame strings.Builder
	if screen.Live() {
		frame.WriteString("\r" + ansi.EraseEntireLine)
	}
	for _, e := range p.news() {
		fmt.Fprintf(&frame, "  %s  %s\n", display.Faint(fmt.Sprintf("%4.1fs", e.at.Seconds())), e.text)
	}
	if screen.Live() && running {
		frame.WriteString(ansi.Truncate(p.status(), max(screen.Width()-1, barWidth), ""))
	}
	_, _ = io.WriteString(screen, frame.String()) // the report's own write will fail too
}

func (p *Progress) status() string {
	served := p.served.Load()
	done := int(served * barWidth / buyers)
	return fmt.Sprintf("  %s%s  %s buyers · %d sold · %s",
		display.Accent(strings.Repeat("█", done)), display.Faint(strings.Repeat("░", barWidth-done)),
		display.Number(served), p.sold.Load(), display.Count(p.turns.Load(), "turn"))
}

// String returns the report as a table and a verdict.
func (r Report) String() string {
	table := display.NewTable()
	row := func(mark, name string, count int, detail string) {
		table.Add("  "+mark+" "+name, display.Strong(fmt.Sprintf("%7s", display.Number(count))), display.Faint(detail))
	}
	verdict := display.Good("Every check passed.")
	for _, c := range r.Checks {
		if c.OK {
			row(display.Good("✓"), c.Name, c.Count, c.Detail)
			continue
		}
		row(display.Bad("✗"), c.Name, c.Count, fmt.Sprintf("should be %d", c.Want))
		verdict = display.Bad("A promise was broken.")
	}
	row(" ", "Operations per second", r.PerSecond, display.Number(r.Operations)+" decisions, IDs and purchases")
	return fmt.Sprintf("\n%s\n  %s\n", table, verdict)
}
