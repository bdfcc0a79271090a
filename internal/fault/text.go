package fault

import "strings"

// Truncate cuts text to at most limit bytes, at a character's end, and marks the cut with an ellipsis.
func Truncate(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// Tail is Truncate, but keeps the end of text.
func Tail(text string, limit int) string {
	if len(text) <= limit {
		return strings.ToValidUTF8(text, "")
	}
	return "…" + strings.ToValidUTF8(text[len(text)-limit:], "")
}
