package redact

import (
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"iter"
	"strings"
)

// encoding is one that a template can apply.
type encoding struct {
	letters [256]bool
	// shortest is the length of the shortest run worth decoding, and group that of a unit which decodes alone.
	shortest, group int
	appendDecoded   func(decoded, encoded []byte) ([]byte, error)
}

const (
	upper  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	lower  = "abcdefghijklmnopqrstuvwxyz"
	digits = "0123456789"
)

// The letters of base64 include those of the others.
var (
	base64Text = &encoding{lettersOf(upper + lower + digits + "+/"), 7, 4, base64.RawStdEncoding.AppendDecode}
	base32Text = &encoding{lettersOf(upper + "234567"), 8, 8, base32.StdEncoding.WithPadding(base32.NoPadding).AppendDecode}
	hexText    = &encoding{lettersOf(digits + "abcdefABCDEF"), 10, 2, hex.AppendDecode}
)

func lettersOf(alphabet string) (letters [256]bool) {
	for i := range len(alphabet) {
		letters[alphabet[i]] = true
	}
	return letters
}

// runs yields the start and end of each stretch of text that may be encoded. It
// scans whole charts, on which a regular expression takes seconds.
func (e *encoding) runs(text string) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for start, end := 0, 0; end <= len(text); end++ {
			if end < len(text) && e.letters[text[end]] {
				continue
			}
			if end-start >= e.shortest && !yield(start, end) {
				return
			}
			start = end + 1
		}
	}
}

// withDecodings adds to text what it may encode, once or twice over.
func withDecodings(text string) string {
	once := decodings(text)
	return text + "\n" + once + decodings(once)
}

// decodings decodes each run from each offset, as an encoded value has other letters wherever it begins in what was encoded.
func decodings(text string) string {
	var all strings.Builder
	var run, decoded []byte
	for _, e := range []*encoding{base64Text, base32Text, hexText} {
		for start, end := range e.runs(text) {
			run = append(run[:0], text[start:end]...)
			for offset := range e.group {
				decoded, _ = e.appendDecoded(decoded[:0], run[offset:]) // What decodes before an error counts too.
				all.Write(decoded)
				all.WriteByte('\n')
			}
		}
	}
	return all.String()
}
