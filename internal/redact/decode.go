package redact

import (
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"regexp"
	"strings"
)

var encodedRun = regexp.MustCompile(`[A-Za-z0-9+/]{7,}=*`)

// An encoded value has other letters wherever it begins in what was encoded,
// so a message is decoded instead, from each offset.
var encodings = []struct {
	run    *regexp.Regexp
	group  int
	decode func(string) ([]byte, error)
}{
	{encodedRun, 4, base64.RawStdEncoding.DecodeString},
	{regexp.MustCompile(`[A-Z2-7]{8,}`), 8, base32.StdEncoding.WithPadding(base32.NoPadding).DecodeString},
	{regexp.MustCompile(`[0-9a-fA-F]{10,}`), 2, hex.DecodeString},
}

// withDecodings adds to text what it may encode, once or twice over.
func withDecodings(text string) string {
	once := decodings(text)
	return text + "\n" + once + decodings(once)
}

func decodings(text string) string {
	var all strings.Builder
	for _, encoding := range encodings {
		for _, run := range encoding.run.FindAllString(text, -1) {
			for offset := range encoding.group {
				decoded, _ := encoding.decode(strings.TrimRight(run[offset:], "=")) // What decodes before an error counts too.
				all.Write(decoded)
				all.WriteByte('\n')
			}
		}
	}
	return all.String()
}
