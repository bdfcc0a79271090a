package render

import "strings"

// spaces are the characters that separate the words of a template action.
const spaces = " \t\r\n"

// codeEnd scans a template action from an offset, because the parser records
// only where nodes start. It stops at the end of the action, at the parenthesis
// that closes the enclosing one, or at one of stops.
func codeEnd(source string, at int, stops string) int {
	for depth := 0; at < len(source); at++ {
		switch c := source[at]; {
		case c == '"' || c == '`' || c == '\'':
			at = closingQuote(source, at)
		case c == '(':
			depth++
		case c == ')' && depth > 0:
			depth--
		case depth == 0 && (c == ')' || strings.IndexByte(stops, c) >= 0 || endsAction(source[at:])):
			return at
		}
	}
	return len(source)
}

func endsAction(rest string) bool {
	return strings.HasPrefix(rest, "}}") || strings.IndexByte(spaces, rest[0]) >= 0 && strings.HasPrefix(rest[1:], "-}}")
}

func closingQuote(source string, at int) int {
	quote := source[at]
	for at++; at < len(source) && source[at] != quote; at++ {
		if source[at] == '\\' && quote != '`' {
			at++
		}
	}
	return at
}

// keyBefore returns the YAML key or property that the action at an offset fills:
// the one on its line, or the one above if that opens a block.
func keyBefore(source string, at int) string {
	const lookBack = 300
	text := source[max(0, at-lookBack):at]
	text = text[:max(0, strings.LastIndex(text, "{{"))]
	above, line := cutLastLine(text)
	if strings.TrimSpace(line) == "" {
		_, line = cutLastLine(above)
		if line = strings.TrimRight(line, spaces+"+-"); !strings.HasSuffix(line, "|") && !strings.HasSuffix(line, ">") {
			return ""
		}
	}
	if end := strings.IndexAny(line, ":="); end >= 0 {
		return strings.Trim(line[:end], spaces+`-"'`)
	}
	return ""
}

func cutLastLine(text string) (above, line string) {
	i := strings.LastIndexByte(text, '\n')
	return text[:max(i, 0)], text[i+1:]
}

// nameLines returns the offsets of the lines that hold the YAML key "name".
func nameLines(source string) (offsets []int) {
	at := 0
	for line := range strings.Lines(source) {
		if strings.HasPrefix(strings.TrimLeft(line, " -"), "name:") {
			offsets = append(offsets, at)
		}
		at += len(line)
	}
	return offsets
}
