package source

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/refit-operator/refit/manifests"
)

func TestCatalogFindsChartsAnywhere(t *testing.T) {
	c := must(NewCatalog(fstest.MapFS{
		"x/Chart.yaml":            chartYAML("app", "1.10.0"),
		"x/charts/sub/Chart.yaml": chartYAML("sub", "1.0.0"),
		"a/b/misnamed-9.tgz":      {Data: archive("app", "v1.2.0")},
		"copy.tgz":                {Data: archive("app", "v1.2.0")},
		"windows/Chart.yaml":      {Data: []byte("\ufeffapiVersion: v2\r\nname: other\r\nversion: 1.0.0\r\n")},
		".git/Chart.yaml":         chartYAML("hidden", "1.0.0"),
		"README.md":               {},
	}))
	if got := fmt.Sprint(c.Names(), c.Problems()); got != "[app other] []" {
		t.Errorf("names and problems: %s", got)
	}
	wantVersions(t, c, "app", "v1.2.0 1.10.0")
	wantChart(t, c, "1.2.0", "v1.2.0")
	wantError(t, chartError(t, c, "3.0.0"), ErrUnknownVersion, "1.10.0, v1.2.0")
	wantError(t, versionsError(t, c, "ap"), ErrUnknownChart, "app, other")
}

func TestLaterTreeOverrides(t *testing.T) {
	c := must(NewCatalog(manifests.Charts, fstest.MapFS{chartFile: chartYAML("hello", "v1.0.0")}))
	if versions := must(c.Versions(t.Context(), "hello")); versions[0] != "v1.0.0" || versions[1] != "1.0.1" {
		t.Errorf("got %v", versions)
	}
}

func TestBrokenChartsCostOnlyThemselves(t *testing.T) {
	c := must(NewCatalog(fstest.MapFS{
		"good/Chart.yaml":  chartYAML("app", "1.0.0"),
		"twin/Chart.yaml":  chartYAML("app", "1.0.0"),
		"twin/values.yaml": {Data: []byte("a: 1")},
		"late/Chart.yaml":  chartYAML("app", "2.0.0"),
		"late/values.yaml": {Data: []byte("a: [")},
		"bad/Chart.yaml":   chartYAML("app", "one"),
		"junk.tgz":         {Data: []byte("junk")},
	}))
	for _, where := range []string{"bad", "junk.tgz", "twin"} {
		if !strings.Contains(fmt.Sprint(c.Problems()), where+" is ignored") {
			t.Errorf("%s is missing from %v", where, c.Problems())
		}
	}
	wantChart(t, c, "1.0.0", "1.0.0")
	if _, ok := c.Digest("app", "2.0.0"); ok || !strings.Contains(fmt.Sprint(chartError(t, c, "2.0.0")), "in late") {
		t.Errorf("broken values: got %v", chartError(t, c, "2.0.0"))
	}
	if _, err := NewCatalog(os.DirFS(filepath.Join(t.TempDir(), "missing"))); err == nil {
		t.Error("a missing tree is accepted")
	}
}

// openedFS records the files that are opened.
type openedFS struct {
	tree   fs.FS
	opened map[string]int
}

func (o openedFS) Open(name string) (fs.File, error) {
	o.opened[name]++
	return o.tree.Open(name)
}

func TestCatalogLoadsOnFirstUse(t *testing.T) {
	tree := openedFS{fstest.MapFS{"a/Chart.yaml": chartYAML("app", "1.0.0"), "a/values.yaml": {}}, map[string]int{}}
	c := must(NewCatalog(tree))
	if tree.opened["a/values.yaml"] != 0 {
		t.Error("listing read the whole chart")
	}
	first, _ := c.Digest("app", "1.0.0")
	clear(tree.opened)
	if again, ok := c.Digest("app", "v1.0.0"); !ok || again != first || len(tree.opened) > 0 {
		t.Errorf("a second Digest gave %q after opening %v", again, tree.opened)
	}
	if got := must(c.Chart(t.Context(), "app", "1.0.0")).Digest(); got != first {
		t.Errorf("the chart has digest %s; want %s", got, first)
	}
}

func TestMountedConfigMap(t *testing.T) {
	plain, _ := must(NewCatalog(fstest.MapFS{chartFile: chartYAML("app", "1.0.0")})).Digest("app", "1.0.0")
	for key, data := range map[string][]byte{"app.tgz": archive("app", "1.0.0"), chartFile: chartYAML("app", "1.0.0").Data} {
		dir := t.TempDir()
		for _, err := range []error{
			os.CopyFS(dir, fstest.MapFS{"..2026_01_01/" + key: {Data: data}}),
			os.Symlink("..2026_01_01", filepath.Join(dir, "..data")),
			os.Symlink("..data/"+key, filepath.Join(dir, key)),
			os.Symlink(".", filepath.Join(dir, "loop")),
		} {
			if err != nil {
				t.Fatal(err)
			}
		}
		c := must(NewCatalog(os.DirFS(dir)))
		if digest, _ := c.Digest("app", "1.0.0"); digest != plain || len(c.Problems()) > 0 {
			t.Errorf("%s: digest %q, problems %v", key, digest, c.Problems())
		}
	}
}

func TestCatalogOfRealCharts(t *testing.T) {
	dir := os.Getenv("CHARTS")
	if dir == "" {
		t.Skip("set CHARTS to a directory of real charts")
	}
	c := must(NewCatalog(os.DirFS(dir)))
	if len(c.Names()) == 0 || len(c.Problems()) > 0 {
		t.Fatalf("names %v, problems %v", c.Names(), c.Problems())
	}
	for _, name := range c.Names() {
		for _, version := range must(c.Versions(t.Context(), name)) {
			if _, err := c.Chart(t.Context(), name, version); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestUnknownChartListIsBounded(t *testing.T) {
	wantError(t, unknownChart("x", strings.Fields("a b c d e f g h i j k l")), ErrUnknownChart, "i, j and 2 more")
}

func FuzzFindChartFile(f *testing.F) {
	f.Add(archive("app", "1.0.0"))
	f.Fuzz(func(t *testing.T, tgz []byte) {
		if id, err := findChartFile(bytes.NewReader(tgz)); err == nil && (id.Name == "" || len(sortedVersions([]string{id.Version})) != 1) {
			t.Errorf("accepted %+v", id)
		}
	})
}
