package artifact

import (
	"fmt"
	"os"
	"reflect"
	"testing"
	"testing/fstest"
)

func TestReleasesFormAnUpgradeGraph(t *testing.T) {
	catalog := Catalog(t.TempDir())
	add(t, catalog, "1.0.0", "stable", "fast")
	add(t, catalog, "1.1.0", "fast")
	add(t, catalog, "1.10.0", "fast")
	add(t, catalog, "1.10.0", "fast", "stable")

	first := channelEntry{Name: "demo.v1.0.0", SkipRange: "<1.0.0"}
	for name, want := range map[string][]channelEntry{
		"stable": {first, {Name: "demo.v1.10.0", Replaces: "demo.v1.0.0", SkipRange: "<1.10.0"}},
		"fast": {
			first,
			{Name: "demo.v1.1.0", Replaces: "demo.v1.0.0", SkipRange: "<1.1.0"},
			{Name: "demo.v1.10.0", Replaces: "demo.v1.1.0", SkipRange: "<1.10.0"},
		},
	} {
		var got channelDocument
		if err := readDocument(catalog.path("demo", "channels", name), &got); err != nil || !reflect.DeepEqual(got.Entries, want) {
			t.Errorf("%s: got %+v, %v; want %+v", name, got.Entries, err, want)
		}
	}
	var pkg packageDocument
	if err := readDocument(catalog.path("demo", "package"), &pkg); err != nil || pkg.DefaultChannel != "stable" {
		t.Errorf("the default channel is %q, %v", pkg.DefaultChannel, err)
	}
}

func TestRejectedReleaseChangesNothing(t *testing.T) {
	catalog := Catalog(t.TempDir())
	add(t, catalog, "1.0.0", "stable")
	before := must(ReadTree(os.DirFS(string(catalog)), ""))

	withoutCRD := bundleFiles("2.0.0", "string")
	delete(withoutCRD, "manifests/crd.yaml")
	for want, release := range map[string]Release{
		"cannot move to 0.9.0":              {Bundle: testBundle(t, "0.9.0", "string"), Channels: []string{"fast", "stable"}},
		"another bundle named demo.v1.0.0":  {Bundle: testBundle(t, "1.0.0", "integer"), Channels: []string{"stable"}},
		`not "example.com/other:1"`:         {Bundle: testBundle(t, "1.0.0", "string"), Channels: []string{"fast"}, Image: "example.com/other:1"},
		"against the catalog's demo.v1.0.0": {Bundle: testBundle(t, "2.0.0", "integer"), Channels: []string{"fast"}},
		"is missing":                        {Bundle: must(LoadBundle(withoutCRD)), Channels: []string{"stable"}},
		"not a DNS name":                    {Bundle: testBundle(t, "2.0.0", "string"), Channels: []string{"../stable"}},
		"needs a channel":                   {Bundle: testBundle(t, "2.0.0", "string")},
	} {
		wantError(t, catalog.Add(release), want)
		if after := must(ReadTree(os.DirFS(string(catalog)), "")); !reflect.DeepEqual(before, after) {
			t.Fatalf("%q changed the catalog", want)
		}
	}
}

func TestReplacingAnUnpublishedRelease(t *testing.T) {
	catalog := Catalog(t.TempDir())
	add(t, catalog, "1.0.0", "stable")
	changed := testBundle(t, "1.0.0", "integer")
	wantError(t, catalog.CheckCRDs(changed), "demo.v1.0.0")
	if err := catalog.Add(Release{Bundle: changed, Channels: []string{"stable"}, Replace: true}); err != nil {
		t.Fatal(err)
	}
	if err := catalog.CheckCRDs(changed); err != nil {
		t.Error(err)
	}
}

func TestBadBundles(t *testing.T) {
	for _, test := range []struct{ file, data, want string }{
		{annotationsFile, "", "must set " + packageAnnotation},
		{"manifests/csv.yaml", "kind: ConfigMap", "has no ClusterServiceVersion"},
		{"manifests/csv.yaml", "{", "manifests/csv.yaml"},
		{"manifests/more.yaml", "kind: ClusterServiceVersion", "a second ClusterServiceVersion"},
	} {
		files := bundleFiles("1.0.0", "string")
		files[test.file] = &fstest.MapFile{Data: []byte(test.data)}
		_, err := LoadBundle(files)
		wantError(t, err, test.want)
	}
}

func add(t *testing.T, catalog Catalog, version string, channels ...string) {
	t.Helper()
	if err := catalog.Add(Release{Bundle: testBundle(t, version, "string"), Channels: channels}); err != nil {
		t.Fatal(err)
	}
}

func testBundle(t *testing.T, version, specType string) *Bundle {
	t.Helper()
	bundle, err := LoadBundle(bundleFiles(version, specType))
	if err != nil {
		t.Fatal(err)
	}
	return bundle
}

func bundleFiles(version, specType string) fstest.MapFS {
	return fstest.MapFS{
		annotationsFile: {Data: fmt.Appendf(nil, "annotations: {%s: demo}", packageAnnotation)},
		"manifests/csv.yaml": {Data: fmt.Appendf(nil, `
kind: ClusterServiceVersion
metadata: {name: demo.v%[1]s}
spec: {version: %[1]s}`, version)},
		"manifests/crd.yaml": {Data: fmt.Appendf(nil, `
kind: CustomResourceDefinition
metadata: {name: demos.example.com}
spec:
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: %s}}}}}`, specType)},
	}
}
