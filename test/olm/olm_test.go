package olm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/operator-framework/api/crds"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/internal/version"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
	"github.com/refit-operator/refit/test/internal/load"
	"github.com/refit-operator/refit/test/internal/workload"
)

const olmNamespace = "olm"

// site is a real node with OLM, and the images that the tests share.
type site struct {
	*harness.Env
	olm      *harness.Case
	opm, app string
}

func TestMain(m *testing.M) {
	harness.Init()
	m.Run()
}

func TestOLM(t *testing.T) {
	if os.Getenv("OLM_BIN") == "" {
		t.Skip("OLM_BIN is not set: name a directory with OLM's binaries olm, catalog and cpb")
	}
	s := startSite(t)
	released, checkout := s.publishReleased(), s.publish(harness.Root(), version.Version)
	s.serve(map[string]string{"refit": s.publishCatalog(), "greeter": s.publishPacked(released, checkout)})
	t.Run("refit", s.testRefit)
	t.Run("packed", s.testPacked)
}

func startSite(t *testing.T) *site {
	// Not harness.StartEnv: installing the CRD is OLM's job.
	started, err := cluster.Start(t.Context(), cluster.Options{RealNode: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(started.Stop)
	s := &site{Env: &harness.Env{Cluster: started}}
	s.Client, err = harness.NewClient(started.Config)
	if err != nil {
		t.Fatal(err)
	}
	s.olm = s.begin(t, olmNamespace)
	opm, err := exec.LookPath(olmBinary("opm"))
	if err != nil {
		opm, err = cluster.Tool(t.Context(), "opm")
	}
	s.olm.Must(err)
	s.opm = s.pushTools("opm", opm)
	s.app, err = workload.Push(t.Context(), s.Node.Registry)
	s.olm.Must(err)
	return s
}

// begin allows for OLM, which retries with growing pauses. If the test fails, it shows the namespace.
func (s *site) begin(t *testing.T, namespace string) *harness.Case {
	c := s.CaseIn(t, namespace)
	c.Patience = 5 * time.Minute
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(s.Kubectl(context.Background(), "", "--namespace", namespace, "get", "pods,jobs,events,csv,installplans"))
		}
	})
	return c
}

func olmBinary(name string) string { return filepath.Join(os.Getenv("OLM_BIN"), name) }

func (s *site) pushTools(name string, binaries ...string) string {
	image, err := s.Node.Registry.PushTools(s.olm.T.Context(), name, binaries...)
	s.olm.Must(err)
	return image
}

// serve starts OLM, with a CatalogSource for each image.
func (s *site) serve(catalogs map[string]string) {
	c := s.olm
	for _, crd := range []*apiextensionsv1.CustomResourceDefinition{
		crds.CatalogSource(), crds.ClusterServiceVersion(), crds.InstallPlan(), crds.OLMConfig(),
		crds.Operator(), crds.OperatorCondition(), crds.OperatorGroup(), crds.Subscription(),
	} {
		c.Must(c.Client.Create(c.T.Context(), crd.DeepCopy()))
	}
	c.Kubectl("wait", "--for=condition=Established", "crd", "--all")
	c.Apply("{apiVersion: operators.coreos.com/v1, kind: OLMConfig, metadata: {name: cluster}}")
	c.Kubectl("create", "clusterrolebinding", "olm", "--clusterrole=cluster-admin", "--serviceaccount=olm:default")
	for name, image := range catalogs {
		c.Apply(fmt.Sprintf("{apiVersion: operators.coreos.com/v1alpha1, kind: CatalogSource, metadata: {name: %s}, spec: {sourceType: grpc, image: %q}}", name, image))
	}
	image := s.pushTools("olm", olmBinary("olm"), olmBinary("catalog"))
	run := func(binary, flags, hostAliases string) {
		c.Apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {strategy: {type: Recreate}, selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {hostAliases: [%[4]s], terminationGracePeriodSeconds: 1,
    containers: [{name: main, image: %[2]q, command: [%[1]s, --namespace=$NS, --writeStatusName=, %[3]s]}]}}}}`, binary, image, flags, hostAliases))
	}
	images := fmt.Sprintf("%q, %q", "--opmImage="+s.opm, "--util-image="+s.pushTools("util", "/bin/cp", olmBinary("cpb")))
	run("olm", "", "")
	run("catalog", images, "")

	// The node has no DNS, so the catalog operator is told the addresses of the Services that it has made.
	var aliases []string
	for name := range catalogs {
		c.Eventually("the catalog's pod", func() error { return shows(c, "endpoints/"+name, "{.subsets[*].addresses[*].targetRef.name}", name) })
		service := harness.Get[corev1.Service](c, name) // Not before: OLM makes it anew while it starts the pod.
		aliases = append(aliases, fmt.Sprintf("{ip: %s, hostnames: [%s.%s.svc]}", service.Spec.ClusterIP, name, c.Namespace))
	}
	run("catalog", images, strings.Join(aliases, ", "))
	for name := range catalogs {
		c.Eventually("the catalog "+name, func() error {
			return shows(c, "catalogsource/"+name, "{.status.connectionState.lastObservedState}", "READY")
		})
	}
}

// subscribe installs a version from the channel stable. The next one waits for approve.
func subscribe(c *harness.Case, name, version string, targetNamespaces ...string) {
	c.Apply(fmt.Sprintf(`
{apiVersion: operators.coreos.com/v1, kind: OperatorGroup, metadata: {name: %[1]s}, spec: {targetNamespaces: [%[3]s]}}
---
{apiVersion: operators.coreos.com/v1alpha1, kind: Subscription, metadata: {name: %[1]s},
  spec: {name: %[1]s, channel: stable, startingCSV: %[1]s.v%[2]s, source: %[1]s, sourceNamespace: %[4]s, installPlanApproval: Manual}}
`, name, version, strings.Join(targetNamespaces, ","), olmNamespace))
	approve(c, name+".v"+version)
	awaitInstalled(c, name+".v"+version)
}

// approve also checks that OLM has unpacked the bundle from its image.
func approve(c *harness.Case, csv string) {
	c.T.Helper()
	var plan string
	c.Eventually("an InstallPlan for "+csv, func() (err error) {
		plan, err = c.Env.Kubectl(c.T.Context(), "", "get", "installplans", "--namespace", c.Namespace,
			fmt.Sprintf(`-o=jsonpath={.items[?(@.spec.clusterServiceVersionNames[0]==%q)].metadata.name}`, csv))
		plan, _, _ = strings.Cut(plan, " ")
		return cmp.Or(err, shows(c, "installplan/"+plan, "{.status.phase} {.status.bundleLookups[*].path}", "RequiresApproval", "-bundle"))
	})
	c.Kubectl("patch", "installplan", plan, "--type=merge", `-p={"spec":{"approved":true}}`)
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

// sendTraffic sends requests through a Service. The function that it returns ends that once its pods have drained, and fails if one was lost.
func sendTraffic(c *harness.Case, service string) (finish func()) {
	url, err := c.ServiceURL(c.T.Context(), c.Namespace, service)
	c.Must(err)
	c.Eventually(service+" to answer", func() error {
		_, err := load.Send(c.NodeClient(), load.Get(url), 0)
		return err
	})
	requests := load.Start(c.T.Context(), c.NodeClient(), load.Get(url))
	return func() {
		c.Eventually("the old pods to end", func() error {
			var pods corev1.PodList
			err := c.Client.List(c.T.Context(), &pods, client.InNamespace(c.Namespace))
			if slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil }) {
				return errors.New("one is terminating")
			}
			return err
		})
		results := requests.Stop()
		c.T.Logf("%s/%s: %s", c.Namespace, service, results)
		if len(results.Lost()) > 0 || len(results.Answered()) == 0 {
			c.T.Errorf("%s lost requests: %v", service, results.Lost())
		}
	}
}
