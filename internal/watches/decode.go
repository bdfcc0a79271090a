package watches

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	sigsyaml "sigs.k8s.io/yaml"
)

// item is an Entry that knows where it stands in the file.
type item struct {
	Entry
	line int
	// lines has that of each field, and of each override as "overrideValues: KEY".
	lines map[string]int
}

func (i item) blame(field string, err error) error {
	return fmt.Errorf("line %d: %s: %w", cmp.Or(i.lines[field], i.line), field, err)
}

// field is a field of an Entry, and what may be written in it.
type field struct {
	name     string
	into     any
	expected string
}

func (e *Entry) fields() []field {
	return []field{
		{"group", &e.Group, "text"},
		{"version", &e.Version, "text"},
		{"kind", &e.Kind, "text"},
		{"chart", &e.Chart, "a path"},
		{"watchDependentResources", &e.WatchDependentResources, "true or false"},
		{"overrideValues", &e.OverrideValues, "a map from paths such as image.tag to text"},
		{"selector", &e.Selector, "a label selector, with matchLabels or matchExpressions"},
		{"reconcilePeriod", &e.ReconcilePeriod, "a duration such as 90s or 1h"},
		{"dryRunOption", &e.DryRunOption, "server or client"},
		{"pinnedImages", &e.PinnedImages, "a map from images to images with a digest"},
	}
}

func decode(content []byte) ([]item, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(content, &document); err != nil {
		return nil, plain(err)
	}
	if len(document.Content) == 0 {
		return nil, errors.New("line 1: no watch is listed")
	}
	list := document.Content[0]
	if list.Kind != yaml.SequenceNode || len(list.Content) == 0 {
		return nil, fmt.Errorf("line %d: expected a list of watches, each beginning with a dash", list.Line)
	}
	// This finds repeated keys, and aliases that contain themselves.
	if err := list.Decode(new(any)); err != nil {
		return nil, plain(err)
	}
	inlineAliases(list)
	items := make([]item, len(list.Content))
	for n, node := range list.Content {
		if err := items[n].decode(node); err != nil {
			return nil, err
		}
	}
	return items, nil
}

// plain makes the parser's message begin with the line, which it leaves out if that is the first.
func plain(err error) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if typed, ok := errors.AsType[*yaml.TypeError](err); ok {
		message = typed.Errors[0]
	}
	if !strings.HasPrefix(message, "line ") && !strings.Contains(message, "anchor") {
		message = "line 1: " + message
	}
	return errors.New(message)
}

// inlineAliases lets each node be encoded apart from the others.
func inlineAliases(node *yaml.Node) {
	node.Anchor = ""
	for i, child := range node.Content {
		if child.Kind == yaml.AliasNode {
			node.Content[i] = child.Alias
		} else {
			inlineAliases(child)
		}
	}
}

func (i *item) decode(node *yaml.Node) error {
	i.line, i.lines = node.Line, map[string]int{}
	var values map[string]yaml.Node
	if node.Kind != yaml.MappingNode || node.Decode(&values) != nil {
		return fmt.Errorf("line %d: expected a watch with group, version, kind and chart", node.Line)
	}
	fields := i.fields()
	for _, key := range slices.Sorted(maps.Keys(values)) {
		value := values[key]
		line := cmp.Or(lineOf(key, node), value.Line) // A merged key stands elsewhere.
		n := slices.IndexFunc(fields, func(f field) bool { return strings.EqualFold(f.name, key) })
		if n < 0 {
			return fmt.Errorf("line %d: the field %q is unknown: use %s", line, key, namesOf(fields))
		}
		if i.lines[fields[n].name] = line; !convert(&value, fields[n].into) {
			return i.blame(fields[n].name, errors.New("expected "+fields[n].expected))
		}
		if fields[n].name == "overrideValues" {
			for path := range i.OverrideValues {
				i.lines[overrideField(path)] = cmp.Or(lineOf(path, &value), line)
			}
		}
	}
	return nil
}

// convert uses helm-operator's decoder, so that a number or a boolean becomes the same text.
func convert(node *yaml.Node, into any) bool {
	text, err := yaml.Marshal(node)
	return err == nil && sigsyaml.Unmarshal(text, into, sigsyaml.DisallowUnknownFields) == nil
}

func lineOf(key string, mapping *yaml.Node) int {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key {
			return pair[0].Line
		}
	}
	return 0
}

func namesOf(fields []field) string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.name
	}
	return strings.Join(names, ", ")
}
