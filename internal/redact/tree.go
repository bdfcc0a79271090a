package redact

import (
	"fmt"
	"strconv"
)

// Tree returns a copy of decoded JSON in which each text and number has passed through clean.
func Tree(tree any, clean func(string) string) any {
	switch node := tree.(type) {
	case map[string]any:
		entries := make(map[string]any, len(node))
		for key, value := range node {
			entries[key] = Tree(value, clean)
		}
		return entries
	case []any:
		items := make([]any, len(node))
		for i, item := range node {
			items[i] = Tree(item, clean)
		}
		return items
	case string:
		return clean(node)
	case int64:
		return cleanNumber(node, strconv.FormatInt(node, 10), clean)
	case float64:
		return cleanNumber(node, fmt.Sprint(node), clean)
	default:
		return tree
	}
}

func cleanNumber(number any, text string, clean func(string) string) any {
	if cleaned := clean(text); cleaned != text {
		return cleaned
	}
	return number
}
