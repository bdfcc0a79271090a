// Apidocs writes the API reference from a CustomResourceDefinition.
package main

import (
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

type schema = apiextensionsv1.JSONSchemaProps

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: apidocs CRD.yaml OUT.md")
	}
	data, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.UnmarshalStrict(data, &crd); err != nil {
		log.Fatalf("%s: %v", os.Args[1], err)
	}
	if err := os.WriteFile(os.Args[2], []byte(reference(&crd)), 0o644); err != nil {
		log.Fatal(err)
	}
}

func reference(crd *apiextensionsv1.CustomResourceDefinition) string {
	var page strings.Builder
	page.WriteString("<!-- Written by `make generate` from the comments in api/. -->\n")
	for _, version := range crd.Spec.Versions {
		root := *version.Schema.OpenAPIV3Schema
		fmt.Fprintf(&page, "\n# %s (%s/%s)\n\n%s\n", crd.Spec.Names.Kind, crd.Spec.Group, version.Name, text(root.Description))
		writeRules(&page, root)
		for _, name := range []string{"spec", "status"} {
			writeObject(&page, name, root.Properties[name])
		}
	}
	return page.String()
}

// writeObject writes a table of the object's fields, then one for each object in it.
func writeObject(page *strings.Builder, path string, object schema) {
	if len(object.Properties) == 0 {
		return
	}
	fmt.Fprintf(page, "\n## %s\n\n| Field | Type | Description |\n|---|---|---|\n", path)
	names := slices.Sorted(maps.Keys(object.Properties))
	for _, name := range names {
		field := object.Properties[name]
		notes := append([]string{text(field.Description)}, constraints(field)...)
		if slices.Contains(object.Required, name) {
			notes = slices.Insert(notes, 0, "**Required.**")
		}
		fmt.Fprintf(page, "| `%s` | %s | %s |\n", name, typeOf(path+"."+name, field), strings.Join(notes, " "))
	}
	writeRules(page, object)
	for _, name := range names {
		field := object.Properties[name]
		if field.Items != nil {
			field = *field.Items.Schema
		}
		writeObject(page, path+"."+name, field)
	}
}

func writeRules(page *strings.Builder, object schema) {
	if len(object.XValidations) > 0 {
		page.WriteString("\nThe API server enforces:\n\n")
	}
	for _, rule := range object.XValidations {
		fmt.Fprintf(page, "- %s\n", text(rule.Message))
	}
}

func typeOf(path string, field schema) string {
	switch {
	case field.Items != nil:
		return "list of " + typeOf(path, *field.Items.Schema)
	case len(field.Properties) > 0:
		return fmt.Sprintf("[object](#%s)", strings.ToLower(strings.ReplaceAll(path, ".", "")))
	case len(field.Enum) > 0:
		var values []string
		for _, value := range field.Enum {
			values = append(values, literal(value))
		}
		return strings.Join(values, ", ")
	case field.Format == "date-time":
		return "time"
	default:
		return field.Type
	}
}

func constraints(field schema) []string {
	var notes []string
	if field.Default != nil {
		notes = append(notes, "Default: "+literal(*field.Default)+".")
	}
	if field.MaxLength != nil {
		notes = append(notes, fmt.Sprintf("At most %d characters.", *field.MaxLength))
	}
	if field.MaxItems != nil {
		notes = append(notes, fmt.Sprintf("At most %d items.", *field.MaxItems))
	}
	return notes
}

func literal(value apiextensionsv1.JSON) string {
	return "`" + strings.Trim(string(value.Raw), `"`) + "`"
}

var markdown = strings.NewReplacer(`\`, `\\`, "|", `\|`, "*", `\*`, "_", `\_`, "~", `\~`, "<", "&lt;")

// text puts a description on one line, where Markdown shows it as written.
func text(description string) string {
	return markdown.Replace(strings.Join(strings.Fields(description), " "))
}
