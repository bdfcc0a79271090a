package main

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
	"strings"
	"sync/atomic"

	"github.com/refit-operator/refit/test/internal/harness"
)

// The chart's versions, which are also its image's tags.
const (
	oldChart = "1.0.0"
	newChart = "1.0.1"
)

// objects is a release's five objects, with NAME and TAG to be filled in.
var objects = []string{
	"{apiVersion: v1, kind: ServiceAccount, metadata: {name: NAME}}",
	"{apiVersion: v1, kind: ConfigMap, metadata: {name: NAME}, data: {setting: chart}}",
	"{apiVersion: v1, kind: Secret, metadata: {name: NAME}, data: {token: c2VjcmV0}}",
	"{apiVersion: v1, kind: Service, metadata: {name: NAME}, spec: {selector: {app: NAME}, ports: [{name: http, port: 80}]}}",
	`apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME}
spec:
  replicas: 0
  selector: {matchLabels: {app: NAME}}
  template:
    metadata: {labels: {app: NAME}}
    spec:
      serviceAccountName: NAME
      containers:
        - name: app
          image: "app:TAG"
          ports: [{containerPort: 80}]
          envFrom: [{configMapRef: {name: NAME}}, {secretRef: {name: NAME}}]`,
}

func fill(object, name, tag string) string {
	return strings.NewReplacer("NAME", name, "TAG", tag).Replace(object)
}

func placeOf(release int) (namespace, name string) {
	return fmt.Sprintf("bench-%d", release%namespaces), fmt.Sprintf("app-%d", release)
}

// chart returns a tree with the folder "app".
func (s scenario) chart(version string) fs.FS {
	files := map[string]string{}
	for i, object := range objects {
		files[fmt.Sprintf("templates/%d.yaml", i)] = fill(object, `"{{ .Release.Name }}"`, version)
	}
	if s.configMaps > 0 {
		files["templates/more.yaml"] = fmt.Sprintf(`{{ range until %d }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: "{{ $.Release.Name }}-{{ . }}"}
data: {version: %s}
{{ end }}`, s.configMaps, version)
	}
	return harness.ChartOf("app", version, files)
}

// repository serves one version of the chart at a time.
type repository struct {
	*httptest.Server
	files atomic.Pointer[map[string][]byte]
}

func newRepository() *repository {
	r := &repository{}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		_, _ = w.Write((*r.files.Load())[request.URL.Path]) // The client reports a short answer.
	}))
	return r
}

func (r *repository) publish(version string, chart fs.FS) error {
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
