package source

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v2"

	"github.com/refit-operator/refit/pkg/render"
)

const (
	chartFile         = "Chart.yaml"
	maxChartFileBytes = 1 * mib
	maxScannedBytes   = 200 * mib
	maxTreeDepth      = 32
	// volumeData is the link to the current files of a mounted ConfigMap.
	volumeData = "..data"
)

// treeScan finds the charts in a tree, reading no more than each Chart.yaml.
type treeScan struct {
	tree     fs.FS
	rank     int
	entries  []*catalogEntry
	problems []error
}

// directory scans dir, the last of parents. Unlike fs.WalkDir it follows links,
// of which a mounted volume consists.
func (s *treeScan) directory(dir string, parents []fs.FileInfo) error {
	// A volume's own directory also holds a dated copy of every file, which
	// would become part of the chart and change its digest with each mount.
	for _, chartDir := range []string{path.Join(dir, volumeData), dir} {
		if _, err := fs.Stat(s.tree, path.Join(chartDir, chartFile)); err == nil {
			s.report(dir, s.add(dir, path.Join(chartDir, chartFile), readChartFile, func() (*render.Chart, error) {
				return render.LoadFS(s.tree, chartDir)
			}))
			return nil
		}
	}
	children, err := fs.ReadDir(s.tree, dir)
	for _, child := range children {
		if !strings.HasPrefix(child.Name(), ".") {
			name := path.Join(dir, child.Name())
			s.report(name, s.child(name, parents))
		}
	}
	return err
}

func (s *treeScan) child(name string, parents []fs.FileInfo) error {
	info, err := fs.Stat(s.tree, name)
	switch {
	case err != nil:
		return err
	case info.Mode().IsRegular() && (strings.HasSuffix(name, ".tgz") || strings.HasSuffix(name, ".tar.gz")):
		return s.archive(name, info.Size())
	case !info.IsDir(), slices.ContainsFunc(parents, func(parent fs.FileInfo) bool { return os.SameFile(parent, info) }):
		return nil
	case len(parents) > maxTreeDepth:
		return fmt.Errorf("%w: it is more than %d directories deep", render.ErrLimit, maxTreeDepth)
	default:
		return s.directory(name, append(parents, info))
	}
}

func (s *treeScan) archive(name string, size int64) error {
	if size > maxArchiveBytes {
		return tooLarge("the chart archive", maxArchiveBytes)
	}
	return s.add(name, name, findChartFile, func() (*render.Chart, error) {
		tgz, err := fs.ReadFile(s.tree, name)
		if err != nil {
			return nil, err
		}
		return render.LoadArchive(tgz)
	})
}

// add lists the chart at where, whose name and version peek finds in file.
func (s *treeScan) add(where, file string, peek func(io.Reader) (chartID, error), read func() (*render.Chart, error)) error {
	content, err := s.tree.Open(file)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	id, err := peek(content)
	if err != nil {
		return err
	}
	s.entries = append(s.entries, &catalogEntry{name: id.Name, version: id.Version, path: where, rank: s.rank, read: read})
	return nil
}

func (s *treeScan) report(where string, err error) {
	if err != nil {
		s.problems = append(s.problems, fmt.Errorf("%s is ignored: %w", where, err))
	}
}

type chartID struct{ Name, Version string }

func readChartFile(r io.Reader) (chartID, error) {
	var id chartID
	data, err := io.ReadAll(io.LimitReader(r, maxChartFileBytes+1))
	if len(data) > maxChartFileBytes {
		return id, tooLarge(chartFile, maxChartFileBytes)
	}
	if err != nil {
		return id, err
	}
	if err := yaml.Unmarshal(data, &id); err != nil {
		return id, fmt.Errorf("%s: %w", chartFile, err)
	}
	if _, err := semver.NewVersion(id.Version); err != nil || id.Name == "" {
		return id, fmt.Errorf("%s needs a name, and a version such as 1.0.0", chartFile)
	}
	return id, nil
}

// findChartFile reads a chart archive as far as its top Chart.yaml.
func findChartFile(tgz io.Reader) (chartID, error) {
	unzipped, err := gzip.NewReader(tgz)
	if err != nil {
		return chartID{}, fmt.Errorf("not a chart archive: %w", err)
	}
	files := tar.NewReader(io.LimitReader(unzipped, maxScannedBytes))
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return chartID{}, fmt.Errorf("it contains no <chart>/%s; pack the chart with `helm package`", chartFile)
		}
		if err != nil {
			return chartID{}, fmt.Errorf("the chart archive is damaged: %w", err)
		}
		if _, name, _ := strings.Cut(strings.ReplaceAll(header.Name, `\`, "/"), "/"); path.Clean(name) == chartFile {
			return readChartFile(files)
		}
	}
}
