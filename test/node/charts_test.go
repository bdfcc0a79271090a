package node

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/refit-operator/refit/test/internal/harness"
)

const (
	deployment  = "Deployment"
	statefulSet = "StatefulSet"
	daemonSet   = "DaemonSet"
)

type labels = map[string]string

// web has the values of testdata/web.
type web struct {
	Image     string `json:"image"`
	Text      string `json:"text"`
	Workloads []app  `json:"workloads"`
	// Hooks has the answer that the hook of each event expects.
	Hooks map[string]string `json:"hooks,omitempty"`
}

type app struct {
	Name   string `json:"name"`
	Kind   string `json:"kind"`
	Labels labels `json:"labels"`
	// Port is a name.
	Port string `json:"port"`
	// With a Number, the Service targets the port by that.
	Number  int    `json:"number,omitempty"`
	Service string `json:"service,omitempty"`
}

// oneDeployment is a Deployment "web" that answers with text.
func oneDeployment(text string) web {
	return web{Image: appImage, Text: text, Workloads: []app{{Name: "web", Kind: deployment, Labels: labels{"app": "web"}, Port: "http"}}}
}

// specOf is that of a release of a published chart.
func specOf[Values any](c *harness.Case, chart string, values Values) string {
	c.T.Helper()
	encoded, err := json.Marshal(values)
	c.Must(err)
	return fmt.Sprintf("chart: {name: %s, repository: %q}, values: %s", chart, repositoryURL, encoded)
}

// nameOf is the name of a kind's workload and Service in a release that has each kind.
func nameOf(kind string) string { return strings.ToLower(kind) }
