package display

import (
	"os"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// The styles use the terminal's own palette, and never carry meaning alone.
var (
	Strong  = lipgloss.NewStyle().Bold(true).Render
	Faint   = lipgloss.NewStyle().Faint(true).Render
	Good    = lipgloss.NewStyle().Foreground(lipgloss.Green).Render
	Warning = lipgloss.NewStyle().Foreground(lipgloss.Yellow).Render
	Bad     = lipgloss.NewStyle().Foreground(lipgloss.Red).Bold(true).Render
	Accent  = lipgloss.NewStyle().Foreground(lipgloss.Cyan).Render
)

// Screen is an output that drops the styles which it cannot show, or which
// NO_COLOR forbids.
type Screen struct {
	*colorprofile.Writer
	File *os.File
}

// NewScreen returns the screen that writes to f.
func NewScreen(f *os.File) Screen {
	w := colorprofile.NewWriter(f, os.Environ())
	if os.Getenv("NO_COLOR") != "" { // with any value, where colorprofile wants a boolean
		w.Profile = min(w.Profile, colorprofile.ASCII)
	}
	return Screen{w, f}
}

// Live reports whether the screen is a terminal that can be redrawn.
func (s Screen) Live() bool { return term.IsTerminal(int(s.File.Fd())) && os.Getenv("TERM") != "dumb" }

// Width returns the terminal's columns, or 0 for a file or a pipe.
func (s Screen) Width() int {
	width, _, _ := term.GetSize(int(s.File.Fd()))
	return width
}

// Table is rows of cells, which must be escaped already.
type Table struct{ rows [][]string }

// NewTable returns a table with these headings, if any.
func NewTable(headings ...string) *Table {
	t := new(Table)
	if len(headings) > 0 {
		t.Add(headings...)
		for i, heading := range headings {
			t.rows[0][i] = Faint(heading)
		}
	}
	return t
}

// Add appends a row.
func (t *Table) Add(cells ...string) { t.rows = append(t.rows, slices.Clone(cells)) }

// String returns the table in aligned columns, with nothing cut.
func (t *Table) String() string { return t.Fit(0) }

const (
	gap       = "  "
	minColumn = 6
)

// Fit returns the table within width columns, by cutting its widest cells.
// A width of 0 is no limit.
func (t *Table) Fit(width int) string {
	var widths []int
	for _, row := range t.rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], ansi.StringWidth(cell))
		}
	}
	total := -len(gap)
	for _, w := range widths {
		total += w + len(gap)
	}
	for ; width > 0 && total > width && slices.Max(widths) > minColumn; total-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}

	var text strings.Builder
	for _, row := range t.rows {
		line := ""
		for i, cell := range row {
			cell = ansi.Truncate(cell, widths[i], "…")
			line += cell + strings.Repeat(" ", max(0, widths[i]-ansi.StringWidth(cell))) + gap
		}
		text.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return text.String()
}

// Hang returns text after lead, wrapped to width with its later lines indented
// under its first. A width of 0 is no limit.
func Hang(lead, text string, width int) string {
	indent := ansi.StringWidth(lead)
	return lead + strings.ReplaceAll(ansi.Wordwrap(text, width-indent, ""), "\n", "\n"+strings.Repeat(" ", indent)) + "\n"
}
