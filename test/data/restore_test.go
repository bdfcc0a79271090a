package data

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

const everything = "secrets,configmaps,deployments,chartreleases"

func hookJob(event, behaviour string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: hook-job, annotations: {helm.sh/hook: %s} },
  spec: {backoffLimit: 0, template: {metadata: {annotations: {%s: %q} }, spec: {restartPolicy: Never, containers: [{name: job, image: job}]} } } }`,
		event, cluster.BehaviourAnnotation, behaviour)
}

// versioned returns a chart whose ConfigMap tells its version and the value message.
func versioned(version string, more ...string) fs.FS {
	return harness.Chart("app", version, join(append(more, generated,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}"}, data: {runs: "{{ .Chart.Version }}{{ .Values.message }}"} }`)...))
}

func (s *scene) awaitRunning(want string) {
	s.T.Helper()
	s.awaitField("configmaps/"+release, "/data/runs", want)
}

func (s *scene) awaitRollback() {
	s.T.Helper()
	s.Stalled(release, v1alpha1.ReasonRolledBack)
	s.Await(release, "to finish its rollback", func(r *v1alpha1.ChartRelease) error {
		if head := r.Status.History[0]; head.Operation != v1alpha1.OperationRollback || head.Phase != v1alpha1.PhaseDeployed {
			return fmt.Errorf("it is at %+v", head)
		}
		return nil
	})
}

// restore returns the time at which an operator starts on the restored objects.
func (s *scene) restore(resources string) (since time.Time) {
	s.T.Helper()
	s.offline(func() {
		s.Restore(s.BackUp(resources))
		since = time.Now()
	})
	return since
}

// staysOn requires that the release repairs its ConfigMap to what it ran before.
func (s *scene) staysOn(running string) {
	s.T.Helper()
	s.awaitRunning(running)
	s.Delete(release, &corev1.ConfigMap{})
	s.awaitRunning(running)
}

func TestARestoredReleaseStaysRolledBack(t *testing.T) {
	t.Parallel()
	const rollsBack = "chart: {name: app}, onFailure: Rollback, "
	for name, c := range map[string]struct{ good, bad string }{
		"a bad version": {"version: 1.0.0", "version: 1.1.0"},
		"bad values":    {"version: 1.0.0", "version: 1.0.0, values: {message: bad}"},
		"a values file": {"version: 1.0.0", "version: 1.0.0, valuesFrom: [{kind: Secret, name: values}]"},
	} {
		t.Run(name, func(t *testing.T) {
			failing := hookJob("post-upgrade", cluster.Fail)
			s := begin(t, versioned("1.0.0", "{{ if .Values.message }}\n"+failing+"\n{{ end }}"), versioned("1.1.0", failing), versioned("1.2.0"))
			s.Apply("{apiVersion: v1, kind: Secret, metadata: {name: values}, stringData: {values.yaml: 'message: bad'}}")
			s.Deploy(release, rollsBack+c.good)
			s.Release(release, rollsBack+c.bad)
			s.awaitRollback()
			password := s.password("generated")

			since := s.restore(everything)
			s.awaitRollback()
			s.Event("Restored", "app 1.0.0")
			s.staysOn("1.0.0")
			s.equal("the hooks that ran", s.hooksRun(since), []string(nil))
			s.Deploy(release, rollsBack+"version: 1.2.0")
			s.equal("the password", s.password("generated"), password)
		})
	}
}

func TestARestoredReleaseRemembersItsFailedHook(t *testing.T) {
	s := begin(t, versioned("1.0.0"), versioned("1.1.0", hookJob("pre-upgrade", cluster.Fail)))
	s.Deploy(release, "chart: {name: app}, version: 1.0.0")
	s.Release(release, "chart: {name: app}, version: 1.1.0")
	s.Stalled(release, v1alpha1.ReasonHookFailed)
	for range 2 {
		since := s.restore(everything)
		s.equal("the version", s.Stalled(release, v1alpha1.ReasonHookFailed).Status.ObservedState.Version, "1.0.0")
		s.staysOn("1.0.0")
		s.equal("the hooks that ran", s.hooksRun(since), []string(nil))
	}
}

func TestARestoredUpgradeRunsTheHooksThatItHadNot(t *testing.T) {
	s := begin(t, versioned("1.0.0"), versioned("1.1.0", hookMap("first", "pre-upgrade"), hookJob("pre-upgrade", cluster.Hold), hookMap("last", "post-upgrade")))
	s.Deploy(release, "chart: {name: app}, version: 1.0.0")
	s.Release(release, "chart: {name: app}, version: 1.1.0")
	s.Condition(release, v1alpha1.ConditionReady, v1alpha1.ReasonProgressing, "hook-job")

	since := s.restore(everything)
	s.Condition(release, v1alpha1.ConditionReady, v1alpha1.ReasonProgressing, "hook-job")
	s.awaitRunning("1.0.0")
	s.Eventually("the hook's pod", func() error {
		if len(s.Pods()) == 0 {
			return errors.New("there is none")
		}
		return nil
	})
	s.Kubectl("annotate", "pods", "--all", cluster.BehaviourAnnotation+"-")
	s.Ready(release)
	s.awaitRunning("1.1.0")
	s.equal("the hooks that ran", s.hooksRun(since), []string{"last"})
}

func TestAReleaseThatIsRestoredInMidUpgradeAndDeletedLeavesNothing(t *testing.T) {
	s := begin(t)
	s.deploy(other)
	s.Release(release, specOf(hookJob("pre-upgrade", cluster.Hold), generated))
	s.Eventually("the hook", func() error { return s.Read("hook-job", &batchv1.Job{}) })
	s.offline(func() {
		s.Restore(s.BackUp(everything))
		s.Kubectl("delete", "chartrelease", release, "--wait=false")
	})
	s.Gone(release)
	s.Must(s.Absent("other", &corev1.ConfigMap{}))
}

func TestAnEditSinceTheBackupIsAnUpgrade(t *testing.T) {
	s := begin(t, versioned("1.0.0", hookMap("migrate", "pre-upgrade")))
	s.Deploy(release, "chart: {name: app}")
	since := time.Now()
	s.offline(func() {
		s.Release(release, "chart: {name: app}, values: {message: -edited}")
		s.Restore(s.BackUp(everything))
	})
	s.Ready(release)
	s.awaitRunning("1.0.0-edited")
	s.equal("the hooks that ran", s.hooksRun(since), []string{"migrate"})
}

func TestARestoredReleaseWhoseChartIsGoneUpgrades(t *testing.T) {
	s := begin(t, versioned("1.0.0", other))
	s.Deploy(release, "chart: {name: app}, management: Automatic")
	password := s.password("generated")
	s.setup.Charts = []fs.FS{versioned("1.1.0")}
	s.restore(everything)
	s.equal("the version", s.Ready(release).Status.ObservedState.Version, "1.1.0")
	s.equal("the password", s.password("generated"), password)
	s.Must(s.Absent("other", &corev1.ConfigMap{}))
}

func TestWhatWasNotRestoredIsNoDrift(t *testing.T) {
	s := begin(t, versioned("1.0.0"))
	s.Deploy(release, "chart: {name: app}, drift: {policy: Report}")
	s.offline(func() {
		s.Delete(release, &corev1.ConfigMap{})
		s.Restore(s.BackUp(everything))
		s.equal("the plan", len(s.Plan(release, "chart: {name: app}, drift: {policy: Report}", s.setup.Charts...).Changes), 1)
	})
	s.Ready(release)
	s.awaitRunning("1.0.0")
}

// The releases that wait come back first, when no failure is in sight.
func TestARestoredRolloutStaysHalted(t *testing.T) {
	const size = 8
	chart := func(version, hook string) fs.FS {
		return harness.Chart("app", version, join(strings.ReplaceAll(hook, "hook-job", `"{{ .Release.Name }}"`),
			`{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}"}, data: {runs: "{{ .Chart.Version }}"} }`))
	}
	s := begin(t, chart("1.0.0", ""))
	for i := range size {
		s.Deploy(fmt.Sprint("app-", i), "chart: {name: app}, management: Automatic")
	}
	s.offline(func() { s.setup.Charts = append(s.setup.Charts, chart("1.1.0", hookJob("post-upgrade", cluster.Fail))) })
	halted := s.awaitHalted(size-2, "2 failed")

	var failed []unstructured.Unstructured
	s.offline(func() {
		backup := s.BackUp(everything)
		s.Restore(backup)
		for _, obj := range backup {
			if obj.GetKind() == v1alpha1.ChartReleaseKind && !slices.Contains(halted, obj.GetName()) {
				s.Edit("test", obj.GetName(), &v1alpha1.ChartRelease{}, "metadata: {finalizers: null}")
				s.Uninstall(obj.GetName())
				failed = append(failed, obj)
			}
		}
	})
	s.equal("the releases that wait", s.awaitHalted(size-2, "halted"), halted)
	s.Restore(failed)
	s.equal("the releases that wait for the failed ones", s.awaitHalted(size-2, "2 failed"), halted)
	for _, name := range halted {
		s.awaitField("configmaps/"+name, "/data/runs", "1.0.0")
	}
}

// awaitHalted waits until some releases say that their rollout has halted, in a message with part, and names them.
func (s *scene) awaitHalted(count int, part string) (names []string) {
	s.T.Helper()
	s.Eventually("the rollout to halt", func() error {
		var releases v1alpha1.ChartReleaseList
		s.List(&releases)
		names = nil
		for _, r := range releases.Items {
			if found := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionUpToDate); found != nil &&
				found.Reason == v1alpha1.ReasonRolloutHalted && strings.Contains(found.Message, part) {
				names = append(names, r.Name)
			}
		}
		if len(names) != count {
			return fmt.Errorf("only %v say so", names)
		}
		return nil
	})
	return names
}

func TestARestoreMakesWhatHooksHadLeftAndRunsNoJob(t *testing.T) {
	s := begin(t)
	const job = `{apiVersion: batch/v1, kind: Job, metadata: {name: hook-seed},
  spec: {ttlSecondsAfterFinished: 2, template: {spec: {restartPolicy: Never, containers: [{name: job, image: job}]} } } }`
	s.deploy(other, job, hookJob("pre-install", "succeed"), reused("hooked", "helm.sh/hook: pre-install"))
	password := s.password("hooked")
	s.Eventually("the Job's TTL", func() error { return s.Absent("hook-seed", &batchv1.Job{}) })
	s.Kubectl("delete", "secret/hooked", "job/hook-job")

	since := s.restore(everything)
	s.Ready(release)
	s.equal("the password", s.password("hooked"), password)
	s.equal("the Jobs that ran", s.hooksRun(since), []string(nil))
}

func TestARestoredReleaseIsRepairedOnceItsChartIsBack(t *testing.T) {
	charts := []fs.FS{versioned("1.0.0"), versioned("1.1.0", hookJob("post-upgrade", cluster.Fail))}
	s := begin(t, charts...)
	s.Deploy(release, "chart: {name: app}, onFailure: Rollback, version: 1.0.0")
	s.Release(release, "chart: {name: app}, onFailure: Rollback, version: 1.1.0")
	s.awaitRollback()
	s.setup.Charts = nil
	s.restore(everything)
	s.Stalled(release, v1alpha1.ReasonRevisionLost, "Make that chart available")
	s.offline(func() { s.setup.Charts = charts })
	s.awaitRollback()
	s.staysOn("1.0.0")
}
