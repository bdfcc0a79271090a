package data

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

func TestStartingOnEmptyVolumesNeedsConsent(t *testing.T) {
	t.Parallel()
	withPVC := join(pvc("files", "1Gi"), mounting("Deployment", "db", "files"))
	for name, c := range map[string]struct{ from, to, consent, advice string }{
		"a Deployment becomes a StatefulSet": {withPVC, statefulSet("db", "1Gi"), "kind: StatefulSet, name: db", "create data-db-0 with the data"},
		"a StatefulSet is renamed":           {statefulSet("db", "1Gi"), statefulSet("store", "1Gi"), "kind: StatefulSet, name: store", "keep the name db"},
		"a PVC is renamed": {
			withPVC, join(pvc("new", "1Gi"), mounting("Deployment", "db", "new")), "kind: Deployment, name: db", "adopt: Unowned",
		},
		"persistence is switched off": {
			withPVC, workload("Deployment", "db", "", "volumes: [{name: data, emptyDir: {} }]"), "kind: Deployment, name: db", "have it mount files",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t)
			s.deploy(c.from)
			kept, since := s.keepsPVCs(1), time.Now()
			s.Contains(s.planNote(specOf(c.to)), "refuse", c.advice)
			s.Release(release, specOf(c.to))
			s.Stalled(release, v1alpha1.ReasonConsentRequired, "would start without the data", c.advice, c.consent)
			s.Must(harness.None(s.ChildWrites(since)))
			s.Deploy(release, specOf(c.to)+", recreate: {allow: [{"+c.consent+"}]}")
			kept()
		})
	}
}

func TestTheAdviceKeepsTheDataWithoutConsent(t *testing.T) {
	s := begin(t)
	s.deploy(statefulSet("db", "1Gi"))
	s.deploy(mounting("StatefulSet", "mounts", "data-db-0"))
	s.Apply(pvc("data-copy-0", "1Gi"))
	s.deploy(statefulSet("copy", "1Gi"))
}

func TestARenameNeedsConsentAlsoWithoutADeployedWorkload(t *testing.T) {
	t.Parallel()
	old, renamed := harness.Chart("app", "1.0.0", statefulSet("db", "1Gi")), harness.Chart("app", "1.1.0", statefulSet("store", "1Gi"))
	t.Run("the install failed", func(t *testing.T) {
		s := begin(t)
		s.Release(release, specOf(statefulSet("db", "1Gi"), hookJob("post-install", cluster.Fail)))
		s.Stalled(release, v1alpha1.ReasonHookFailed)
		s.Release(release, specOf(statefulSet("store", "1Gi")))
		s.Stalled(release, v1alpha1.ReasonConsentRequired, "data-db-0")
	})
	t.Run("neither it nor its chart was restored", func(t *testing.T) {
		s := begin(t, old)
		s.Deploy(release, "chart: {name: app}, management: Automatic")
		s.setup.Charts = []fs.FS{renamed}
		s.offline(func() {
			s.Kubectl("delete", "statefulset/db")
			s.Restore(s.BackUp(everything))
		})
		s.Stalled(release, v1alpha1.ReasonConsentRequired, "data-db-0")
	})
}

const request = "/spec/resources/requests/storage"

func TestAPVCKeepsTheSizeThatItWasGivenByHand(t *testing.T) {
	s := begin(t)
	s.deploy(pvc("data", "1Gi"))
	s.awaitField("persistentvolumeclaims/data", "/status/phase", "Bound")
	kept := s.keepsPVCs(1)
	s.Edit("admin", "data", &corev1.PersistentVolumeClaim{}, "spec: {resources: {requests: {storage: 5Gi}}}")
	labelled := strings.Replace(pvc("data", "1Gi"), "name: data", "name: data, labels: {chart: next} ", 1)
	for _, next := range []string{join(pvc("data", "1Gi"), other), labelled, pvc("data", "2Gi")} {
		s.deploy(next)
		s.awaitField("persistentvolumeclaims/data", request, "5Gi")
	}
	s.deploy(pvc("data", "6Gi"))
	s.awaitField("persistentvolumeclaims/data", request, "6Gi")
	kept()
}

func TestARollbackKeepsLargerVolumes(t *testing.T) {
	s := begin(t)
	s.deploy(pvc("files", "1Gi"), statefulSet("db", "1Gi"))
	s.awaitField("persistentvolumeclaims/files", "/status/phase", "Bound")
	kept := s.keepsPVCs(2)
	s.Release(release, specOf(pvc("files", "2Gi"), statefulSet("db", "2Gi"), hookJob("post-upgrade", cluster.Fail))+", onFailure: Rollback")
	s.awaitRollback()
	s.awaitField("persistentvolumeclaims/files", request, "2Gi")
	s.deploy(pvc("files", "1Gi"), statefulSet("db", "1Gi", "minReadySeconds: 1"))
	kept()
}

// awaitWarnings waits until the release's warnings have all of parts, or for no parts until it has none.
func (s *scene) awaitWarnings(parts ...string) {
	s.T.Helper()
	s.Await(release, fmt.Sprint("to warn of ", parts), func(r *v1alpha1.ChartRelease) error {
		warnings := strings.Join(r.Status.Warnings, "\n")
		if (warnings == "") != (len(parts) == 0) || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(warnings, part) }) {
			return fmt.Errorf("it warns of %q", warnings)
		}
		return nil
	})
}

func TestAResizeThatDoesNotFinishIsReported(t *testing.T) {
	t.Parallel()
	for name, manifest := range map[string]func(size string) string{
		"data":      func(size string) string { return pvc("data", size) },
		"data-db-0": func(size string) string { return statefulSet("db", size) },
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t)
			s.deploy(manifest("1Gi"))
			s.awaitField("persistentvolumeclaims/"+name, "/status/phase", "Bound")
			s.Kubectl("annotate", "pvc", name, cluster.BehaviourAnnotation+"="+cluster.Hold)
			s.deploy(manifest("2Gi"))
			s.awaitWarnings(name, "from 1Gi to 2Gi is pending")

			s.offline(func() {})
			s.Kubectl("patch", "pvc", name, "--subresource=status", "--type=merge",
				`--patch={"status": {"conditions": [{"type": "ControllerResizeError", "status": "True", "message": "the pool is full"}]}}`)
			s.awaitWarnings(name, "has failed: the pool is full")
			s.Event("ResizeUnfinished", "the pool is full")
			s.Kubectl("annotate", "pvc", name, cluster.BehaviourAnnotation+"-")
			s.awaitWarnings()
		})
	}
}

func TestAResizeThatAQuotaRejectsIsReported(t *testing.T) {
	s := begin(t)
	s.deploy(statefulSet("db", "1Gi", "replicas: 2"))
	s.Apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: storage}, spec: {hard: {requests.storage: 3Gi}}}")
	s.awaitField("resourcequotas/storage", "/status/used/requests.storage", "2Gi")
	s.deploy(statefulSet("db", "2Gi", "replicas: 2"))
	s.awaitWarnings("data-db-1", "stays at 1Gi", "exceeded quota")

	s.Delete("storage", &corev1.ResourceQuota{})
	s.Eventually("the remedy to work", func() error {
		return s.TryApply("admin", "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-db-1}, spec: {resources: {requests: {storage: 2Gi}}}}")
	})
	s.awaitWarnings()
}
