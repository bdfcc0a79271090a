package handover

import (
	"net/http"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

func TestOrphaningABlockedUninstallCreatesNothingAgain(t *testing.T) {
	s := begin(t)
	s.stuck(deployment)
	s.Edit("backup", "web", &corev1.Service{}, "metadata: {finalizers: [example.com/hold]}")
	s.Delete(release, &v1alpha1.ChartRelease{})
	if s.Condition(release, v1alpha1.ConditionReady, v1alpha1.ReasonUninstalling, "example.com/hold").Status.Handover == nil {
		t.Fatal("the handover has ended before the uninstall was blocked")
	}
	s.Must(s.Absent("web", blank(deployment)))

	since := time.Now()
	createsNothing := func() {
		s.Must(harness.None(slices.DeleteFunc(s.ChildWrites(since), func(write cluster.AuditEvent) bool { return write.Code != http.StatusCreated })))
	}
	s.Edit("test", release, &v1alpha1.ChartRelease{}, "spec: {deletionPolicy: Orphan}")
	s.Eventually("the release to be deleted", func() error {
		createsNothing()
		return s.Absent(release, &v1alpha1.ChartRelease{})
	})
	createsNothing()
	s.Must(s.Absent("web", blank(deployment)))
}
