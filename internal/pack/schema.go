package pack

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

type props = apiextensionsv1.JSONSchemaProps

const (
	maxSchemaDepth = 8
	// maxSchemaNodes keeps the CRD well within a bundle's megabyte. References can multiply a schema without bound.
	maxSchemaNodes = 2000
	maxDescription = 300
	maxRefHops     = 16
)

// valuesSchema is the part of JSON Schema that a CRD can repeat.
type valuesSchema struct {
	Ref         string            `json:"$ref"`
	Type        json.RawMessage   `json:"type"`
	Description string            `json:"description"`
	Title       string            `json:"title"`
	Enum        []json.RawMessage `json:"enum"`
	Pattern     string            `json:"pattern"`
	Minimum     *float64          `json:"minimum"`
	Maximum     *float64          `json:"maximum"`
	MinLength   *int64            `json:"minLength"`
	MaxLength   *int64            `json:"maxLength"`
	MinItems    *int64            `json:"minItems"`
	MaxItems    *int64            `json:"maxItems"`

	Properties           map[string]json.RawMessage `json:"properties"`
	AdditionalProperties json.RawMessage            `json:"additionalProperties"`
	PatternProperties    json.RawMessage            `json:"patternProperties"`
	Items                json.RawMessage            `json:"items"`
	PrefixItems          json.RawMessage            `json:"prefixItems"`
}

// specSchema turns a values.schema.json into a structural schema that rejects
// and prunes nothing that the chart would take. The spec holds only overrides,
// so nothing is required or defaulted, and null, which deletes a default, is allowed.
// What is left out here is still checked when the chart is rendered.
func specSchema(document []byte) props {
	for depth := maxSchemaDepth; ; depth-- {
		c := converter{document: document, refs: map[string]valuesSchema{}}
		root := c.resolve(document)
		root.Type = json.RawMessage(`"object"`)
		if spec := c.shape(root, depth); c.nodes <= maxSchemaNodes || depth == 0 {
			return spec
		}
	}
}

type converter struct {
	document []byte
	refs     map[string]valuesSchema
	nodes    int
}

func anything(description string) props {
	return props{Description: description, Nullable: true, XPreserveUnknownFields: new(true)}
}

func (c *converter) convert(raw json.RawMessage, depth int) props {
	if c.nodes++; c.nodes > maxSchemaNodes {
		return anything("")
	}
	return c.shape(c.resolve(raw), depth)
}

func (c *converter) shape(in valuesSchema, depth int) props {
	description := []rune(cmp.Or(in.Description, in.Title))
	out := props{Type: soleType(in.Type), Nullable: true, Description: string(description[:min(len(description), maxDescription)])}
	switch out.Type {
	case "object":
		c.addFields(&out, in, depth)
	case "array":
		items := anything("")
		if depth > 0 && in.PrefixItems == nil {
			items = c.convert(in.Items, depth-1)
		}
		out.Items, out.MinItems, out.MaxItems = &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &items}, in.MinItems, in.MaxItems
	case "string":
		out.Enum, out.MinLength, out.MaxLength = enumOf(in.Enum), in.MinLength, in.MaxLength
		if _, err := regexp.Compile(in.Pattern); err == nil {
			out.Pattern = in.Pattern
		}
	case "integer", "number":
		out.Enum, out.Minimum, out.Maximum = enumOf(in.Enum), in.Minimum, in.Maximum
	case "boolean":
	default:
		return anything(out.Description)
	}
	return out
}

func (c *converter) addFields(out *props, in valuesSchema, depth int) {
	isMap := len(in.Properties) == 0 && in.PatternProperties == nil && bytes.HasPrefix(in.AdditionalProperties, []byte("{"))
	// The spec itself is never a map: it is described field by field.
	if isMap && depth > 0 && c.nodes > 0 {
		values := c.convert(in.AdditionalProperties, depth-1)
		out.AdditionalProperties = &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: &values}
		return
	}
	out.XPreserveUnknownFields = new(true)
	if depth == 0 || len(in.Properties) == 0 {
		return
	}
	out.Properties = map[string]props{}
	for _, name := range slices.Sorted(maps.Keys(in.Properties)) {
		out.Properties[name] = c.convert(in.Properties[name], depth-1)
	}
}

// resolve follows references within the document. What it cannot read, such as
// the schema "true" or a reference to elsewhere, comes back empty and so allows anything.
func (c *converter) resolve(raw json.RawMessage) valuesSchema {
	node := decodeSchema(raw)
	description := node.Description
	for hops := 0; node.Ref != ""; hops++ {
		if hops == maxRefHops {
			return valuesSchema{}
		}
		if _, known := c.refs[node.Ref]; !known {
			c.refs[node.Ref] = decodeSchema(c.target(node.Ref))
		}
		node = c.refs[node.Ref]
	}
	node.Description = cmp.Or(description, node.Description)
	return node
}

func decodeSchema(raw json.RawMessage) (node valuesSchema) {
	if json.Unmarshal(raw, &node) != nil {
		return valuesSchema{}
	}
	return node
}

func (c *converter) target(ref string) json.RawMessage {
	parsed, err := url.Parse(ref)
	if err != nil || ref != "#" && !strings.HasPrefix(ref, "#/") {
		return nil
	}
	node := json.RawMessage(c.document)
	for _, step := range strings.Split(parsed.Fragment, "/")[1:] {
		var children map[string]json.RawMessage
		if json.Unmarshal(node, &children) != nil {
			return nil
		}
		node = children[strings.NewReplacer("~1", "/", "~0", "~").Replace(step)]
	}
	return node
}

// soleType returns the one type besides null that a schema allows, or "".
func soleType(raw json.RawMessage) (sole string) {
	var several []string
	if json.Unmarshal(raw, &sole) == nil || json.Unmarshal(raw, &several) != nil {
		return sole
	}
	if several = slices.DeleteFunc(several, func(name string) bool { return name == "null" }); len(several) == 1 {
		return several[0]
	}
	return ""
}

// enumOf adds null, since the API server checks even a nullable field against its enum.
func enumOf(values []json.RawMessage) (enum []apiextensionsv1.JSON) {
	for _, raw := range values {
		var value any
		if json.Unmarshal(raw, &value) == nil && value != nil {
			canonical, _ := json.Marshal(value) // It was decoded from JSON.
			enum = append(enum, apiextensionsv1.JSON{Raw: canonical})
		}
	}
	if len(enum) == 0 {
		return nil
	}
	return append(enum, apiextensionsv1.JSON{})
}

// widen returns a schema that takes what either takes. A field that only one of them describes keeps that description.
func widen(older, newer props) props {
	description := cmp.Or(newer.Description, older.Description)
	if older.Type != newer.Type {
		return anything(description)
	}
	out := newer
	out.Description, out.Enum = description, eitherEnum(older.Enum, newer.Enum)
	if older.Pattern != newer.Pattern {
		out.Pattern = ""
	}
	out.Minimum, out.Maximum = looser(older.Minimum, newer.Minimum, slices.Min), looser(older.Maximum, newer.Maximum, slices.Max)
	out.MinLength, out.MaxLength = looser(older.MinLength, newer.MinLength, slices.Min), looser(older.MaxLength, newer.MaxLength, slices.Max)
	out.MinItems, out.MaxItems = looser(older.MinItems, newer.MinItems, slices.Min), looser(older.MaxItems, newer.MaxItems, slices.Max)
	switch {
	case out.Type == "array":
		out.Items = &apiextensionsv1.JSONSchemaPropsOrArray{Schema: new(widen(*older.Items.Schema, *newer.Items.Schema))}
	case older.AdditionalProperties != nil && newer.AdditionalProperties != nil:
		values := widen(*older.AdditionalProperties.Schema, *newer.AdditionalProperties.Schema)
		out.AdditionalProperties = &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: &values}
	case older.AdditionalProperties != nil || newer.AdditionalProperties != nil:
		out.AdditionalProperties, out.Properties, out.XPreserveUnknownFields = nil, nil, new(true)
	default:
		out.Properties = joinFields(older.Properties, newer.Properties, widen)
	}
	return out
}

// keepFields adds to next the fields that only released describes. They do no
// harm, while OLM v1 rejects a CRD that drops one.
func keepFields(released, next props) props {
	switch {
	case released.Type != next.Type:
	case next.Items != nil && released.Items != nil && released.Items.Schema != nil:
		next.Items = &apiextensionsv1.JSONSchemaPropsOrArray{Schema: new(keepFields(*released.Items.Schema, *next.Items.Schema))}
	case next.AdditionalProperties == nil:
		next.Properties = joinFields(released.Properties, next.Properties, keepFields)
	case released.AdditionalProperties != nil && released.AdditionalProperties.Schema != nil:
		values := keepFields(*released.AdditionalProperties.Schema, *next.AdditionalProperties.Schema)
		next.AdditionalProperties = &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: &values}
	}
	return next
}

func joinFields(older, newer map[string]props, join func(older, newer props) props) map[string]props {
	if len(older) == 0 {
		return newer
	}
	joined := maps.Clone(older)
	for name, field := range newer {
		if before, inBoth := older[name]; inBoth {
			field = join(before, field)
		}
		joined[name] = field
	}
	return joined
}

func eitherEnum(a, b []apiextensionsv1.JSON) []apiextensionsv1.JSON {
	if len(a) == 0 || len(b) == 0 {
		return nil
	}
	return slices.Concat(a, slices.DeleteFunc(slices.Clone(b), func(value apiextensionsv1.JSON) bool {
		return slices.ContainsFunc(a, func(known apiextensionsv1.JSON) bool { return bytes.Equal(known.Raw, value.Raw) })
	}))
}

func looser[N int64 | float64](a, b *N, pick func([]N) N) *N {
	if a == nil || b == nil {
		return nil
	}
	return new(pick([]N{*a, *b}))
}
