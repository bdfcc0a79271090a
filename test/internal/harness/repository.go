package harness

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
)

// Repository is an HTTP chart repository, at any path, with one version of each chart. The zero value is empty.
type Repository struct {
	mu     sync.Mutex
	charts map[string]published
}

type published struct {
	version string
	archive []byte
}

// Publish packs a tree that Chart made, and serves it in place of the chart's last version.
func (r *Repository) Publish(name, version string, tree fs.FS) error {
	var archive bytes.Buffer
	compressor := gzip.NewWriter(&archive)
	files := tar.NewWriter(compressor)
	if err := errors.Join(files.AddFS(tree), files.Close(), compressor.Close()); err != nil {
		return err
	}
	r.PublishArchive(name, version, archive.Bytes())
	return nil
}

// PublishArchive is Publish for any bytes.
func (r *Repository) PublishArchive(name, version string, archive []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.charts == nil {
		r.charts = map[string]published{}
	}
	r.charts[name] = published{version, archive}
}

func (r *Repository) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	_, _ = w.Write(r.file(path.Base(request.URL.Path))) // The client reports a short answer.
}

func (r *Repository) file(name string) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	if chart, isArchive := strings.CutSuffix(name, ".tgz"); isArchive {
		return r.charts[chart].archive
	}
	index := []byte("apiVersion: v1\nentries:\n")
	for chart, latest := range r.charts {
		index = fmt.Appendf(index, "  %[1]s:\n    - {apiVersion: v2, name: %[1]s, version: %s, digest: '%x', urls: [%[1]s.tgz]}\n",
			chart, latest.version, sha256.Sum256(latest.archive))
	}
	return index
}

// Repository returns one with version 1.0.0 of a chart for each name and template.
func (c *Case) Repository(templates map[string]string) *Repository {
	c.T.Helper()
	repository := &Repository{}
	for name, template := range templates {
		c.Must(repository.Publish(name, "1.0.0", Chart(name, "1.0.0", template)))
	}
	return repository
}
