package render

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

const notesFile = "NOTES.txt"

// collector builds a result from the text of CRD files and rendered templates.
type collector struct {
	Result
	bytes int
}

func collect(tree *helmchart.Chart, files map[string]string) (*Result, error) {
	var c collector
	for _, crd := range tree.CRDObjects() {
		if err := c.addFile(filepath.ToSlash(crd.Filename), string(crd.File.Data), c.addCRD); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.HasSuffix(name, notesFile) {
			continue
		}
		if err := c.addFile(name, files[name], c.addRendered); err != nil {
			return nil, err
		}
	}
	c.Notes = files[path.Join(tree.Name(), "templates", notesFile)]
	if err := c.charge(c.Notes); err != nil {
		return nil, err
	}
	slices.SortStableFunc(c.Hooks, compareHooks)
	return &c.Result, nil
}

func (c *collector) charge(text string) error {
	if c.bytes += len(text); c.bytes > maxRenderedBytes {
		return limitError("the chart renders more than %d MiB", maxRenderedBytes/mib)
	}
	return nil
}

func (c *collector) addFile(name, text string, add func(template string, document map[string]any) error) error {
	if err := c.charge(text); err != nil {
		return err
	}
	documents := releaseutil.SplitManifests(text)
	for i := range len(documents) {
		document, err := decodeDocument(documents[fmt.Sprintf("manifest-%d", i)])
		if err == nil && len(document) > 0 {
			err = add(name, document)
		}
		if err != nil {
			return fmt.Errorf("%w: %s: document %d of the output: %w", ErrTemplate, name, i+1, err)
		}
		if len(c.Objects)+len(c.Hooks) > maxObjects {
			return limitError("the chart renders more than %d objects", maxObjects)
		}
	}
	return nil
}

// addCRD keeps the first of several copies, as from a subchart with two aliases.
func (c *collector) addCRD(template string, document map[string]any) error {
	objects, err := flatten(template, document)
	for _, object := range objects {
		isCopy := func(other Object) bool {
			a, b := object.Content, other.Content
			return a.GetName() == b.GetName() && a.GetKind() == b.GetKind() && a.GetNamespace() == b.GetNamespace()
		}
		if !slices.ContainsFunc(c.Objects, isCopy) {
			c.Objects = append(c.Objects, object)
		}
	}
	return err
}

func (c *collector) addRendered(template string, document map[string]any) error {
	hook, isHook := parseHook(table(table(document, "metadata"), "annotations"))
	if isHook && len(hook.Events) == 0 {
		return nil
	}
	objects, err := flatten(template, document)
	if !isHook {
		c.Objects = append(c.Objects, objects...)
		return err
	}
	for _, hook.Object = range objects {
		c.Hooks = append(c.Hooks, hook)
	}
	return err
}

func decodeDocument(text string) (map[string]any, error) {
	// Helm's client ends the last line, which shows in a final block scalar.
	if !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("invalid YAML: %s", yamlProblem(err, text))
	}
	var document map[string]any
	if utiljson.Unmarshal(data, &document) != nil {
		return nil, errors.New("it is not a Kubernetes object")
	}
	return document, nil
}

// flatten returns the items of a list, or else the document itself.
func flatten(template string, document map[string]any) ([]Object, error) {
	content := &unstructured.Unstructured{Object: document}
	_, hasItems := document["items"]
	switch kind := content.GetKind(); {
	case kind == "List", hasItems && strings.HasSuffix(kind, "List"):
		return flattenItems(template, content)
	case kind == "":
		return nil, errors.New("it has no kind")
	case content.GetAPIVersion() == "":
		return nil, errors.New("it has no apiVersion")
	case content.GetName() == "":
		return nil, errors.New("its metadata.name is missing or not a string")
	}
	return []Object{{Template: template, Content: content}}, nil
}

func flattenItems(template string, list *unstructured.Unstructured) (objects []Object, _ error) {
	items, isList := list.Object["items"].([]any)
	if !isList && list.Object["items"] != nil {
		return nil, errors.New("its items are not a list")
	}
	for i, item := range items {
		if item == nil {
			continue
		}
		document, _ := item.(map[string]any)
		// The items of a typed list, such as ConfigMapList, may leave their type out.
		if document != nil && document["kind"] == nil && document["apiVersion"] == nil {
			document["kind"], document["apiVersion"] = strings.TrimSuffix(list.GetKind(), "List"), list.GetAPIVersion()
		}
		more, err := flatten(template, document)
		if err != nil {
			return nil, fmt.Errorf("item %d: %w", i+1, err)
		}
		objects = append(objects, more...)
	}
	return objects, nil
}
