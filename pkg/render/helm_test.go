package render

import (
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"text/template"

	"github.com/google/go-cmp/cmp"
	"helm.sh/helm/v4/pkg/chart/common"
	valuesutil "helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	release "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/resource"
)

// realCharts returns the archives in each directory under CHARTS.
func realCharts(t *testing.T) []string {
	t.Helper()
	dir := os.Getenv("CHARTS")
	if dir == "" {
		t.Skip("set CHARTS to a directory of <name>/<name>-<version>.tgz files to run this test")
	}
	if !filepath.IsAbs(dir) {
		dir = filepath.Join("..", "..", dir) // from the top of the repository
	}
	archives := must(filepath.Glob(filepath.Join(dir, "*", "*.tgz")))
	if len(archives) == 0 {
		t.Fatalf("no charts in %s", dir)
	}
	return archives
}

func realInput(archive string) Input {
	values, _ := os.ReadFile(filepath.Join(filepath.Dir(archive), "values.yaml")) // optional
	return Input{
		Release:      Release{Name: "rel", Namespace: "test", Revision: 1},
		Values:       must(ParseValues(values)),
		Capabilities: Capabilities{KubeVersion: "v1.34.3"},
	}
}

func TestRealChartsRenderAsInHelm(t *testing.T) {
	archives := realCharts(t)
	fixed := fixGenerators(t)
	for _, archive := range archives {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			t.Parallel()
			in := realInput(archive)
			result := must(Render(t.Context(), must(LoadArchive(must(os.ReadFile(archive)))), in))
			objects, hooks := renderWithHelm(t, archive, in, fixed)
			var ourHooks []Object
			for _, hook := range result.Hooks {
				ourHooks = append(ourHooks, hook.Object)
			}
			for _, pair := range [][2][]Object{{objects, result.Objects}, {hooks, ourHooks}} {
				if want, got := byIdentity(pair[0]), byIdentity(pair[1]); !reflect.DeepEqual(want, got) {
					t.Errorf("(-Helm +Refit)\n%s", cmp.Diff(want, got))
				}
			}
		})
	}
}

func TestRealChartsKeepGeneratedValues(t *testing.T) {
	byName := map[string][]string{}
	for _, archive := range realCharts(t) {
		byName[filepath.Dir(archive)] = append(byName[filepath.Dir(archive)], archive)
	}
	for dir, versions := range byName {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			t.Parallel()
			in := realInput(versions[0])
			for _, archive := range versions {
				chart := must(LoadArchive(must(os.ReadFile(archive))))
				first := must(Render(t.Context(), chart, in))
				t.Logf("%s: %d generated values", chart.Version(), len(first.Generated))
				in.Generated = first.Generated
				if again := must(Render(t.Context(), chart, in)); !reflect.DeepEqual(first, again) {
					t.Errorf("%s renders differently the second time:\n%s", chart.Version(), cmp.Diff(first, again))
				}
			}
		})
	}
}

// fixGenerators makes each generator return one value for the rest of the test.
func fixGenerators(t *testing.T) template.FuncMap {
	original := maps.Clone(generators)
	t.Cleanup(func() { generators = original })
	funcs := template.FuncMap{"keys": sortedKeys, "values": valuesByKey}
	for name, generate := range original {
		signature := generate.Type()
		generators[name] = reflect.MakeFunc(signature, func([]reflect.Value) (results []reflect.Value) {
			for out := range signature.Outs() {
				results = append(results, reflect.Zero(out))
			}
			for _, text := range []string{`{"Cert":"cert","Key":"key"}`, "fixed"} {
				if value, ok := decodeValue(text, signature.Out(0)); ok {
					results[0] = value
				}
			}
			return results
		})
		funcs[name] = generators[name].Interface()
	}
	return funcs
}

// renderWithHelm takes the steps of `helm install`, with Helm's code alone.
func renderWithHelm(t *testing.T, archive string, in Input, funcs template.FuncMap) (objects, hooks []Object) {
	chart := must(loader.Load(archive))
	if err := chartutil.ProcessDependencies(chart, in.Values); err != nil {
		t.Fatal(err)
	}
	capabilities := common.DefaultCapabilities.Copy()
	capabilities.KubeVersion = *must(common.ParseKubeVersion(in.Capabilities.KubeVersion))
	options := common.ReleaseOptions{Name: in.Release.Name, Namespace: in.Release.Namespace, Revision: 1, IsInstall: true}
	// Helm's validation would download the schemas that a chart refers to.
	values := must(valuesutil.ToRenderValuesWithSchemaValidation(chart, in.Values, options, capabilities, true))
	files := must(engine.Engine{CustomTemplateFuncs: funcs}.RenderWithContext(t.Context(), chart, values))
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, "NOTES.txt") })
	helmHooks, manifests, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	if err != nil {
		t.Fatal(err)
	}
	for _, crd := range chart.CRDObjects() {
		objects = append(objects, decodeAsKubectl(crd.Filename, string(crd.File.Data))...)
	}
	for _, manifest := range manifests {
		objects = append(objects, decodeAsKubectl(manifest.Name, manifest.Content)...)
	}
	for _, hook := range helmHooks {
		if slices.ContainsFunc(hook.Events, func(event release.HookEvent) bool { return event != release.HookTest }) {
			hooks = append(hooks, decodeAsKubectl(hook.Path, hook.Manifest)...)
		}
	}
	return objects, hooks
}

func decodeAsKubectl(name, text string) (objects []Object) {
	builder := resource.NewLocalBuilder().Unstructured().Flatten().Stream(strings.NewReader(text), name)
	for _, info := range must(builder.Do().Infos()) {
		content := info.Object.(runtime.Unstructured).UnstructuredContent()
		objects = append(objects, Object{Template: name, Content: &unstructured.Unstructured{Object: content}})
	}
	return objects
}

func byIdentity(objects []Object) map[string][]map[string]any {
	index := map[string][]map[string]any{}
	for _, o := range objects {
		key := strings.Join([]string{o.Template, o.Content.GetKind(), o.Content.GetNamespace(), o.Content.GetName()}, " ")
		index[key] = append(index[key], o.Content.Object)
	}
	return index
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
