// Package console writes text for people. Names, messages and notes come from
// charts and clusters, so no control character in them reaches the terminal.
package console

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// Style is an ANSI rendition.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Purple Style = "35"
)

// Printer writes lines, and remembers the first error.
type Printer struct {
	out    io.Writer
	colour bool
	err    error
}

// New returns a Printer that uses colour only on a terminal, and not if NO_COLOR is set.
func New(out io.Writer) *Printer {
	return &Printer{out: out, colour: IsTerminal(out) && os.Getenv("NO_COLOR") == ""}
}

// IsTerminal reports whether out is a terminal that understands escape sequences.
func IsTerminal(out io.Writer) bool {
	file, isFile := out.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// Line writes one line. A line break in its arguments is escaped.
func (p *Printer) Line(style Style, format string, args ...any) {
	line := strings.TrimRight(Escape(fmt.Sprintf(format, args...)), " ")
	if p.colour && style != Plain && line != "" {
		line = "\x1b[" + string(style) + "m" + line + "\x1b[0m"
	}
	if _, err := fmt.Fprintln(p.out, line); p.err == nil {
		p.err = err
	}
}

// Blank writes an empty line.
func (p *Printer) Blank() { p.Line(Plain, "") }

// Block writes a text of several lines: the first after lead, and the others under it.
func (p *Printer) Block(style Style, lead, text string) {
	for line := range strings.SplitSeq(strings.TrimRight(text, "\r\n"), "\n") {
		p.Line(style, "%s%s", lead, strings.TrimSuffix(line, "\r"))
		lead = strings.Repeat(" ", utf8.RuneCountInString(lead))
	}
}

// Row is one line of a table.
type Row struct {
	Style Style
	Cells []string
}

// Table writes rows in aligned columns.
func (p *Printer) Table(indent string, rows []Row) {
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row.Cells {
			widths[i] = max(widths[i], utf8.RuneCountInString(Escape(cell)))
		}
	}
	for _, row := range rows {
		line := indent
		for i, cell := range row.Cells {
			line += fmt.Sprintf("%-*s", widths[i]+3, Escape(cell))
		}
		p.Line(row.Style, "%s", line)
	}
}

// Err returns the first error of a write.
func (p *Printer) Err() error { return p.err }

// Escape spells out the characters that a terminal would act on, but for the tab.
func Escape(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if r != '\t' && (unicode.IsControl(r) || unicode.In(r, unicode.Zl, unicode.Zp) || unicode.Is(unicode.Bidi_Control, r)) {
			escaped.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

// Count returns "1 thing" or "2 things".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
