// Package redact keeps Secret values out of messages. Templates, schemas and
// the API server all quote the values that they refuse.
package redact

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	mask = "***"
	// Hiding shorter values, such as "true" or "http", would garble every message.
	minLength = 5
)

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
	if len(value) >= minLength {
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

// Clean returns message without the collected values, whether plain, quoted, encoded or line by line.
func (s *Secrets) Clean(message string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var found []string
	for value := range maps.Keys(s.values) {
		for _, spelling := range spellings(value) {
			if len(spelling) >= minLength && strings.Contains(message, spelling) {
				found = append(found, spelling)
			}
		}
	}
	// The longest go first, or one value inside another would leave the rest of that one.
	slices.SortFunc(found, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	for _, spelling := range found {
		message = strings.ReplaceAll(message, spelling, mask)
	}
	return message
}

func spellings(value string) []string {
	quoted := strconv.Quote(value)
	all := []string{value, quoted[1 : len(quoted)-1], base64.StdEncoding.EncodeToString([]byte(value))}
	for line := range strings.Lines(value) {
		all = append(all, strings.TrimSpace(line))
	}
	return all
}
