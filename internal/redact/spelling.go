package redact

import (
	"encoding/base64"
	"encoding/json"
	"iter"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"text/template"
)

const (
	// A shorter value, such as "true" or "http", is in many messages by chance.
	// It is hidden only where it is quoted by itself.
	minLength = 5
	// minPrefix is the shortest beginning by which a value that was cut short is known.
	minPrefix = 12
	// escapeDepth allows for two functions of a template, and the server's quoting.
	escapeDepth = 3
	// maxEscaped keeps the work on a large file small. A longer line is known only by its beginning.
	maxEscaped = 4096
)

// escapes are what templates and servers do to a text that they print.
var escapes = []func(string) string{
	strings.ToUpper, strings.ToLower, url.QueryEscape, template.HTMLEscapeString,
	func(text string) string { return unquoted(strconv.Quote(text)) },
	func(text string) string { return strings.ReplaceAll(text, "'", "''") },
	func(text string) string { return strings.Join(strings.Fields(text), " ") },
	func(text string) string {
		quoted, _ := json.Marshal(text) // A string always encodes.
		return unquoted(string(quoted))
	},
}

func unquoted(text string) string { return text[1 : len(text)-1] }

// spellingsOf returns the forms of value that show in text. folded is text in lower case.
func spellingsOf(value, text, folded string) (found []string) {
	pieces := []string{value, base64.StdEncoding.EncodeToString([]byte(value))}
	for line := range strings.Lines(value) {
		if line = strings.TrimSpace(line); line != value && (len(line) >= minLength || line == strings.TrimSpace(value)) {
			pieces = append(pieces, line)
		}
	}
	for _, piece := range pieces {
		if !strings.Contains(folded, strings.ToLower(landmark(piece))) {
			continue
		}
		for _, form := range append(escaped(piece[:min(len(piece), maxEscaped)]), piece) {
			if occurs(text, form) {
				found = append(found, form)
			}
		}
	}
	return found
}

// landmark returns a part of text that every form of it has, in one case or the other.
func landmark(text string) (longest string) {
	isSpecial := func(r rune) bool { return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') }
	for word := range strings.FieldsFuncSeq(text[:min(len(text), minPrefix)], isSpecial) {
		if len(word) > len(longest) {
			longest = word
		}
	}
	return longest
}

func escaped(text string) []string {
	forms := []string{text}
	for done, depth := 0, 0; depth < escapeDepth; depth++ {
		latest := forms[done:]
		done = len(forms)
		for _, form := range latest {
			for _, escape := range escapes {
				if next := escape(form); !slices.Contains(forms, next) {
					forms = append(forms, next)
				}
			}
		}
	}
	return forms
}

func occurs(text, spelling string) bool {
	for range occurrences(text, spelling) {
		return true
	}
	return false
}

// occurrences yields the start and end of each match that reveals spelling in text.
func occurrences(text, spelling string) iter.Seq2[int, int] {
	beginning := spelling[:min(len(spelling), minPrefix)]
	return func(yield func(int, int) bool) {
		for from := 0; beginning != ""; {
			offset := strings.Index(text[from:], beginning)
			if offset < 0 {
				return
			}
			start, length := from+offset, len(beginning)
			for length < len(spelling) && start+length < len(text) && text[start+length] == spelling[length] {
				length++
			}
			if givesAway(text[:start], text[start+length:], length, len(spelling)) && !yield(start, start+length) {
				return
			}
			from = start + 1
		}
	}
}

// givesAway judges a match of length bytes, out of whole, by the text around it.
func givesAway(before, after string, length, whole int) bool {
	closed := after == "" || strings.ContainsRune("\"'\\\n", rune(after[0]))
	switch {
	case length < whole:
		return closed
	case length >= minLength:
		return true
	case strings.HasSuffix(before, "value: "): // The API server quotes no number.
		return strings.HasPrefix(after, ":")
	default:
		return closed && (strings.HasSuffix(before, `"`) || strings.HasSuffix(before, "'"))
	}
}
