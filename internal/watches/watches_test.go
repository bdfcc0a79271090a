package watches

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
)

const head = "- group: example.com\n  version: v1\n  kind: Web\n"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// load reads content as a file beside some charts.
func load(t *testing.T, content string) ([]Watch, error) {
	t.Helper()
	dir := t.TempDir()
	for path, text := range map[string]string{
		FileName:                    content,
		"charts/web/a/Chart.yaml":   "{apiVersion: v2, name: web, version: 1.0.0}",
		"charts/web/b/Chart.yaml":   "{apiVersion: v2, name: web, version: 2.0.0}",
		"charts/other/Chart.yaml":   "{apiVersion: v2, name: other, version: 1.0.0}",
		"broken/Chart.yaml":         "{apiVersion: v2, name: web, version: 1.0.0}",
		"broken/values.yaml":        "a: [",
		"nameless/Chart.yaml":       "{}",
		"empty/nothing-of-interest": "",
	} {
		path = filepath.Join(dir, path)
		must(0, os.MkdirAll(filepath.Dir(path), 0o750))
		must(0, os.WriteFile(path, []byte(text), 0o600))
	}
	must(chartutil.Save(must(loader.Load(filepath.Join(dir, "charts/web/b"))), dir))
	return Load(filepath.Join(dir, FileName))
}

func TestEveryField(t *testing.T) {
	watch := must(load(t, head+`  chart: charts/web/a
  watchDependentResources: false
  reconcilePeriod: 90s
  dryRunOption: server
  selector: {matchLabels: {tier: gold}, matchExpressions: [{key: zone, operator: Exists}]}
`))[0]
	if watch.Kind.String() != "example.com/v1, Kind=Web" || !watch.Periodic || !watch.Rerender || watch.Period != 90*time.Second ||
		watch.Selector.String() != "tier=gold,zone" {
		t.Errorf("got %+v", watch)
	}
}

func TestDefaults(t *testing.T) {
	watch := must(load(t, "- {Version: v1, KIND: Web, chart: charts/other, selector: , overrideValues: }"))[0]
	if watch.Kind.Kind != "Web" || watch.Periodic || watch.Rerender || watch.Period != 0 || !watch.Selector.Empty() || len(watch.Overrides.Values) > 0 {
		t.Errorf("got %+v", watch)
	}
}

func TestOnlyOneChartIsFollowed(t *testing.T) {
	for path, only := range map[string]string{"charts/web/a": "1.0.0", "web-2.0.0.tgz": "2.0.0", "charts/web": ""} {
		if charts := must(load(t, head+"  chart: "+path))[0].Charts; charts.Name != "web" || charts.Only != only {
			t.Errorf("%s: got %s %q", path, charts.Name, charts.Only)
		}
	}
}

func TestOverrides(t *testing.T) {
	t.Setenv("IMAGE", "example.com/web:1.2")
	watches := must(load(t, head+`  chart: charts/other
  overrideValues: &shared
    image.repository: '{{ ("$IMAGE" | split ":")._0 }}'
    image.full: ${IMAGE}
    unset: $REFIT_NOT_SET
    fallback: '{{ default "x" "$REFIT_NOT_SET" }}'
    replicas: 3
    enabled: yes
    hosts: "{a,b}"
    ports[0].name: http
    labels.example\.com/team: blue
- {version: v1, kind: Other, chart: charts/other, overrideValues: {<<: *shared}}
`))
	want := map[string]any{
		"image": map[string]any{"repository": "example.com/web", "full": "example.com/web:1.2"},
		"unset": "", "fallback": "x", "replicas": "3", "enabled": "true", "hosts": []any{"a", "b"},
		"ports": []any{map[string]any{"name": "http"}}, "labels": map[string]any{"example.com/team": "blue"},
	}
	for _, watch := range watches {
		if diff := cmp.Diff(want, watch.Overrides.Values); diff != "" {
			t.Errorf("%s: %s", watch.Kind.Kind, diff)
		}
	}
}

func TestABadFileIsRejectedWithItsLine(t *testing.T) {
	const good = head + "  chart: charts/other\n"
	for content, want := range map[string]string{
		"":                                    "line 1: no watch",
		"# none\n[]":                          "line 2: expected a list",
		"group: example.com":                  "line 1: expected a list",
		"@":                                   "line 1: found character",
		good + "- text":                       "line 5: expected a watch",
		good + "\tselector: {}":               "line 4: found a tab",
		good + "  kind: Again":                `line 5: mapping key "kind" already defined at line 3`,
		good + "  overideValues: {}":          `line 5: the field "overideValues" is unknown`,
		good + "  reconcilePeriod: soon":      "line 5: reconcilePeriod: expected a duration",
		good + "  reconcilePeriod: -1s":       "line 5: reconcilePeriod: it is negative",
		good + "  dryRunOption: maybe":        `line 5: dryRunOption: "maybe" is unknown`,
		good + "  watchDependentResources: 3": "line 5: watchDependentResources: expected true or false",
		good + "  selector: {tier: gold}":     "line 5: selector: expected a label selector",
		good + "  selector:\n    matchExpressions: [{key: a, operator: Near}]": `line 5: selector: "Near"`,
		good + "  overrideValues:\n    image: {tag: a}":                        "line 5: overrideValues: expected a map",
		good + "  overrideValues:\n    a: b\n    c: '{{ nope }}'":              "line 7: overrideValues: c: template",
		good + "  overrideValues:\n    a: b,c":                                 `line 6: overrideValues: a: key "c" has no value`,
		good + "- kind: Web\n  chart: charts/other":                            "line 5: version: it is required",
		good + strings.Replace(good, "v1", "v2", 1):                            "line 7: kind: Web.example.com is listed at line 1 too",
		head:                       "line 1: chart: it is required",
		head + "  chart: nowhere":  "line 4: chart: stat nowhere",
		head + "  chart: empty":    "contains no chart",
		head + "  chart: charts":   "contains the charts other, web",
		head + "  chart: broken":   "line 4: chart: chart web 1.0.0",
		head + "  chart: nameless": "needs a name",
	} {
		if _, err := load(t, content); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), FileName+": line ") {
			t.Errorf("%q: got %v, want %s", content, err, want)
		}
	}
}
