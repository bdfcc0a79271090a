package olm

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/operator-framework/api/crds"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/refit-operator/refit/internal/pack/artifact"
	"github.com/refit-operator/refit/test/internal/harness"
	"github.com/refit-operator/refit/test/internal/process"
)

func TestOLM(t *testing.T) {
	if os.Getenv("OLM_BIN") == "" {
		t.Skip("OLM_BIN is not set: name a directory with OLM's binaries olm and catalog")
	}
	startOLM(env.CaseIn(t, "olm"))
	t.Run("refit", testRefit)
	t.Run("packed", testPacked)
}

func startOLM(c *harness.Case) {
	for _, crd := range []*apiextensionsv1.CustomResourceDefinition{
		crds.CatalogSource(), crds.ClusterServiceVersion(), crds.InstallPlan(), crds.OLMConfig(),
		crds.Operator(), crds.OperatorCondition(), crds.OperatorGroup(), crds.Subscription(),
	} {
		c.Must(c.Client.Create(c.T.Context(), crd.DeepCopy()))
	}
	c.Kubectl("wait", "--for=condition=Established", "crd", "--all")
	c.Apply("{apiVersion: operators.coreos.com/v1, kind: OLMConfig, metadata: {name: cluster}}")
	// Both want port 8080 for their metrics. The second logs that and goes on.
	for _, name := range []string{"olm", "catalog"} {
		_, err := process.Command{
			Argv: []string{olmBinary(name), "--namespace=" + c.Namespace, "--writeStatusName="}, Env: []string{"KUBECONFIG=" + c.Kubeconfig},
		}.StartFor(c.T)
		c.Must(err)
	}
}

// begin allows for OLM, which retries with growing pauses.
func begin(t *testing.T, namespace string) *harness.Case {
	c := env.CaseIn(t, namespace)
	c.Patience = 5 * time.Minute
	return c
}

// subscribe serves a catalog, and subscribes the case's namespace to the channel stable of its package.
func subscribe(c *harness.Case, catalog artifact.Catalog, name string, targetNamespaces ...string) {
	opm, err := findOPM(c.T.Context())
	c.Must(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	c.Must(err)
	address := listener.Addr().(*net.TCPAddr)
	c.Must(listener.Close())
	scratch := c.T.TempDir()
	_, err = process.Command{
		Argv: []string{opm, "serve", string(catalog), fmt.Sprint("--port=", address.Port), "--pprof-addr=", "--termination-log=" + filepath.Join(scratch, "termination")},
		Env:  []string{"TMPDIR=" + scratch},
	}.StartFor(c.T)
	c.Must(err)
	c.Eventually("the catalog to be served", func() error {
		connection, err := net.Dial("tcp", address.String())
		if err != nil {
			return err
		}
		return connection.Close()
	})
	c.Apply(fmt.Sprintf(`
apiVersion: operators.coreos.com/v1alpha1
kind: CatalogSource
metadata: {name: %[1]s}
spec: {sourceType: grpc, address: %[2]q}
---
apiVersion: operators.coreos.com/v1
kind: OperatorGroup
metadata: {name: %[1]s}
spec: {targetNamespaces: [%[3]s]}
---
apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata: {name: %[1]s}
spec: {name: %[1]s, channel: stable, source: %[1]s, sourceNamespace: $NS, installPlanApproval: Automatic}
`, name, address, strings.Join(targetNamespaces, ",")))
}

// addInline adds a bundle without its image, since no pod could unpack one.
func addInline(c *harness.Case, catalog artifact.Catalog, dir string, channels ...string) {
	bundle, err := artifact.LoadBundle(os.DirFS(dir))
	c.Must(err)
	c.Must(catalog.Add(artifact.Release{Bundle: bundle, Channels: channels}))
}

func switchChannel(c *harness.Case, name, channel string) {
	c.Kubectl("patch", "subscriptions.operators.coreos.com", name, "--type=merge", `-p={"spec":{"channel":"`+channel+`"}}`)
}

// shows returns an error unless a JSONPath template gives text with all of parts for the object.
func shows(c *harness.Case, object, template string, parts ...string) error {
	text, err := c.Env.Kubectl(c.T.Context(), "", "get", "--namespace", c.Namespace, object, "-o=jsonpath="+template)
	for _, part := range parts {
		if err == nil && !strings.Contains(text, part) {
			err = fmt.Errorf("%s shows %q, not %q", object, text, part)
		}
	}
	return err
}

func awaitInstalled(c *harness.Case, csv string) {
	c.T.Helper()
	c.Eventually(csv+" to be installed", func() error { return shows(c, "csv/"+csv, "{.status.phase}: {.status.message}", "Succeeded:") })
}
