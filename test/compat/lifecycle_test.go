package compat

import (
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

const (
	onePod      = "replicas: 1"
	failingHook = "hookBehaviour: " + cluster.Fail
	runningHook = "hookBehaviour: " + cluster.Hold
	rollingBack = ", onFailure: Rollback"
)

var lifecycleScenarios = []scenario{
	{"deployed", deployed},
	{"generated values", generatedValues},
	{"drifted", drifted},
	{"suspended", suspended},
	{"rolled back", rolledBack},
	{"rolls back to a stored revision", rollsBackToAStoredRevision},
	{"failed hook", failedHook},
	{"running hook", runningHookIsNotRepeated},
	{"uninstalling", uninstalling},
	{"restored", restored},
	{"restored after a failed hook", restoredAfterAFailedHook},
	{"halted rollout", haltedRollout},
	{"vendor's kind", vendorsKind},
	{"JSON output", jsonOutput},
}

// deployed has the built-in chart, which each operator brings along.
func deployed(s *scene) {
	s.Deploy(web, "chart: {name: hello}, version: 1.0.0")
	keptEndpoints, pods := s.KeepsEndpoints(web, 2, 2), s.Pods()
	s.takeOver()
	s.historyIs(s.ReconciledBy(web, nextVersion).Status.History, "Install Deployed")
	s.same("the pods", pods, s.Pods())
	s.same("the writes", []string(nil), s.writes())

	upgraded := s.Deploy(web, "chart: {name: hello}, version: 1.0.1") // It changes the selector.
	s.historyIs(upgraded.Status.History, "Upgrade Deployed", "Install Superseded")
	keptEndpoints()
	s.Uninstall(web)
	s.awaitEmpty()
}

func generatedValues(s *scene) {
	const certificate = "certificate: true"
	s.Deploy(web, shop(onePod, certificate, "message: first"))
	before := s.snapshot(s.Deploy(web, shop(onePod, certificate)).Status.History)
	s.takeOver()
	s.same("after the takeover", before, s.snapshot(s.ReconciledBy(web, nextVersion).Status.History))
	s.same("the writes", []string(nil), s.writes())

	before.History = nil
	s.Delete(web, &corev1.Secret{})
	s.Eventually("the Secret to be repaired", func() error { return s.Read(web, &corev1.Secret{}) })
	s.same("after a repair", before, s.snapshot(nil))
	s.Deploy(web, "chart: {name: shop}, version: 1.1.0, values: {"+onePod+", "+certificate+"}")
	s.awaitMessage("newer")
	s.same("after an upgrade of the chart", before, s.snapshot(nil))
}

// drifted is edited while no operator runs. Only the fingerprint that the release stored can show that.
func drifted(s *scene) {
	before := s.snapshot(s.Deploy(web, shop(onePod)).Status.History)
	s.stopAt(harness.After(0))()
	s.Edit("somebody", web, &corev1.ConfigMap{}, "data: {message: edited}")
	s.takeOver()
	s.awaitMessage("hello")
	s.same("after the takeover", before, s.snapshot(s.ReconciledBy(web, nextVersion).Status.History))
	s.same("the writes", []string{"patch configmaps/web"}, s.writes())
}

func suspended(s *scene) {
	s.Deploy(web, shop(onePod))
	s.Release(web, shop(onePod, "message: later")+", suspend: true")
	before := s.snapshot(s.Condition(web, v1alpha1.ConditionReady, v1alpha1.ReasonSuspended).Status.History)
	s.takeOver()
	s.Reconcile(web)
	s.same("after the takeover", before, s.snapshot(s.Condition(web, v1alpha1.ConditionReady, v1alpha1.ReasonSuspended).Status.History))
	s.same("the writes", []string(nil), s.writes())

	s.Deploy(web, shop(onePod, "message: later"))
	s.awaitMessage("later")
	before.History = nil
	s.same("after resuming", before, s.snapshot(nil))
}

// awaitRollback waits until a rollback has ended.
func (s *scene) awaitRollback() []v1alpha1.Revision {
	s.T.Helper()
	s.Stalled(web, v1alpha1.ReasonRolledBack)
	return s.Await(web, "to finish the rollback", func(release *v1alpha1.ChartRelease) error {
		if head := release.Status.History[0]; head.Operation != v1alpha1.OperationRollback || head.Phase != v1alpha1.PhaseDeployed {
			return fmt.Errorf("its history is %+v", release.Status.History)
		}
		return nil
	}).Status.History
}

// staysStalled requires that the checkout's operator does not try again what failed, and still repairs what runs.
// Reconcile would be an edit, which asks for another try. Instead, the second repair shows that a whole reconcile has ended.
func (s *scene) staysStalled(reason string, before snapshot) {
	s.T.Helper()
	for range 2 {
		s.Delete(web, &corev1.ConfigMap{})
		s.awaitMessage("hello")
	}
	s.same("after the takeover", before, s.snapshot(s.Stalled(web, reason).Status.History))
	s.same("the writes", []string{"patch configmaps/web"}, slices.Compact(s.writes()))
}

func rolledBack(s *scene) {
	s.Deploy(web, shop(onePod, "hook: post-upgrade")+rollingBack)
	s.Release(web, shop(onePod, "message: broken", "hook: post-upgrade", failingHook)+rollingBack)
	before := s.snapshot(s.awaitRollback())
	s.takeOver()
	s.staysStalled(v1alpha1.ReasonRolledBack, before)

	fixed := s.Deploy(web, shop(onePod, "message: fixed")+rollingBack)
	s.historyIs(fixed.Status.History, "Upgrade Deployed", "Rollback Superseded", "Upgrade Abandoned", "Install Superseded")
	s.awaitMessage("fixed")
	s.same("the generated values", before.Secrets, s.generated(web))
}

func rollsBackToAStoredRevision(s *scene) {
	s.Deploy(web, shop(onePod, "message: stored")+rollingBack)
	pods, generated := s.uids("Pod"), s.generated(web)
	s.takeOver()
	s.Release(web, shop(onePod, "message: broken", "hook: post-upgrade", failingHook)+rollingBack)
	s.historyIs(s.awaitRollback(), "Rollback Deployed", "Upgrade Abandoned", "Install Superseded")
	s.awaitMessage("stored")
	s.stillHas(pods)
	s.same("the generated values", generated, s.generated(web))
}

func failedHook(s *scene) {
	s.Deploy(web, shop(onePod, "hook: pre-upgrade"))
	pods := s.uids("Pod")
	s.Release(web, shop(onePod, "message: next", "hook: pre-upgrade", failingHook))
	before := s.snapshot(s.Stalled(web, v1alpha1.ReasonHookFailed).Status.History)
	s.takeOver()
	s.staysStalled(v1alpha1.ReasonHookFailed, before)

	s.Edit("test", web, &v1alpha1.ChartRelease{}, "metadata: {annotations: {"+v1alpha1.AnnotationRetry+": again}}")
	s.Eventually("the hook to run again", func() error {
		var job batchv1.Job
		err := s.Read("web-hook", &job)
		if err == nil && job.UID == before.UIDs["Job/web-hook"] {
			return fmt.Errorf("its Job is still %s", job.UID)
		}
		return err
	})
	s.Deploy(web, shop(onePod, "message: next", "hook: pre-upgrade"))
	s.awaitMessage("next")
	s.stillHas(pods)
	s.same("the generated values", before.Secrets, s.generated(web))
}

func runningHookIsNotRepeated(s *scene) {
	s.Deploy(web, shop(onePod))
	s.Release(web, shop(onePod, "message: next", "hook: pre-upgrade", runningHook))
	letFinish := s.heldHook()
	before := s.snapshot(nil)
	s.takeOver()
	s.historyIs(s.Reconcile(web).Status.History, "Upgrade PreHooks", "Install Deployed")
	s.same("the writes while the hook runs", []string(nil), s.writes())

	letFinish()
	s.historyIs(s.ReconciledBy(web, nextVersion).Status.History, "Upgrade Deployed", "Install Superseded")
	s.awaitMessage("next")
	s.same("after the upgrade", before, s.snapshot(nil))
}

func uninstalling(s *scene) {
	s.Deploy(web, shop(onePod, "hook: pre-delete", runningHook))
	s.Delete(web, &v1alpha1.ChartRelease{})
	letFinish := s.heldHook()
	before := s.snapshot(nil)
	s.takeOver()
	s.Reconcile(web)
	s.same("while the hook runs", before, s.snapshot(nil))
	letFinish()
	s.Gone(web)
	s.awaitEmpty()
}

// restore takes the release's status, which the released operator does not see.
func (s *scene) restore() {
	s.T.Helper()
	s.stopAt(harness.After(0))()
	s.Restore(s.BackUp("secrets,chartreleases"))
}

func restored(s *scene) {
	s.Deploy(web, shop(onePod, "hook: pre-upgrade"))
	s.Deploy(web, shop(onePod, "hook: pre-upgrade", "message: next"))
	before := s.snapshot(nil)
	s.restore()
	s.takeOver()
	s.historyIs(s.ReconciledBy(web, nextVersion).Status.History, "Upgrade Deployed")
	s.same("after the restore", before, s.snapshot(nil))
	s.awaitMessage("next")
}

// restoredAfterAFailedHook has records that do not say what failed. The objects show that the upgrade is still to be made.
func restoredAfterAFailedHook(s *scene) {
	s.Deploy(web, shop(onePod))
	generated := s.generated(web)
	s.Release(web, shop(onePod, "message: next", "hook: pre-upgrade", failingHook))
	s.Stalled(web, v1alpha1.ReasonHookFailed)
	s.restore()
	s.takeOver()
	s.Stalled(web, v1alpha1.ReasonHookFailed)
	s.awaitMessage("hello")
	s.Deploy(web, shop(onePod, "message: next", "hook: pre-upgrade", "hookBehaviour: succeed"))
	s.same("the generated values", generated, s.generated(web))
}
