// Package releasefile reads ChartReleases from files as people save them:
// several YAML documents, JSON or a List, in UTF-8 or UTF-16, with any line ends.
package releasefile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v2"
	yaml12 "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	strictjson "sigs.k8s.io/json"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	enginerelease "github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
)

// Set is what some files hold.
type Set struct {
	Releases []*v1alpha1.ChartRelease
	// Vendors are the resources of the vendors' kinds that the Reader names.
	Vendors []*unstructured.Unstructured
	// Inputs are the Secrets and ConfigMaps beside them, which they may refer to.
	Inputs map[object.Key]*unstructured.Unstructured

	// customKinds are those of the other custom resources, any of which may be a vendor's.
	customKinds sets.Set[string]
}

// Reader reads files.
type Reader struct {
	// Stdin is the file "-".
	Stdin io.Reader
	// Namespace is for objects that name none.
	Namespace string
	// Enforce rejects a release that names another namespace, as kubectl does under -n.
	Enforce bool
	// Recursive reads subdirectories too.
	Recursive bool
	// Vendors are further kinds of release.
	Vendors []schema.GroupKind
	// Skipped, if it is set, is told what may hold releases and was not read.
	Skipped func(note string)
}

// Read reads files, and the YAML and JSON files in directories. It skips objects of other kinds.
func (r Reader) Read(paths ...string) (*Set, error) {
	set := &Set{Inputs: map[object.Key]*unstructured.Unstructured{}, customKinds: sets.New[string]()}
	for _, path := range paths {
		if err := r.Walk(path, func(path string, onlyFound bool) error { return r.readFile(set, path, onlyFound) }); err != nil {
			return nil, err
		}
	}
	if len(set.customKinds) > 0 {
		r.skip("objects of these kinds are skipped: %s. For a vendor's kind, pass its --watches-file to `refit plan`", fault.List(sets.List(set.customKinds), ", ", maxListed))
	}
	if len(set.Releases)+len(set.Vendors) == 0 {
		return nil, fmt.Errorf("no ChartRelease is in %s: it needs apiVersion: %s and kind: %s", describe(paths...), v1alpha1.GroupVersion, v1alpha1.ChartReleaseKind)
	}
	if err := set.checkInputs(); err != nil {
		return nil, fmt.Errorf("%s: %w", describe(paths...), err)
	}
	return set, nil
}

func describe(paths ...string) string {
	names := slices.Clone(paths)
	if i := slices.Index(names, "-"); i >= 0 {
		names[i] = "standard input"
	}
	return strings.Join(names, ", ")
}

// Bytes returns the content of a file, or for "-" of stdin.
func Bytes(path string, stdin io.Reader) ([]byte, error) {
	if path == "-" {
		return io.ReadAll(stdin)
	}
	return os.ReadFile(path)
}

// readFile reads a file. One that was only found, in a tree that may also have charts and other YAML, need not hold objects.
func (r Reader) readFile(set *Set, path string, onlyFound bool) error {
	data, err := Bytes(path, r.Stdin)
	if err != nil {
		return err
	}
	documents, err := decodeAsKubectl(data)
	if err != nil && onlyFound && !r.mentionsRelease(data) {
		r.skip("%s is skipped, as it does not hold Kubernetes objects", path)
		return nil
	}
	for _, document := range documents {
		err = cmp.Or(err, r.add(set, &unstructured.Unstructured{Object: document}))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", describe(path), err)
	}
	return nil
}

var (
	lineEnd = regexp.MustCompile(`\r\n?`)
	// Files that were joined may have a byte order mark each.
	innerMark = regexp.MustCompile(`(?m)^\x{FEFF}`)
	// The YAML library rejects "%YAML 1.2", which editors write.
	directive = regexp.MustCompile(`(?m)^%(YAML|TAG) .*$`)
)

// decodeAsKubectl returns the documents of a file in YAML 1.1.
func decodeAsKubectl(data []byte) ([]map[string]any, error) {
	return decode(data, func(text io.Reader) yamlDecoder { return yaml.NewDecoder(text) })
}

// DecodeAsKustomize reads YAML 1.2, in which yes, off and y are text.
func DecodeAsKustomize(data []byte) ([]map[string]any, error) {
	return decode(data, func(text io.Reader) yamlDecoder { return yaml12.NewDecoder(text) })
}

type yamlDecoder interface{ Decode(into any) error }

func decode(data []byte, newDecoder func(io.Reader) yamlDecoder) (documents []map[string]any, err error) {
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return nil, errors.New("it is neither UTF-8 nor UTF-16 with a byte order mark: save it as UTF-8")
	}
	data = innerMark.ReplaceAll(lineEnd.ReplaceAll(data, []byte("\n")), nil)
	if documents, isJSON := decodeJSON(data); isJSON {
		return documents, nil
	}
	return decodeYAML(data, newDecoder(bytes.NewReader(directive.ReplaceAll(data, nil))))
}

// decodeJSON reads a stream of objects, or an array of them.
func decodeJSON(data []byte) (documents []map[string]any, ok bool) {
	if json.Unmarshal(data, &documents) == nil {
		return documents, true
	}
	documents = nil
	for decoder := strictjson.NewDecoderCaseSensitivePreserveInts(bytes.NewReader(data)); ; {
		var document map[string]any
		if err := decoder.Decode(&document); err != nil {
			return documents, errors.Is(err, io.EOF)
		}
		documents = append(documents, document)
	}
}

func decodeYAML(data []byte, decoder yamlDecoder) (documents []map[string]any, _ error) {
	for {
		encoded, err := nextAsJSON(decoder)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, withLikelyCause(err, data)
		}
		var document map[string]any
		if json.Unmarshal(encoded, &document) != nil {
			return nil, errors.New("a document is not a Kubernetes object: it must be a map with apiVersion and kind")
		}
		documents = append(documents, document)
	}
}

// nextAsJSON converts the next document as kubectl does. That converter takes only the text of a single document.
func nextAsJSON(decoder yamlDecoder) ([]byte, error) {
	var document any
	if err := decoder.Decode(&document); err != nil {
		return nil, err
	}
	text, err := yaml.Marshal(document)
	if err != nil {
		return nil, err
	}
	return sigsyaml.YAMLToJSON(text)
}

// pasteErrors are mistakes that editors and web pages put into YAML unnoticed.
var pasteErrors = []struct {
	pattern *regexp.Regexp
	remedy  string
}{
	{regexp.MustCompile("(?m)^```"), "a Markdown fence: remove it"},
	{regexp.MustCompile(`(?m)^ *\t`), "a tab in its indentation: use spaces"},
	{regexp.MustCompile(`(?m)(^ *|:)\x{A0}`), "a no-break space: type a plain one"},
}

func withLikelyCause(err error, data []byte) error {
	for _, mistake := range pasteErrors {
		if at := mistake.pattern.FindIndex(data); at != nil {
			return fmt.Errorf("%w; line %d has %s", err, bytes.Count(data[:at[0]], []byte("\n"))+1, mistake.remedy)
		}
	}
	return err
}

func (r Reader) add(set *Set, obj *unstructured.Unstructured) error {
	if obj.IsList() {
		return obj.EachListItem(func(item runtime.Object) error {
			content, _ := item.(*unstructured.Unstructured)
			return r.add(set, content)
		})
	}
	switch kind := obj.GroupVersionKind().GroupKind(); {
	case kind == object.Secret, kind == object.ConfigMap:
		obj.SetNamespace(cmp.Or(obj.GetNamespace(), r.Namespace))
		set.Inputs[object.RefOf(obj).Key()] = obj
		_, err := manifest.Normalize(obj)
		return err
	case kind.Kind == v1alpha1.ChartReleaseKind, kind.Group == v1alpha1.GroupVersion.Group:
		release, err := r.release(obj)
		if err != nil {
			return fmt.Errorf("%s %s: %w", kind.Kind, obj.GetName(), err)
		}
		if slices.ContainsFunc(set.Releases, func(other *v1alpha1.ChartRelease) bool {
			return other.Namespace == release.Namespace && other.Name == release.Name
		}) {
			return fmt.Errorf("%s %s/%s is given twice: leave one out", kind.Kind, release.Namespace, release.Name)
		}
		set.Releases = append(set.Releases, release)
	case slices.Contains(r.Vendors, kind):
		if err := r.checkNamespace(obj.GetNamespace()); err != nil {
			return fmt.Errorf("%s %s: %w", kind.Kind, obj.GetName(), err)
		}
		obj.SetNamespace(cmp.Or(obj.GetNamespace(), r.Namespace))
		set.Vendors = append(set.Vendors, obj)
	case strings.Contains(kind.Group, ".") && !strings.HasSuffix(kind.Group, ".k8s.io"):
		set.customKinds.Insert(kind.String())
	}
	return nil
}

func (r Reader) release(obj *unstructured.Unstructured) (*v1alpha1.ChartRelease, error) {
	if obj.GroupVersionKind() != v1alpha1.GroupVersion.WithKind(v1alpha1.ChartReleaseKind) {
		return nil, fmt.Errorf("it must have apiVersion: %s and kind: %s", v1alpha1.GroupVersion, v1alpha1.ChartReleaseKind)
	}
	timeout, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "spec", "timeout")
	if err := enginerelease.CheckTimeout(timeout); err != nil {
		return nil, err
	}
	delete(obj.Object, "status")
	encoded, err := obj.MarshalJSON()
	if err != nil {
		return nil, err
	}
	release := &v1alpha1.ChartRelease{}
	unknown, err := strictjson.UnmarshalStrict(encoded, release, strictjson.DisallowUnknownFields)
	switch {
	case err != nil && strings.HasSuffix(err.Error(), "of type string"):
		return nil, fmt.Errorf("%w: put the value in quotes", err)
	case err != nil:
		return nil, err
	case len(unknown) > 0:
		return nil, fmt.Errorf("%w: see `kubectl explain chartrelease.spec`", unknown[0])
	case release.Name == "" || release.Spec.Chart.Name == "":
		return nil, errors.New("it needs metadata.name and spec.chart.name")
	}
	if err := r.checkNamespace(release.Namespace); err != nil {
		return nil, err
	}
	release.Namespace = cmp.Or(release.Namespace, r.Namespace)
	release.Spec.Management = cmp.Or(release.Spec.Management, v1alpha1.ManagementManual)
	return release, nil
}

func (r Reader) checkNamespace(namespace string) error {
	if r.Enforce && namespace != "" && namespace != r.Namespace {
		return fmt.Errorf("it is in the namespace %s, but --namespace is %s: leave the flag out", namespace, r.Namespace)
	}
	return nil
}

// HasNull reports whether values have one, which a client-side kubectl apply would drop.
func HasNull(values map[string]any) bool {
	for _, value := range values {
		if nested, isMap := value.(map[string]any); value == nil || (isMap && HasNull(nested)) {
			return true
		}
	}
	return false
}
