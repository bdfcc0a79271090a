package kinds

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/operator"
	"github.com/refit-operator/refit/test/internal/harness"
)

func TestAReleaseMovesBetweenShards(t *testing.T) {
	p := begin(t)
	p.Must(env.Define(t.Context(), "", harness.Root("manifests", "crd", "refit.dev_chartreleases.yaml")))
	// The shards differ in name only so that the status shows which was at work.
	shard := func(name string) *harness.Operator {
		return p.Start(harness.Setup{Tune: func(o *operator.Options) {
			o.Name, o.LeaderElect, o.Shard = name, true, labels.SelectorFromSet(labels.Set{"shard": name})
		}})
	}
	moveTo := func(name string) {
		p.Edit("mover", "web", &v1alpha1.ChartRelease{}, "metadata: {labels: {shard: "+name+"}}")
		p.Await("web", "to be reconciled by "+name, func(release *v1alpha1.ChartRelease) error {
			if release.Status.ReconciledBy != name {
				return fmt.Errorf("it has %+v", release.Status)
			}
			return nil
		})
	}
	shard("a")
	b := shard("b")
	p.Release("web", "chart: {name: hello}, version: 1.0.0")
	moveTo("a")
	pods, moved := p.Pods(), time.Now()
	for _, name := range []string{"b", "a", "b"} {
		moveTo(name)
	}
	p.idles()
	p.Must(p.childWrites(moved))
	p.equal("the pods", p.Pods(), pods)
	p.equal("the revisions", len(p.Ready("web").Status.History), 1)
	p.equal("the leases that are held", len(p.leases()), 2)

	exists := func() error { return p.Read("web", &corev1.ConfigMap{}) }
	p.Delete("web", &corev1.ConfigMap{})
	p.Eventually("the new shard to repair it", exists)
	b.Stop()
	oldShardCaughtUp := p.Witness("shard: a")
	p.Delete("web", &corev1.ConfigMap{})
	oldShardCaughtUp()
	p.Throughout(quiet, "the old shard to leave it alone", func() error { return p.Absent("web", &corev1.ConfigMap{}) })
}

func TestShardsOfAWatchWithASelector(t *testing.T) {
	p := begin(t)
	p.scaffold()
	p.allowElection()
	p.chart("1.0.0", settings(message))
	p.watch("selector: {matchLabels: {tier: gold}}")
	p.put("name: plain, labels: {shard: a}", "{}")
	for _, name := range []string{"a", "b"} {
		p.refit("--leader-elect", "--shard-selector=shard="+name, "--operator-name="+name)
	}
	moveTo := func(name string) {
		p.put("name: site, labels: {tier: gold, shard: "+name+"}", "{}")
		p.await("site", "to be reconciled by "+name, func(w *web) bool { return w.Status.ReconciledBy == name })
	}
	moveTo("a")
	moved := time.Now()
	moveTo("b")
	p.idles()
	p.Must(p.childWrites(moved))
	p.equal("the leases that are held", len(p.leases()), 2)
	p.Must(p.Absent("plain", &corev1.ConfigMap{}))
}
