// Package redact keeps Secret values out of messages. Templates, schemas and
// the API server all quote the values that they reject.
package redact

import (
	"encoding/base64"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const mask = "***"

// Secrets collects values to hide. The zero value is ready, and safe for concurrent use.
type Secrets struct {
	mu     sync.Mutex
	values map[string]struct{}
}

// Add hides a text.
func (s *Secrets) Add(value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values == nil {
		s.values = map[string]struct{}{}
	}
	if value != "" {
		s.values[value] = struct{}{}
	}
}

// AddTree hides every text and number in decoded JSON.
func (s *Secrets) AddTree(tree any) {
	switch node := tree.(type) {
	case string:
		s.Add(node)
	case float64:
		s.Add(strconv.FormatFloat(node, 'f', -1, 64))
		s.Add(strconv.FormatFloat(node, 'g', -1, 64))
	case int64:
		s.Add(strconv.FormatInt(node, 10))
	case []any:
		for _, item := range node {
			s.AddTree(item)
		}
	case map[string]any:
		for _, item := range node {
			s.AddTree(item)
		}
	}
}

// AddObject hides the data of a Secret, or of a list of them. It ignores other kinds.
func (s *Secrets) AddObject(content map[string]any) {
	items, _ := content["items"].([]any)
	for _, item := range items {
		if item, ok := item.(map[string]any); ok {
			s.AddObject(item)
		}
	}
	if (&unstructured.Unstructured{Object: content}).GetKind() != "Secret" {
		return
	}
	s.AddTree(content["stringData"])
	s.AddTree(content["data"])
	data, _ := content["data"].(map[string]any)
	for _, value := range data {
		encoded, _ := value.(string)
		if plain, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			s.Add(string(plain))
		}
	}
}

// IsEmpty reports whether there is nothing to hide.
func (s *Secrets) IsEmpty() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.values) == 0
}

// FoundIn returns the collected values that show in text, in any spelling that Clean knows.
func (s *Secrets) FoundIn(text string) []string {
	return slices.Sorted(maps.Keys(s.spellingsIn(text)))
}

func (s *Secrets) spellingsIn(text string) map[string][]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.values) == 0 {
		return nil
	}
	text = withDecodings(text)
	found, folded := map[string][]string{}, strings.ToLower(text)
	for value := range s.values {
		if spelled := spellingsOf(value, text, folded); len(spelled) > 0 {
			found[value] = spelled
		}
	}
	return found
}

// Clean returns message without the collected values: whole, line by line or cut
// short, and plain, escaped, in another case or encoded.
func (s *Secrets) Clean(message string) string {
	spelled := slices.Concat(slices.Collect(maps.Values(s.spellingsIn(message)))...)
	if len(spelled) == 0 {
		return message
	}
	hidden := make([]bool, len(message))
	for _, spelling := range spelled {
		for start, end := range occurrences(message, spelling) {
			fill(hidden[start:end])
		}
	}
	for start, end := range base64Text.runs(message) {
		decoded := withDecodings(decodings(message[start:end]))
		if slices.ContainsFunc(spelled, func(spelling string) bool { return occurs(decoded, spelling) }) {
			padded := len(message) - len(strings.TrimLeft(message[end:], "="))
			fill(hidden[start:padded])
		}
	}
	return masked(message, hidden)
}

func fill(flags []bool) {
	for i := range flags {
		flags[i] = true
	}
}

func masked(message string, hidden []bool) string {
	var shown strings.Builder
	for i := range len(message) {
		if !hidden[i] {
			shown.WriteByte(message[i])
		} else if i == 0 || !hidden[i-1] {
			shown.WriteString(mask)
		}
	}
	return shown.String()
}
