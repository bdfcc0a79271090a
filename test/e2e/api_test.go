package e2e

import (
	"regexp"
	"strings"
	"testing"
)

func TestTheServerRejectsBadSpecs(t *testing.T) {
	c := begin(t)
	c.Release("web", "chart: {name: hello}, releaseName: site")
	for _, test := range []struct{ name, spec, message string }{
		{"a", "management: Manual", "spec.chart: Required value"},
		{"a", "chart: {name: hello}, management: Sometimes", `supported values: "Manual", "Automatic"`},
		{"a", "chart: {name: hello}, versionRange: '~1.0'", "versionRange needs management: Automatic"},
		{"a", "chart: {name: hello, secretRef: {name: token}}", "secretRef needs a repository"},
		{"a", "chart: {name: hello, repository: 'ftp://charts.example'}", "spec.chart.repository"},
		{"a", "chart: {name: hello}, timeout: soon", "spec.timeout"},
		{strings.Repeat("a", 54), "chart: {name: hello}", "53 characters at most"},
		{"web", "chart: {name: hello}, releaseName: other", "releaseName is immutable"},
		{"web", "chart: {name: hello}", "releaseName is immutable"},
		{"web", "chart: {name: hello}, releaseName: site, target: {namespace: other}", "target cannot be added or removed"},
	} {
		if err := c.TryRelease(test.name, test.spec); err == nil || !strings.Contains(err.Error(), test.message) {
			t.Errorf("{%s}: got %v, want %q", test.spec, err, test.message)
		}
	}
}

func TestKubectlIsUseful(t *testing.T) {
	c := begin(t)
	c.Run()
	c.Release("web", "chart: {name: hello}")
	c.Kubectl("wait", "--for=condition=Ready", "--timeout=2m", "chartrelease/web")

	table := regexp.MustCompile(` +`).ReplaceAllString(c.Kubectl("get", "chartreleases"), " ")
	c.Contains(table, "NAME CHART VERSION MANAGEMENT READY RECONCILEDVERSION AGE REASON STATUS\nweb hello 1.1.0 Manual True 0.1.0-1 ", "Deployed hello 1.1.0 is deployed")
	c.Event("Installed")
	c.Contains(c.Kubectl("describe", "chartrelease", "web"), "Events:", "revision 1, hello 1.1.0, is deployed")
	c.Contains(c.Kubectl("explain", "chartrelease.spec.management"), "Manual", "Automatic")
}
