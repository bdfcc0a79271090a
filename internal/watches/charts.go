package watches

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/refit-operator/refit/internal/chart/source"
)

// Charts are the versions of the chart that a watch names.
type Charts struct {
	Catalog *source.Catalog
	Name    string
	// Only is the version that all releases follow, if the watch names one chart. For a directory of versions it is empty.
	Only string
}

// findCharts looks for a relative path in the working directory, as helm-operator does, and then in dir.
func findCharts(path, dir string) (Charts, error) {
	info, err := os.Stat(path)
	if err != nil && !filepath.IsAbs(path) {
		if beside, besideErr := os.Stat(filepath.Join(dir, path)); besideErr == nil {
			path, info, err = filepath.Join(dir, path), beside, nil
		}
	}
	if err != nil {
		return Charts{}, err
	}
	if !info.IsDir() {
		return listCharts(path, oneFile{os.DirFS(filepath.Dir(path)), info}, true)
	}
	_, err = os.Stat(filepath.Join(path, "Chart.yaml"))
	return listCharts(path, os.DirFS(path), err == nil)
}

func listCharts(path string, tree fs.FS, single bool) (Charts, error) {
	catalog, err := source.NewCatalog(tree)
	if err != nil {
		return Charts{}, fmt.Errorf("%s: %w", path, err)
	}
	names := catalog.Names()
	switch problems := catalog.Problems(); {
	case len(problems) > 0:
		return Charts{}, fmt.Errorf("in %s, %w", path, problems[0])
	case len(names) == 0:
		return Charts{}, fmt.Errorf("%s contains no chart: name a directory with a Chart.yaml, a .tgz file, or a directory of those", path)
	case len(names) > 1:
		return Charts{}, fmt.Errorf("%s contains the charts %s: a kind has one chart", path, strings.Join(names, ", "))
	}
	charts := Charts{Catalog: catalog, Name: names[0]}
	versions, err := charts.check()
	if err == nil && single {
		charts.Only = versions[0]
	}
	return charts, err
}

// check returns the versions if all of them load. A broken image then fails at its start, not release by release.
func (c Charts) check() ([]string, error) {
	ctx := context.Background() // A catalog never waits.
	versions, err := c.Catalog.Versions(ctx, c.Name)
	for _, version := range versions {
		if _, loads := c.Catalog.Digest(c.Name, version); !loads && err == nil {
			_, err = c.Catalog.Chart(ctx, c.Name, version)
		}
	}
	return versions, err
}

// oneFile is a directory that lists only one of its files.
type oneFile struct {
	fs.FS
	file fs.FileInfo
}

func (o oneFile) Open(name string) (fs.File, error) {
	if name != "." && name != o.file.Name() {
		return nil, fs.ErrNotExist
	}
	return o.FS.Open(name)
}

func (o oneFile) ReadDir(string) ([]fs.DirEntry, error) {
	return []fs.DirEntry{fs.FileInfoToDirEntry(o.file)}, nil
}
