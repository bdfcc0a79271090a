package main

import (
	"fmt"
	"io/fs"
	"strings"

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

// chart returns a tree with the directory "app".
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
