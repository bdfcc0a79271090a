// Package fields answers who owns which field of an object, from its
// managedFields, and reads and writes fields by pointer.
package fields

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Pointer is the way to a field. In a list, a segment is the item's name if that
// is unique, else its index, so that it finds the same item in a reordered list.
type Pointer []string

// ParsePointer reads a JSON pointer.
func ParsePointer(text string) Pointer {
	segments := strings.Split(strings.TrimPrefix(text, "/"), "/")
	for i, segment := range segments {
		segments[i] = strings.NewReplacer("~1", "/", "~0", "~").Replace(segment)
	}
	return segments
}

// String names the field in messages.
func (p Pointer) String() string { return strings.Join(p, ".") }

// HasPrefix reports whether p is prefix or lies below it.
func (p Pointer) HasPrefix(prefix Pointer) bool {
	return len(p) >= len(prefix) && slices.Equal(p[:len(prefix)], prefix)
}

func (p Pointer) child(segment string) Pointer { return append(slices.Clip(p), segment) }

// Get returns the value at p.
func (p Pointer) Get(node any) (any, bool) {
	for _, segment := range p {
		var found bool
		if node, found = step(node, segment); !found {
			return nil, false
		}
	}
	return node, true
}

// Item returns the way to the innermost list item that holds the field at p. It is empty if none does.
func (p Pointer) Item(node any) Pointer {
	length := 0
	for i, segment := range p[:max(len(p)-1, 0)] {
		if _, isList := node.([]any); isList {
			length = i + 1
		}
		node, _ = step(node, segment)
	}
	return p[:length]
}

// Text returns the string at p, or "".
func (p Pointer) Text(node any) string {
	value, _ := p.Get(node)
	text, _ := value.(string)
	return text
}

// Set puts value at p, if p's parent exists.
func (p Pointer) Set(root map[string]any, value any) {
	last := len(p) - 1
	switch parent, _ := p[:last].Get(root); parent := parent.(type) {
	case map[string]any:
		parent[p[last]] = value
	case []any:
		if i := indexOf(parent, p[last]); i >= 0 {
			parent[i] = value
		}
	}
}

// Remove takes the field or list item at p away.
func (p Pointer) Remove(root map[string]any) {
	last := len(p) - 1
	switch parent, _ := p[:last].Get(root); parent := parent.(type) {
	case map[string]any:
		delete(parent, p[last])
	case []any:
		if i := indexOf(parent, p[last]); i >= 0 {
			p[:last].Set(root, slices.Delete(parent, i, i+1))
		}
	}
}

// Expand returns the fields of node that p matches, where * is any key or item.
func (p Pointer) Expand(node any) []Pointer { return p.expand(node, nil) }

func (p Pointer) expand(node any, at Pointer) []Pointer {
	if len(p) == 0 {
		return []Pointer{at}
	}
	var matches []Pointer
	each(node, func(segment string, index int, child any) {
		if p[0] == "*" || p[0] == segment || (index >= 0 && p[0] == strconv.Itoa(index)) {
			matches = append(matches, p[1:].expand(child, at.child(segment))...)
		}
	})
	return matches
}

// Leaves calls visit for every scalar below node, in a stable order.
func Leaves(node any, visit func(Pointer, any)) { leaves(node, nil, visit) }

func leaves(node any, at Pointer, visit func(Pointer, any)) {
	if IsScalar(node) {
		visit(at, node)
		return
	}
	each(node, func(segment string, _ int, child any) { leaves(child, at.child(segment), visit) })
}

// Empties returns the maps and lists below node that have no entry.
func Empties(node any) []Pointer { return empties(node, nil) }

func empties(node any, at Pointer) (found []Pointer) {
	each(node, func(segment string, _ int, child any) {
		if child != nil && IsEmpty(child) {
			found = append(found, at.child(segment))
		}
		found = append(found, empties(child, at.child(segment))...)
	})
	return found
}

// IsEmpty reports whether node is null, or a map or list without entries.
func IsEmpty(node any) bool {
	switch node := node.(type) {
	case map[string]any:
		return len(node) == 0
	case []any:
		return len(node) == 0
	default:
		return node == nil
	}
}

// IsScalar reports whether node is neither a map nor a list.
func IsScalar(node any) bool {
	switch node.(type) {
	case map[string]any, []any:
		return false
	default:
		return true
	}
}

// each visits the entries of a map, with index -1, or the items of a list.
func each(node any, visit func(segment string, index int, child any)) {
	switch node := node.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(node)) {
			visit(key, -1, node[key])
		}
	case []any:
		names := map[string]int{}
		for _, item := range node {
			names[nameOf(item)]++
		}
		for i, item := range node {
			segment := nameOf(item)
			if segment == "" || names[segment] > 1 {
				segment = strconv.Itoa(i)
			}
			visit(segment, i, item)
		}
	}
}

func step(node any, segment string) (any, bool) {
	switch node := node.(type) {
	case map[string]any:
		child, found := node[segment]
		return child, found
	case []any:
		if i := indexOf(node, segment); i >= 0 {
			return node[i], true
		}
	}
	return nil, false
}

func indexOf(list []any, segment string) int {
	if i := slices.IndexFunc(list, func(item any) bool { return segment != "" && nameOf(item) == segment }); i >= 0 {
		return i
	}
	if i, err := strconv.Atoi(segment); err == nil && i >= 0 && i < len(list) {
		return i
	}
	return -1
}

func nameOf(item any) string {
	entries, _ := item.(map[string]any)
	name, _ := entries["name"].(string)
	if _, err := strconv.Atoi(name); err == nil {
		return "" // It would be taken for an index.
	}
	return name
}
