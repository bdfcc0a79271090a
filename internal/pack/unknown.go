package pack

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

// locateUnknownField gives the path and line of an unknown field, of which the decoder's error has only the name.
func locateUnknownField(data []byte, decodeErr error) error {
	var document yamlv3.Node
	var shape any
	if yamlv3.Unmarshal(data, &document) != nil || len(document.Content) == 0 || yaml.Unmarshal(data, &shape) != nil {
		return decodeErr
	}
	asJSON, _ := json.Marshal(withoutScalars(shape)) // It was decoded from JSON.
	unknown, _ := strictjson.UnmarshalStrict(asJSON, &Config{}, strictjson.DisallowUnknownFields)
	keys := map[string]*yamlv3.Node{}
	indexKeys(document.Content[0], "", keys)
	for _, problem := range unknown {
		field, _ := errors.AsType[strictjson.FieldError](problem)
		if key := keys[field.FieldPath()]; key != nil && strings.HasSuffix(decodeErr.Error(), "unknown field "+strconv.Quote(key.Value)) {
			return fmt.Errorf("line %d: %w: correct its name, or remove it", key.Line, problem)
		}
	}
	return decodeErr
}

// indexKeys lists each key beneath node by a path such as links[0].url.
func indexKeys(node *yamlv3.Node, path string, keys map[string]*yamlv3.Node) {
	for i, child := range node.Content {
		if node.Kind == yamlv3.SequenceNode {
			indexKeys(child, fmt.Sprintf("%s[%d]", path, i), keys)
		} else if i%2 == 1 {
			key := node.Content[i-1]
			below := strings.TrimPrefix(path+"."+key.Value, ".")
			keys[below] = key
			indexKeys(child, below, keys)
		}
	}
}

// withoutScalars puts null in their place, as the strict decoder would stop at a number that stands for a text. It changes tree.
func withoutScalars(tree any) any {
	switch node := tree.(type) {
	case map[string]any:
		for key, value := range node {
			node[key] = withoutScalars(value)
		}
	case []any:
		for i, item := range node {
			node[i] = withoutScalars(item)
		}
	default:
		return nil
	}
	return tree
}
