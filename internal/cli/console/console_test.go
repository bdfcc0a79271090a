package console

import (
	"strings"
	"testing"
)

func TestForeignTextCannotSteerTheTerminal(t *testing.T) {
	var out strings.Builder
	printer := New(&out)
	printer.Line(Red, "%s", "a\x1b[2Jb\nNo changes.\r\u009b\u202e é\t%d")
	printer.Block(Red, "Note: ", "one\r\ntwo\a\n")
	printer.Table("", []Row{{Cells: []string{"é\n", "b"}}, {Cells: []string{"c", "d"}}})
	const want = `a\x1b[2Jb\nNo changes.\r\u009b\u202e é` + "\t%d\n" + `Note: one
      two\a
é\n   b
c     d
`
	if out.String() != want {
		t.Errorf("got:\n%s\nwant:\n%s", out.String(), want)
	}
}

func TestColourWrapsWholeLines(t *testing.T) {
	var out strings.Builder
	(&Printer{out: &out, colour: true}).Block(Red, "", "a\n\nb")
	if want := "\x1b[31ma\x1b[0m\n\n\x1b[31mb\x1b[0m\n"; out.String() != want {
		t.Errorf("got %q", out.String())
	}
}
