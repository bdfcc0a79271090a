package handover

import (
	"maps"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
)

// losses are the ways in which a handover's journal can cease to be of use.
var losses = map[string]func(*scene){
	"deleted journal": func(s *scene) {
		for name := range s.uids("Secret") {
			if strings.Contains(name, ".handover") {
				s.Delete(name, &corev1.Secret{})
			}
		}
	},
	"restore": func(s *scene) {
		s.Restore(s.BackUp("secrets,pods,controllerrevisions,replicasets,services,deployments,statefulsets,daemonsets,chartreleases"))
	},
	"restore without revisions": func(s *scene) {
		s.Kubectl("delete", "secrets", "--all")
		s.Restore(s.BackUp("chartreleases"))
	},
}

// recovers stops a handover after some writes, has it lose its journal, and requires that it ends all the same.
func (s *scene) recovers(kind, loss string, reached harness.Limit) (stopped bool) {
	s.T.Helper()
	c := hardChange(kind)
	s.install(c.from.manifest())
	s.operator.Stop()
	pvcs := s.PVCs()
	s.request(c.to.manifest())
	made, stopped := s.runUntil(reached)
	s.T.Logf("stopped after %q", made)

	losses[loss](s)
	keptEndpoints := s.KeepsEndpoints("web", 1, 1)
	s.restart(harness.Setup{})
	s.Ready(release)
	s.Eventually("the leftovers to be deleted", s.leftovers)
	s.settled()
	s.runs(c.to)
	keptEndpoints()
	if !maps.Equal(s.PVCs(), pvcs) {
		s.T.Errorf("the PVCs were %v and are %v", pvcs, s.PVCs())
	}
	return stopped
}

func TestAHandoverEndsWithoutItsJournal(t *testing.T) {
	t.Parallel()
	for _, kind := range workloadKinds {
		deleted := "DELETE " + strings.ToLower(kind) + "s/web"
		for loss, reached := range map[string]harness.Limit{
			"deleted journal":           harness.UpTo(deleted, "PATCH pods/"),
			"restore":                   harness.UpTo(deleted, "PATCH pods/", "PATCH services/"),
			"restore without revisions": harness.UpTo(deleted),
		} {
			t.Run(kind+"/"+loss, func(t *testing.T) {
				if !begin(t).recovers(kind, loss, reached) {
					t.Error("the operator was never stopped")
				}
			})
		}
	}
}

func TestLosingTheJournalAfterEachWrite(t *testing.T) {
	needsLong(t)
	t.Parallel()
	for _, kind := range workloadKinds {
		for loss := range losses {
			t.Run(kind+"/"+loss, func(t *testing.T) {
				afterEachWrite(t, func(s *scene, writes int) bool { return s.recovers(kind, loss, harness.After(writes)) })
			})
		}
	}
}

func TestAnUninstallWithoutTheJournalLeavesNoPod(t *testing.T) {
	s := begin(t)
	c := hardChange(deployment)
	s.install(c.from.manifest())
	s.operator.Stop()
	s.request(c.to.manifest())
	s.runUntil(harness.UpTo("DELETE deployments/web", "PATCH pods/"))
	losses["deleted journal"](s)
	s.Delete(release, &v1alpha1.ChartRelease{})
	s.restart(harness.Setup{})
	s.uninstall()
}

func TestRecoveryLeavesAPodThatIsBeingDebugged(t *testing.T) {
	s := begin(t)
	s.install(app{kind: deployment, labels: "app=web"}.manifest())
	s.operator.Stop()
	debugged := s.podsOf("web")[0]
	s.Kubectl("label", "pod", debugged.Name, "app=debugged", "--overwrite")
	s.Kubectl("delete", "deployment", "web", "--cascade=foreground")
	s.Restore(s.BackUp("chartreleases"))
	s.restart(harness.Setup{})
	s.Ready(release)
	if now := harness.Get[corev1.Pod](s.Case, debugged.Name); now.DeletionTimestamp != nil || now.Labels["app"] != "debugged" {
		t.Errorf("the pod is now %+v", now.ObjectMeta)
	}
}
