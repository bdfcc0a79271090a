package render

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
)

// Chart is a loaded Helm chart with its subcharts. It never changes, and any
// number of goroutines may render it at once.
type Chart struct {
	helm             *helmchart.Chart
	digest           string
	size             int
	usesCapabilities bool
	archive          func() []byte
	// These wait for the first render, which may run in a sandbox.
	schemas func() schemaSet
	sites   func() *siteIndex
	crds    *sync.Map // *common.File → its documents
}

// file is one file of a chart. Its name is relative to the chart's directory.
type file struct {
	name string
	data []byte
}

func newChart(files []file, size int) (*Chart, error) {
	slices.SortStableFunc(files, func(a, b file) int { return strings.Compare(a.name, b.name) })
	buffered := make([]*archive.BufferedFile, len(files))
	for i, f := range files {
		buffered[i] = &archive.BufferedFile{Name: f.name, Data: f.data}
	}
	helm, err := loader.LoadFiles(buffered)
	if err != nil {
		return nil, fmt.Errorf("not a valid chart: %w", err)
	}
	return &Chart{
		helm:             helm,
		digest:           digest(files),
		size:             size,
		crds:             &sync.Map{},
		usesCapabilities: mentionsCapabilities(helm),
		archive:          sync.OnceValue(func() []byte { return pack(files, helm.Name()) }),
		schemas:          sync.OnceValue(func() schemaSet { return newSchemaSet(helm) }),
		sites:            sync.OnceValue(func() *siteIndex { return newSiteIndex(helm) }),
	}, nil
}

// Name returns the name in Chart.yaml.
func (c *Chart) Name() string { return c.helm.Name() }

// Version returns the version in Chart.yaml.
func (c *Chart) Version() string { return c.helm.Metadata.Version }

// AppVersion returns the appVersion in Chart.yaml, which may be empty.
func (c *Chart) AppVersion() string { return c.helm.AppVersion() }

// Digest returns "sha256:" and a hash of the names and content of the chart's
// files. A directory and an archive of the same files have the same digest.
func (c *Chart) Digest() string { return c.digest }

// Archive returns the chart as a .tgz file. The same files give the same bytes.
func (c *Chart) Archive() []byte { return bytes.Clone(c.archive()) }

// Schema returns the content of values.schema.json, or nil if there is none.
func (c *Chart) Schema() []byte { return bytes.Clone(c.helm.Schema) }

// Size returns the size in bytes of the unpacked chart and its subcharts.
func (c *Chart) Size() int { return c.size }

// UsesCapabilities reports whether a template or default value of the chart or
// a subchart mentions Capabilities, so that its output may depend on the cluster.
func (c *Chart) UsesCapabilities() bool { return c.usesCapabilities }

func digest(files []file) string {
	hash := sha256.New()
	for _, f := range files {
		_, _ = fmt.Fprintf(hash, "%d %d %s", len(f.name), len(f.data), f.name)
		hash.Write(f.data)
	}
	return fmt.Sprintf("sha256:%x", hash.Sum(nil))
}

func mentionsCapabilities(chart *helmchart.Chart) bool {
	for _, f := range chart.Raw {
		// Any other file can reach the engine too, through tpl and .Files.
		isProse := strings.HasSuffix(f.Name, ".md") && !strings.HasPrefix(f.Name, "templates/")
		if isProse || strings.HasPrefix(f.Name, "charts/") || strings.HasPrefix(f.Name, "crds/") {
			continue
		}
		if bytes.Contains(f.Data, []byte("Capabilities")) {
			return true
		}
	}
	return slices.ContainsFunc(chart.Dependencies(), mentionsCapabilities)
}
