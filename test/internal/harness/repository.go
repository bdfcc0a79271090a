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
	"net/http/httptest"
	"sync/atomic"
)

// Repository serves one version of the chart named app at a time, on loopback.
type Repository struct {
	*httptest.Server
	files atomic.Pointer[map[string][]byte]
}

// NewRepository starts one. Call Publish before it is read.
func NewRepository() *Repository {
	r := &Repository{}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		_, _ = w.Write((*r.files.Load())[request.URL.Path]) // The client reports a short answer.
	}))
	return r
}

// Publish replaces what is served.
func (r *Repository) Publish(version string, chart fs.FS) error {
	var archive bytes.Buffer
	compressor := gzip.NewWriter(&archive)
	files := tar.NewWriter(compressor)
	if err := errors.Join(files.AddFS(chart), files.Close(), compressor.Close()); err != nil {
		return err
	}
	index := fmt.Appendf(nil, "apiVersion: v1\nentries:\n  app:\n    - {apiVersion: v2, name: app, version: %s, digest: '%x', urls: [app.tgz]}\n",
		version, sha256.Sum256(archive.Bytes()))
	r.files.Store(&map[string][]byte{"/index.yaml": index, "/app.tgz": archive.Bytes()})
	return nil
}
