package handover

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
	"github.com/refit-operator/refit/test/internal/helmlib"
)

// helmPatience is how long Helm's result may take to turn healthy.
const helmPatience = 40 * time.Second

// outcome is how an upgrade went.
type outcome struct {
	end string
	// gap is true if the Service had no ready endpoint at some time. It is false for one that is renamed.
	gap bool
}

const healthy = "healthy"

// REFIT_SEEDS sets the number of seeds.
func TestRefitDoesAtLeastAsWellAsHelm(t *testing.T) {
	t.Parallel()
	seeds, err := strconv.ParseUint(os.Getenv("REFIT_SEEDS"), 10, 64)
	if err != nil {
		seeds = 4
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s, port := beginWithNodePort(t)
			from, to := randomDesigns(rand.New(rand.NewPCG(seed, 0)))
			t.Logf("from %+v\nto   %+v", from, to)
			withHelm := upgradeWithHelm(t, from, to)
			if withHelm.end != healthy && deadlocks(from, to) {
				t.Logf("result: Helm %+v, and Kubernetes cannot roll it", withHelm)
				return
			}
			withRefit := s.upgradeWithRefit(from, to, port)
			t.Logf("result: Helm %+v, Refit %+v", withHelm, withRefit)
			if withHelm.end == healthy && withRefit.gap && !withHelm.gap {
				t.Error("only Refit left the Service without endpoints")
			}
		})
	}
}

// deadlocks is true for a Deployment that may remove no old pod before a new one runs, while the old ones keep the new off every node.
func deadlocks(from, to design) bool {
	return from.kind == deployment && to.kind == deployment && from.name == to.name && from.placement == "anti-affinity" && to.placement == ""
}

func upgradeWithHelm(t *testing.T, from, to design) outcome {
	t.Helper()
	s := &scene{Case: env.Case(t)}
	nodePort, hostPort, helm := takeNodePort(s.Case), newHostPort(), helmlib.New(s.Case, s.Case, true)
	values := func(d design) string { return "manifest: " + asJSON(d.manifest(nodePort, hostPort)) }
	helm.Install(charts[0], values(from))
	hadGap := s.watchForGap(from, to)
	defer s.Kubectl("delete", "deployments,statefulsets,daemonsets", "--all", "--wait=false")
	if err := helm.Upgrade(charts[0], values(to)); err != nil {
		return outcome{end: "rejected"}
	}
	err := wait.PollUntilContextTimeout(t.Context(), time.Second, helmPatience, true, func(context.Context) (bool, error) { return s.runsOnly(to) == nil, nil })
	if err != nil {
		return outcome{end: "unhealthy"}
	}
	return outcome{healthy, hadGap()}
}

// upgradeWithRefit requires the upgrade to end as a fresh install does, or to ask for consent.
func (s *scene) upgradeWithRefit(from, to design, nodePort int) outcome {
	s.T.Helper()
	hostPort := newHostPort()
	s.install(from.manifest(nodePort, hostPort))
	defer s.Uninstall(release)
	hadGap, manifest := s.watchForGap(from, to), to.manifest(nodePort, hostPort)
	foretold := asJSON(s.Plan(release, specFor(manifest), charts...).Changes)
	s.request(manifest)
	var reason string
	s.Await(release, "to be ready, or to ask for consent", func(r *v1alpha1.ChartRelease) error {
		ready := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionReady)
		reason = ready.Reason
		if ready.ObservedGeneration != r.Generation || (reason != v1alpha1.ReasonDeployed && reason != v1alpha1.ReasonConsentRequired) {
			return errors.New(ready.Message)
		}
		return nil
	})
	if reason == v1alpha1.ReasonConsentRequired {
		if from.volume == "" {
			s.T.Error("Refit asks for consent, though there is no volume")
		}
		return outcome{end: "asks for consent"}
	}
	s.Eventually("only the new pods to run", func() error { return errors.Join(s.runsOnly(to), s.leftovers()) })
	result, upgraded := outcome{healthy, hadGap()}, s.specs()
	if result.gap && !strings.Contains(foretold, `"gap"`) {
		s.T.Errorf("the plan did not foretell the gap: %s", foretold)
	}
	s.Uninstall(release)
	s.install(manifest)
	if diff := cmp.Diff(s.specs(), upgraded); diff != "" {
		s.T.Errorf("the result differs from a fresh install (-fresh +upgraded):\n%s", diff)
	}
	return result
}

func (s *scene) watchForGap(from, to design) (hadGap func() bool) {
	s.T.Helper()
	s.Eventually("the first version to run", func() error { return s.runsOnly(from) })
	s.KeepsEndpoints(from.service, replicas, 0)
	endpoints, err := harness.WatchEndpoints(s.T.Context(), s.Client, s.Namespace, from.service)
	s.Must(err)
	return func() bool {
		fewest, _, err := endpoints.Fewest()
		s.Must(err)
		return fewest == 0 && from.service == to.service
	}
}

func (s *scene) runsOnly(d design) error {
	var pods corev1.PodList
	s.List(&pods)
	if len(pods.Items) != replicas || slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return !isReady(&pod) || imageOf(&pod) != d.image }) {
		return fmt.Errorf("not just %d ready pods run %s, of %d", replicas, d.image, len(pods.Items))
	}
	return nil
}

// specs returns those of the release's objects, without what the server assigns. PVCs are left out, as they outlive what had them.
func (s *scene) specs() map[string]string {
	specs := map[string]string{}
	for _, obj := range s.objects(deployment, statefulSet, daemonSet, "Service", "PodDisruptionBudget", "NetworkPolicy", "ServiceAccount") {
		unstructured.RemoveNestedField(obj.Object, "spec", "clusterIP")
		unstructured.RemoveNestedField(obj.Object, "spec", "clusterIPs")
		specs[obj.GetKind()+" "+obj.GetName()] = asJSON(obj.Object["spec"])
	}
	return specs
}
