package convert

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/refit-operator/refit/internal/cli/console"
	"github.com/refit-operator/refit/internal/cli/releasefile"
)

const sources = `
{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {name: repo, namespace: shop}, spec: {url: "https://charts.test", interval: 1h}}
---
{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {name: private, namespace: flux}, spec: {type: oci, url: "oci://reg.test/", secretRef: {name: login}}}
---
{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {name: cloud, namespace: shop}, spec: {type: oci, url: "oci://reg.test", provider: aws}}
---
`

func helmRelease(name, spec string) string {
	return fmt.Sprintf("{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: %s, namespace: shop}, spec: {%s}}\n", name, spec)
}

func chartAt(version string) string {
	return `chart: {spec: {chart: app, version: "` + version + `", sourceRef: {kind: HelmRepository, name: repo}}}, `
}

func fromOCI(spec string) string {
	return `chartRef: {kind: OCIRepository, name: app}}}
---
{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: app}, spec: {url: "oci://reg.test/team/app", ` + spec
}

func TestFields(t *testing.T) {
	pinned, digest := chartAt("1.2.3"), "sha256:"+strings.Repeat("a", 64)
	for name, c := range map[string]struct {
		spec   string
		result Result
		// want has fields of the converted spec, or is a part of a note.
		want string
	}{
		"defaults": {pinned + "interval: 1h", Exact,
			"chart: {name: app, repository: 'https://charts.test'}, version: 1.2.3, timeout: 5m, adopt: HelmRelease, crds: Create, drift: {policy: Report}, retries: null, releaseName: null, target: null"},
		"no version":        {chartAt(""), Exact, "management: Automatic, versionRange: '*'"},
		"a partial version": {chartAt("1.2"), Exact, "management: Automatic, versionRange: '1.2'"},
		"placeholders": {chartAt("${VERSION}") + `timeout: "${T}", suspend: "${S}", values: {a: "${A:=b}", big: 12345678901234567}`, Exact,
			`version: "${VERSION}", timeout: "${T}", suspend: "${S}", values: {a: "${A:=b}", big: 12345678901234567}`},
		"a target": {pinned + "targetNamespace: apps, storageNamespace: helm, install: {createNamespace: true}", Exact,
			"releaseName: apps-web, target: {namespace: apps, createNamespace: true, storageNamespace: helm}"},
		"a target alone":       {pinned + "targetNamespace: apps", Exact, "target: {namespace: apps, storageNamespace: shop}"},
		"words that are text":  {pinned + "values: {mode: off, gridPos: {y: 2}, on: true}", Exact, "values: {mode: 'off', gridPos: {'y': 2}, 'on': true}"},
		"a range as a default": {chartAt("${V:=1.x}"), Exact, "management: Automatic, versionRange: '${V:=1.x}'"},
		"unused ignore rules":  {pinned + "driftDetection: {ignore: [{paths: [/spec/replicas]}]}", Exact, "drift: {policy: Report}"},
		"a tag with a digest":  {fromOCI("ref: {tag: '1.0.0@" + digest + "'}"), Exact, "chart: {name: app, repository: 'oci://reg.test/team', digest: '" + digest + "'}"},
		"encrypted":            {pinned + "}, sops: {version: 3", Unsupported, "decrypt it"},
		"its own namespace":    {pinned + "targetNamespace: shop", Exact, "releaseName: shop-web, target: null"},
		"a long name": {pinned + "targetNamespace: " + strings.Repeat("n", 50), Exact,
			"releaseName: " + strings.Repeat("n", 40) + fmt.Sprintf("-%.6x", sha256.Sum256([]byte(strings.Repeat("n", 50)+"-web")))},
		"remediation":           {pinned + "install: {remediation: {retries: 3}}, upgrade: {remediation: {retries: 3}}", Exact, "retries: 3, onFailure: Rollback, install: null"},
		"an install of its own": {pinned + "install: {timeout: 1h, strategy: {name: RetryOnFailure}}", Exact, "install: {timeout: 1h, retries: -1}, retries: null, onFailure: null"},
		"retries for ever":      {pinned + "install: {remediation: {retries: -1}}, upgrade: {strategy: {name: RetryOnFailure}}", Exact, "retries: -1, onFailure: null"},
		"CRDs and drift":        {pinned + "upgrade: {crds: CreateReplace}, driftDetection: {mode: enabled}", Exact, "crds: null, drift: null"},
		"skipped CRDs":          {pinned + "install: {skipCRDs: true}", Exact, "crds: Skip"},
		"a target path": {pinned + "valuesFrom: [{kind: Secret, name: db, valuesKey: pw, targetPath: a.b}, {kind: Secret, name: db, targetPath: c, literal: true}]", Exact,
			"valuesFrom: [{kind: Secret, name: db, key: pw, targetPath: a.b, typed: true}, {kind: Secret, name: db, targetPath: c}]"},
		"old patches": {pinned + "postRenderers: [{kustomize: {patchesJson6902: [{target: {kind: Job}, patch: [{op: remove, path: /a}]}], images: [{name: a, newTag: b}]}}]", Exact,
			`patches: [{target: {kind: Job}, patch: '[{"op":"remove","path":"/a"}]'}], images: [{name: a, newTag: b}]`},
		"tests":             {pinned + "test: {enable: true, filters: [{name: slow, exclude: true}]}", Exact, "test: {enable: true, filters: [{name: slow, exclude: true}]}"},
		"a tag":             {fromOCI("ref: {tag: 1.0.0_b7}"), Exact, "chart: {name: app, repository: 'oci://reg.test/team'}, version: 1.0.0+b7"},
		"a digest":          {fromOCI("ref: {tag: 1.0.0, digest: '" + digest + "'}"), Exact, "chart: {name: app, repository: 'oci://reg.test/team', digest: '" + digest + "'}, version: null"},
		"a moving tag":      {fromOCI("ref: {tag: stable}"), Differs, `not the tag "stable"`},
		"notation":          {fromOCI("ref: {tag: 1.0.0}, verify: {provider: notation}"), Unsupported, "verified with notation"},
		"an unknown field":  {pinned + "dependsOn: [{name: db, readyExpr: 'true'}]", Differs, "spec.dependsOn[0].readyExpr"},
		"half of the hooks": {pinned + "install: {disableHooks: true}", Differs, "disableHooks is not the same"},
		"a distant Secret":  {"chart: {spec: {chart: team/app, sourceRef: {kind: HelmRepository, name: private, namespace: flux}}}", Differs, "copy it there from flux"},
		"Git":               {"chart: {spec: {chart: ./app, sourceRef: {kind: GitRepository, name: repo}}}", Unsupported, "helm push"},
		"a cloud identity":  {"chart: {spec: {chart: app, sourceRef: {kind: HelmRepository, name: cloud}}}", Unsupported, "a Secret that something refreshes"},
		"no source":         {"chart: {spec: {chart: app, sourceRef: {kind: HelmRepository, name: private}}}", Unsupported, "shop/private was not found"},
	} {
		estate, err := ReadFiles(releasefile.Reader{Stdin: strings.NewReader(sources + helmRelease("web", c.spec))}, "-")
		report := estate.Convert()
		if err != nil || len(report.Releases) != 1 {
			t.Fatalf("%s: got %v and %+v", name, err, report)
		}
		got := report.Releases[0]
		if got.Result != c.result || (c.result != Exact && !strings.Contains(fmt.Sprint(got.Notes), c.want)) {
			t.Errorf("%s: got %s %q", name, got.Result, got.Notes)
		}
		if got.Result != Exact || c.result != Exact {
			continue
		}
		var want map[string]json.RawMessage
		if err := sigsyaml.Unmarshal([]byte("{"+c.want+"}"), &want); err != nil {
			t.Fatal(err)
		}
		for field, value := range want {
			converted, _, _ := unstructured.NestedFieldNoCopy(got.Object.Object, "spec", field)
			if encoded, _ := json.Marshal(converted); !bytes.Equal(encoded, value) {
				t.Errorf("%s: %s is %s, not %s", name, field, encoded, value)
			}
		}
	}
}

func TestATreeOfFiles(t *testing.T) {
	source := func(tag string) *fstest.MapFile {
		return &fstest.MapFile{Data: []byte("{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: app}, spec: {url: 'oci://reg.test/app', ref: {tag: " + tag + "}}}")}
	}
	release := func(name, more string) *fstest.MapFile {
		return &fstest.MapFile{Data: []byte(helmRelease(name, "chartRef: {kind: OCIRepository, name: app}, "+more))}
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{
		"a/release.yaml": release("a", "suspend: true, values: {a: null}"), "a/source.yaml": source("1.0.0"),
		"b/release.yml": release("b", "dependsOn: [{name: a}, {name: c}]"), "b/source.yaml": source("2.0.0"),
		"b/names.yaml":   {Data: []byte("nameReference: [{kind: ConfigMap, fieldSpecs: [{kind: HelmRelease, path: spec/valuesFrom/name}]}]")},
		"c/release.yaml": release("c", ""),
		"a/patch.yaml":   {Data: []byte(helmRelease("a", "values: {replicas: 2}"))},
		"a/chart.yaml":   {Data: []byte("{{ if .Values.a }}: [")},
	}); err != nil {
		t.Fatal(err)
	}
	estate, err := ReadFiles(releasefile.Reader{Recursive: true}, dir)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	report := estate.Convert()
	report.Print(console.New(&out))
	for _, part := range []string{"chart.yaml is skipped", "only a patch", "its nameReference names", "shop/a have nulls", "a is suspended",
		"shop/c: its OCIRepository app may be that of", "shop/b: spec.dependsOn: c is not converted", "1 exact, 1 with differences, 1 unsupported"} {
		if !strings.Contains(out.String(), part) {
			t.Errorf("%q is missing from:\n%s", part, &out)
		}
	}
	for i, want := range []string{"1.0.0", "2.0.0"} {
		if got, _, _ := unstructured.NestedString(report.Releases[i].Object.Object, "spec", "version"); got != want {
			t.Errorf("%s has the version %s, and not that of the nearest source", report.Releases[i].Name, got)
		}
	}
}
