// Package charts installs, upgrades and uninstalls third-party charts.
//
// CHARTS names a directory with an index.tsv, whose rows give the name and version
// of each chart, the old before the new, and a subdirectory NAME for each, with the
// archives NAME-VERSION.tgz and optionally a values.yaml.
package charts

import (
	"encoding/csv"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/operator"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

// startsEmpty has the charts whose upgrade leaves a PVC behind, and the StatefulSet that needs consent for that.
var startsEmpty = map[string]string{"prometheus": "rel-alertmanager"}

// quick are the charts that run without REFIT_ALL_CHARTS: between them, selector changes, hooks, CRDs and generated passwords.
var quick = []string{"podinfo", "coredns", "argo-rollouts", "ingress-nginx", "mariadb"}

// prerequisites are what a chart's pods need and the chart does not make in the namespace "test".
// Helm does not wait for pods, and so does not miss them.
var prerequisites = map[string]string{
	"istiod": "{apiVersion: v1, kind: ServiceAccount, metadata: {name: istiod}}", // The chart puts it in istio-system.
}

// Each chart has a cluster to itself, as some register webhooks and APIs that nothing serves.
var clusters = make(chan struct{}, 2)

type pair struct {
	name, dir string
	versions  []string
	// recreated lists, as Kind/name, the objects whose immutable fields change.
	recreated []string
}

func TestMain(m *testing.M) {
	harness.Init()
	os.Exit(m.Run())
}

func TestCharts(t *testing.T) {
	for _, chart := range readIndex(t) {
		if os.Getenv("REFIT_ALL_CHARTS") == "" && !slices.Contains(quick, chart.name) {
			continue
		}
		t.Run(chart.name, func(t *testing.T) {
			t.Parallel()
			clusters <- struct{}{}
			t.Cleanup(func() { <-clusters })
			chart.run(t)
		})
	}
}

func (p pair) run(t *testing.T) {
	t.Helper()
	env := harness.NewEnv(t, cluster.Options{Nodes: 5, PodStartDelay: 300 * time.Millisecond})
	env.CaseIn(t, "istio-system")
	c := env.CaseIn(t, "test")
	c.Patience = 10 * time.Minute // Large CRDs keep a small API server busy.
	c.Apply(prerequisites[p.name])
	setup := harness.Setup{Charts: []fs.FS{os.DirFS(p.dir)}, Tune: func(o *operator.Options) { o.WatchNamespaces = nil }}
	running := c.Start(setup)
	spec := "chart: {name: " + p.name + "}" + p.values(c)

	c.Deploy("rel", spec+", version: "+p.versions[0])
	if name := startsEmpty[p.name]; name != "" {
		c.Release("rel", spec+", version: "+p.versions[1])
		c.Stalled("rel", v1alpha1.ReasonConsentRequired, name, "would start without the data")
		spec += ", recreate: {allow: [{kind: StatefulSet, name: " + name + "}]}"
	}
	release := c.Deploy("rel", spec+", version: "+p.versions[1])
	if release.Status.ObservedState.Version != p.versions[1] {
		t.Errorf("version %s is deployed", release.Status.ObservedState.Version)
	}
	c.Event("Upgraded")
	for _, recreated := range p.recreated {
		kind, name, _ := strings.Cut(recreated, "/")
		// A chart may render a Job on install only. Then an upgrade prunes it.
		listed := func(child v1alpha1.Child) bool { return child.Kind == kind && child.Name == name }
		if kind != "Job" || slices.ContainsFunc(release.Status.Inventory, listed) {
			c.Event("Recreating", kind+" test/"+name+" ")
		} else {
			c.Must(c.Absent(name, &batchv1.Job{}))
		}
	}
	t.Logf("%d revisions; warnings: %q", release.Status.History[0].Number, release.Status.Warnings)

	running.Stop()
	restarted := time.Now()
	running = c.Start(setup)
	c.Eventually("the operator to watch the release's objects", func() error { return watchesSecrets(c, restarted) })
	c.Throughout(3*time.Second, "after a restart the operator only reads", func() error {
		return harness.None(slices.DeleteFunc(c.Requests(restarted), harness.IsRead))
	})

	running.Stop()
	upgraded := time.Now()
	setup.Version = "0.2.0"
	c.Start(setup)
	c.ReconciledBy("rel", "0.2.0")
	c.Must(harness.None(c.ChildWrites(upgraded)))

	c.Uninstall("rel")
	c.Eventually("only what is kept to be left", func() error { return leftovers(c) })
}

// values puts the chart's values file into a ConfigMap, and returns the spec that refers to it.
func (p pair) values(c *harness.Case) string {
	content, err := os.ReadFile(filepath.Join(p.dir, "values.yaml"))
	if os.IsNotExist(err) {
		return ""
	}
	c.Must(err)
	c.Must(c.Client.Create(c.T.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: "values"}, Data: map[string]string{"values.yaml": string(content)},
	}))
	return ", valuesFrom: [{kind: ConfigMap, name: values}]"
}

func watchesSecrets(c *harness.Case, since time.Time) error {
	events, err := c.Audit(since)
	if err == nil && !slices.ContainsFunc(events, func(e cluster.AuditEvent) bool { return e.Verb == "watch" && e.Resource == "secrets" }) {
		err = fmt.Errorf("none of %d requests watches Secrets", len(events))
	}
	return err
}

// leftovers looks through every kind for children, and for pods and their controllers.
func leftovers(c *harness.Case) error {
	lists, err := discovery.NewDiscoveryClientForConfigOrDie(c.Config).ServerPreferredResources()
	if err != nil {
		return err
	}
	var left []string
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists) {
		for _, resource := range list.APIResources {
			found, err := leftOfKind(c, schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind))
			if left = append(left, found...); err != nil {
				return err
			}
		}
	}
	if len(left) > 0 {
		return fmt.Errorf("left: %v", left)
	}
	return nil
}

func leftOfKind(c *harness.Case, kind schema.GroupVersionKind) (left []string, err error) {
	var options []client.ListOption
	switch kind.Kind {
	case "CustomResourceDefinition", "PersistentVolumeClaim":
		return nil, nil
	case "Pod", "ReplicaSet", "ControllerRevision":
	default:
		options = append(options, client.HasLabels{v1alpha1.LabelOrigin})
	}
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind)
	err = c.Client.List(c.T.Context(), list, options...)
	for _, item := range list.Items {
		if item.Annotations["helm.sh/resource-policy"] != "keep" {
			left = append(left, kind.Kind+" "+item.Namespace+"/"+item.Name)
		}
	}
	return left, err
}

func readIndex(t *testing.T) (pairs []pair) {
	t.Helper()
	root := os.Getenv("CHARTS")
	if root == "" {
		t.Skip("CHARTS is not set")
	}
	content, err := os.ReadFile(filepath.Join(root, "index.tsv"))
	if err != nil {
		t.Fatal(err)
	}
	reader := csv.NewReader(strings.NewReader(string(content)))
	reader.Comma = '\t'
	rows, err := reader.ReadAll()
	if err != nil || len(rows)%2 != 1 {
		t.Fatalf("index.tsv needs a header and two rows for each chart: %v", err)
	}
	column := func(row []string, name string) string { return row[slices.Index(rows[0], name)] }
	for both := range slices.Chunk(rows[1:], 2) {
		name := column(both[0], "name")
		chart := pair{name: name, dir: filepath.Join(root, name), versions: []string{column(both[0], "version"), column(both[1], "version")}}
		for change := range strings.SplitSeq(column(both[1], "immutable_change"), "; ") {
			if change != "-" {
				chart.recreated = append(chart.recreated, strings.Fields(change)[0])
			}
		}
		pairs = append(pairs, chart)
	}
	return pairs
}
