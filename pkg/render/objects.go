package render

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	release "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/refit-operator/refit/internal/expansion"
)

const notesFile = "NOTES.txt"

// collector builds a result from the text of CRD files and rendered templates.
type collector struct {
	Result
	bytes   int
	aliases expansion.Budget
	patcher *patcher
}

func collect(chart *Chart, tree *helmchart.Chart, files map[string]string, patcher *patcher) (*Result, error) {
	c := collector{patcher: patcher, aliases: expansion.Budget{MaxBytes: maxAliasedBytes, MaxItems: maxAliasedItems}}
	for _, crd := range tree.CRDObjects() {
		if err := c.addCRDFile(chart, crd); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.HasSuffix(name, notesFile) {
			continue
		}
		if err := c.addOutput(name, files[name]); err != nil {
			return nil, err
		}
	}
	c.Notes = files[path.Join(tree.Name(), "templates", notesFile)]
	if err := c.charge(len(c.Notes)); err != nil {
		return nil, err
	}
	slices.SortStableFunc(c.Hooks, compareHooks)
	slices.SortStableFunc(c.Tests, compareHooks)
	c.Warnings = patcher.unmatched()
	return &c.Result, nil
}

func (c *collector) charge(size int) error {
	if c.bytes += size; c.bytes > maxRenderedBytes {
		return limitError("the chart renders more than %d MiB", maxRenderedBytes/mib)
	}
	return nil
}

func (c *collector) addOutput(name, text string) error {
	if err := c.charge(len(text)); err != nil {
		return err
	}
	documents, err := c.parse(name, text)
	if err != nil {
		return err
	}
	return c.addAll(name, documents, c.addRendered)
}

// addCRDFile parses a file only once for the chart: it can be megabytes, and no value changes it.
func (c *collector) addCRDFile(chart *Chart, crd helmchart.CRD) error {
	if err := c.charge(len(crd.File.Data)); err != nil {
		return err
	}
	name := filepath.ToSlash(crd.Filename)
	parsed, known := chart.crds.Load(crd.File)
	if !known {
		documents, err := c.parse(name, string(crd.File.Data))
		if err != nil {
			return err
		}
		parsed, _ = chart.crds.LoadOrStore(crd.File, documents)
	}
	return c.addAll(name, parsed.([]map[string]any), func(template string, document map[string]any) error {
		patched, err := c.patcher.apply(runtime.DeepCopyJSON(document))
		if patched == nil {
			return err
		}
		return c.addCRD(template, patched)
	})
}

func (c *collector) parse(name, text string) (documents []map[string]any, _ error) {
	for i, part := range splitDocuments(text) {
		document, err := c.decode(part)
		if err != nil {
			return nil, documentError(name, i, err)
		}
		documents = append(documents, document)
	}
	return documents, nil
}

func (c *collector) addAll(name string, documents []map[string]any, add func(template string, document map[string]any) error) error {
	for i, document := range documents {
		if len(document) == 0 {
			continue
		}
		if err := add(name, document); err != nil {
			return documentError(name, i, err)
		}
		if len(c.Objects)+len(c.Hooks)+len(c.Tests) > maxObjects {
			return limitError("the chart renders more than %d objects", maxObjects)
		}
	}
	return nil
}

func documentError(name string, index int, err error) error {
	if errors.Is(err, ErrLimit) {
		return fmt.Errorf("the output of %s: %w", name, err)
	}
	return fmt.Errorf("%w: %s: document %d of the output: %w", ErrTemplate, name, index+1, err)
}

// splitDocuments splits as Helm's SplitManifests does, whose regular expression took a quarter of a large chart's render.
func splitDocuments(text string) (documents []string) {
	parts := strings.Split("\n"+strings.TrimLeftFunc(text, unicode.IsSpace), "\n---")
	for i, part := range parts {
		if i < len(parts)-1 {
			part += "\n"
		}
		if document := strings.TrimLeftFunc(part, unicode.IsSpace); document != "" {
			documents = append(documents, document)
		}
	}
	return documents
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
	document, err := c.patcher.apply(document)
	if document == nil {
		return err
	}
	hook, isHook, isTest := parseHook(table(table(document, "metadata"), "annotations"))
	objects, err := flatten(template, document)
	if !isHook {
		c.Objects = append(c.Objects, objects...)
		return err
	}
	for _, hook.Object = range objects {
		if len(hook.Events) > 0 {
			c.Hooks = append(c.Hooks, hook)
		}
		if isTest {
			test := hook
			test.Content, test.Events = hook.Content.DeepCopy(), []string{release.HookTest.String()}
			c.Tests = append(c.Tests, test)
		}
	}
	if isTest && err != nil {
		c.Untestable = fmt.Sprintf("a test in %s cannot be run: %v", template, err)
	}
	if len(hook.Events) == 0 {
		return nil
	}
	return err
}

func (c *collector) decode(text string) (map[string]any, error) {
	// Helm's client ends the last line, which shows in a final block scalar.
	if !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	var data []byte
	err := c.aliases.ChargeAliases([]byte(text))
	if errors.Is(err, ErrLimit) {
		return nil, err
	}
	if err == nil {
		data, err = yaml.YAMLToJSON([]byte(text))
	}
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
