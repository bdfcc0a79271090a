package pack

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
	"sigs.k8s.io/yaml"
)

const open = "nullable: true, x-kubernetes-preserve-unknown-fields: true"

func fieldSchema(field string) props {
	return specSchema(must(yaml.YAMLToJSON([]byte(`{properties: {a: ` + field + `}, $defs: {port: {type: integer, maximum: 9}, loop: {$ref: "#/$defs/loop"}}}`))))
}

func wantSchema(t *testing.T, got props, want string) {
	t.Helper()
	var wanted props
	succeeds(t, yaml.UnmarshalStrict([]byte(want), &wanted))
	if diff := cmp.Diff(string(must(yaml.Marshal(wanted))), string(must(yaml.Marshal(got)))); diff != "" {
		t.Errorf("for %s: %s", want, diff)
	}
}

func TestFieldsOfAValuesSchema(t *testing.T) {
	for field, want := range map[string]string{
		`{type: string, default: x, title: T, pattern: "^x"}`:        `{type: string, nullable: true, description: T, pattern: "^x"}`,
		`{type: string, pattern: "^(?!x)"}`:                          `{type: string, nullable: true}`,
		`{type: [string, "null"], enum: [a, null]}`:                  `{type: string, nullable: true, enum: [a, null]}`,
		`{type: [string, integer]}`:                                  `{` + open + `}`,
		`{oneOf: [{type: string}]}`:                                  `{` + open + `}`,
		`true`:                                                       `{` + open + `}`,
		`{$ref: "#/$defs/port", description: D}`:                     `{type: integer, nullable: true, maximum: 9, description: D}`,
		`{$ref: "#/$defs/loop"}`:                                     `{` + open + `}`,
		`{$ref: "other.json#/$defs/port"}`:                           `{` + open + `}`,
		`{type: array}`:                                              `{type: array, nullable: true, items: {` + open + `}}`,
		`{type: array, items: [{type: string}]}`:                     `{type: array, nullable: true, items: {` + open + `}}`,
		`{type: object, required: [b], additionalProperties: false}`: `{type: object, ` + open + `}`,
		`{type: object, additionalProperties: {type: boolean}}`:      `{type: object, nullable: true, additionalProperties: {type: boolean, nullable: true}}`,
	} {
		wantSchema(t, fieldSchema(field).Properties["a"], want)
	}
}

func TestRecursiveSchemaStaysSmall(t *testing.T) {
	var fields []string
	for i := range 12 {
		fields = append(fields, fmt.Sprintf(`"f%d": {"$ref": "#"}`, i))
	}
	spec := specSchema([]byte(`{"type": "object", "properties": {` + strings.Join(fields, ",") + `}}`))
	if size := len(must(json.Marshal(spec))); size > 300_000 || len(spec.Properties) != len(fields) {
		t.Errorf("%d bytes and %d fields", size, len(spec.Properties))
	}
}

// The server's own validation and pruning must keep every value that either version's schema takes.
func TestSchemaTakesWhatTheChartsTake(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	taken := 0
	for range 300 {
		documents := [][]byte{randomDocument(random), randomDocument(random)}
		var internal apiextensions.JSONSchemaProps
		widened := widen(specSchema(documents[0]), specSchema(documents[1]))
		widened.Nullable = false
		succeeds(t, apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&widened, &internal, nil))
		served := must(structural.NewStructural(&internal))
		succeeds(t, structural.ValidateStructural(nil, served).ToAggregate())
		for _, document := range documents {
			compiler := jsonschema.NewCompiler()
			succeeds(t, compiler.AddResource("values.json", must(jsonschema.UnmarshalJSON(strings.NewReader(string(document))))))
			chart := must(compiler.Compile("values.json"))
			for range 30 {
				values := map[string]any{"a": randomValue(random, 2)}
				if chart.Validate(values) != nil {
					continue
				}
				taken++
				kept := runtime.DeepCopyJSON(values)
				pruning.Prune(kept, served, false)
				if result := validate.NewSchemaValidator(served.ToKubeOpenAPI(), nil, "", strfmt.Default).Validate(values); !result.IsValid() || !cmp.Equal(kept, values) {
					t.Fatalf("%s\n%s\ntake %v, but the CRD keeps %v: %v", documents[0], documents[1], values, kept, result.Errors)
				}
			}
		}
	}
	if taken < 1000 {
		t.Errorf("only %d values were tried", taken)
	}
}

func randomDocument(random *rand.Rand) []byte {
	return []byte(`{"properties": {"a": ` + randomSchema(random, 2) + `}}`)
}

func randomSchema(random *rand.Rand, depth int) string {
	leaves := []string{
		`{}`, `{"type": "boolean"}`, `{"type": ["string", "integer"]}`, `{"type": "number", "minimum": 1}`, `{"type": "integer", "maximum": 1}`,
		`{"type": "integer", "enum": [2]}`, `{"type": "string", "enum": ["x"]}`, `{"type": "string", "enum": ["yy"]}`, `{"type": "string", "pattern": "y", "minLength": 2}`,
	}
	if depth == 0 || random.IntN(3) == 0 {
		return leaves[random.IntN(len(leaves))]
	}
	branches := []string{
		`{"type": "array", "items": %s, "maxItems": 1}`, `{"type": "object", "additionalProperties": %s}`,
		`{"type": "object", "properties": {"b": %s}, "required": ["b"]}`, `{"type": "object", "properties": {"b": %s}, "additionalProperties": {"type": "string"}}`,
	}
	return fmt.Sprintf(branches[random.IntN(len(branches))], randomSchema(random, depth-1))
}

func randomValue(random *rand.Rand, depth int) any {
	leaves := []any{nil, true, int64(0), int64(2), 1.5, "x", "yy"}
	if depth == 0 || random.IntN(3) == 0 {
		return leaves[random.IntN(len(leaves))]
	}
	inner := randomValue(random, depth-1)
	return []any{[]any{inner}, map[string]any{"b": inner}, map[string]any{"b": inner, "c": randomValue(random, depth-1)}}[random.IntN(3)]
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func succeeds(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
