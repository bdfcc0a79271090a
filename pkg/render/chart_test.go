package render

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/refit-operator/refit/internal/expansion"
)

func archiveOf(files ...file) []byte {
	return pack(append(files, file{"Chart.yaml", []byte(chartYAML("c"))}), "c")
}

func TestDirectoryAndArchiveAgree(t *testing.T) {
	fsys := tree{
		"Chart.yaml":          "\uFEFF" + chartYAML("c") + "appVersion: v2",
		"values.schema.json":  "{}",
		".helmignore":         "*.bak\nskipped/\n",
		"templates/a.bak":     "{{ broken",
		"templates/.swp":      "{{ broken",
		"skipped/a":           "a",
		"real/templates/a.ym": "\uFEFF" + object("Pod", "linked"),
	}.fs()
	fsys["templates/link"] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("../real/templates")}
	directory := must(LoadFS(fsys, "."))
	packed := must(LoadArchive(directory.Archive()))
	for _, chart := range []*Chart{directory, packed} {
		expect(t, []string{chart.Name(), chart.Version(), chart.AppVersion(), string(chart.Schema())}, []string{"c", "1.0.0", "v2", "{}"})
		expect(t, must(Render(t.Context(), chart, Input{})).Objects[0].Template, "c/templates/link/a.ym")
	}
	expect(t, packed.Digest(), directory.Digest())
	expect(t, packed.Archive(), directory.Archive())

	fsys["skipped/a"].Data = []byte("b")
	expect(t, must(LoadFS(fsys, ".")).Digest(), directory.Digest())
	fsys["values.schema.json"].Data = []byte("{ }")
	expect(t, must(LoadFS(fsys, ".")).Digest() == directory.Digest(), false)
}

func TestUsesCapabilities(t *testing.T) {
	const text = `a: "{{ .Capabilities }}"`
	for name, want := range map[string]bool{"templates/a.yaml": true, "values.yaml": true, "files/a.conf": true, "README.md": false} {
		expect(t, tree{name: text}.load().UsesCapabilities(), want)
		expect(t, tree{"charts/c.tgz": string(archiveOf(file{name, []byte(text)}))}.load().UsesCapabilities(), want)
	}
}

func TestBadArchives(t *testing.T) {
	many := make([]file, maxFiles/2)
	for i := range many {
		many[i].name = fmt.Sprint(i)
	}
	large := archiveOf(file{"large", make([]byte, maxUnpackedBytes/10)})
	var subcharts []file
	for i := range 10 {
		subcharts = append(subcharts, file{fmt.Sprintf("charts/%d.tgz", i), large})
	}
	for words, test := range map[string]struct {
		archive []byte
		err     error
	}{
		"not a chart archive":      {[]byte("<html>"), nil},
		"damaged":                  {archiveOf()[:30], nil},
		"Chart.yaml file is":       {pack([]file{{"a", nil}}, "c"), nil},
		"outside the chart":        {archiveOf(file{"../../a", nil}), nil},
		"archive is larger":        {make([]byte, maxArchiveBytes+1), ErrLimit},
		"unpacked chart is larger": {archiveOf(subcharts...), ErrLimit},
		"10000 files":              {archiveOf(append([]file{{"charts/a.tgz", archiveOf(many...)}}, many...)...), ErrLimit},
		"32 directories":           {archiveOf(file{strings.Repeat("a/", 32) + "a", nil}), ErrLimit},
		"larger than 4 MiB":        {archiveOf(file{"charts/a/values.yaml", make([]byte, expansion.MaxBytes)}), ErrLimit},
	} {
		_, err := LoadArchive(test.archive)
		expectError(t, err, test.err, words)
	}
}

func TestLoopOfLinks(t *testing.T) {
	dir := t.TempDir()
	if err := os.Symlink(".", filepath.Join(dir, "loop")); err != nil {
		t.Skip(err)
	}
	_, err := LoadFS(os.DirFS(dir), ".")
	expectError(t, err, ErrLimit, "loop/loop")
}

// FuzzArchive varies an entry, as random bytes seldom get past gzip.
func FuzzArchive(f *testing.F) {
	f.Add("templates/a.yaml", []byte("\uFEFF\uFEFFa"))
	f.Add("charts/a.tgz", archiveOf())
	f.Add(`charts\a\Chart.yaml`, []byte(chartYAML("a")))
	f.Fuzz(func(t *testing.T, name string, data []byte) {
		_, _ = LoadArchive(data)
		if chart, err := LoadArchive(archiveOf(file{name, data})); err == nil {
			expect(t, must(LoadArchive(chart.Archive())).Digest(), chart.Digest())
		}
	})
}
