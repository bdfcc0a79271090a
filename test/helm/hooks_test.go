package helm

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/operator"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

// job returns a Job whose pod behaves as the value with the Job's name says.
func job(name, annotations, spec string) string {
	return fmt.Sprintf(`apiVersion: batch/v1
kind: Job
metadata:
  name: %[1]s
  annotations: { %[2]s }
spec:
  backoffLimit: 0
  %[3]s
  template:
    metadata:
      annotations: { %[4]s: "{{ .Values.%[1]s }}" }
    spec: {restartPolicy: Never, containers: [{name: main, image: task}]}`, name, annotations, spec, cluster.BehaviourAnnotation)
}

// hookMap returns a hook that is done as soon as it exists, and is then deleted.
func hookMap(name, events string, weight int) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, annotations: {
  helm.sh/hook: "%s", helm.sh/hook-weight: "%d", helm.sh/hook-delete-policy: hook-succeeded}}}`, name, events, weight)
}

var settings = configMap("settings", `a: "{{ .Values.a }}"`)

// letFinish ends the held pod of a Job.
func letFinish(c *harness.Case, job string) {
	c.T.Helper()
	var pods corev1.PodList
	c.Eventually("the pod of "+job, func() error {
		if c.List(&pods, client.MatchingLabels{batchv1.JobNameLabel: job}); len(pods.Items) == 0 {
			return errors.New("there is none")
		}
		return nil
	})
	c.Edit("test", pods.Items[0].Name, &corev1.Pod{}, "metadata: {annotations: {"+cluster.BehaviourAnnotation+": null}}")
}

func awaitNoJob(c *harness.Case, name string) {
	c.T.Helper()
	c.Eventually("the Job "+name+" to go", func() error { return c.Absent(name, &batchv1.Job{}) })
}

func TestHooksRunInOrderOncePerChange(t *testing.T) {
	c := begin(t)
	o := install(c, "a: 1", settings,
		hookMap("pre-c", "pre-install", -5), hookMap("pre-b", "pre-install,pre-upgrade", 10), hookMap("pre-a", "pre-install", 10),
		hookMap("installed", "post-install", 0), hookMap("upgraded", "post-upgrade", 0), hookMap("test", "test", 0),
		hookMap("deleting", "pre-delete", 0), hookMap("deleted", "post-delete", 0))
	want := []string{"pre-c", "pre-a", "pre-b", "settings", "installed"}
	equal(c, "the install", created(c, "configmaps"), want)

	o.restart()
	c.Delete("settings", &corev1.ConfigMap{})
	awaitData(c, "settings", "a", "1")
	c.Deploy("app", app("1.0.0", "a: 1, unused: 1"))
	o.upgradeWritesNothing()
	want = append(want, "settings")
	equal(c, "a restart, drift, an idle edit and an operator upgrade", created(c, "configmaps"), want)

	c.Deploy("app", app("1.0.0", "a: 2"))
	c.Uninstall("app")
	equal(c, "an upgrade and the uninstall", created(c, "configmaps"), append(want, "pre-b", "upgraded", "deleting", "deleted"))
	var writes []string
	for _, write := range c.ChildWrites(time.Time{}) {
		if write.Resource == "configmaps" {
			writes = append(writes, write.Verb+" "+write.Name)
		}
	}
	equal(c, "the last writes", writes[len(writes)-10:], []string{
		"patch pre-b", "delete pre-b", "patch settings", "patch upgraded", "delete upgraded",
		"patch deleting", "delete deleting", "delete settings", "patch deleted", "delete deleted",
	})
}

func TestHookHoldsNoWorkerAndSurvivesARestart(t *testing.T) {
	c := begin(t)
	setup := harness.Setup{Tune: func(options *operator.Options) { options.Workers = 1 }}
	setup.Charts = append(setup.Charts, harness.Chart("other", "1.0.0", configMap("other", "")),
		harness.Chart("app", "1.0.0", join(settings, job("migrate", "helm.sh/hook: 'pre-install,pre-upgrade'", ""))))
	first := c.Start(setup)
	c.Release("app", app("1.0.0", "a: 1, migrate: hold"))
	c.Condition("app", v1alpha1.ConditionReady, v1alpha1.ReasonProgressing, "pre-install hook Job", "migrate")
	c.Deploy("other", "chart: {name: other}")
	c.Must(c.Absent("settings", &corev1.ConfigMap{}))

	first.Stop()
	c.Start(setup)
	letFinish(c, "migrate")
	c.Ready("app")
	equal(c, "the runs of the install", created(c, "jobs"), []string{"migrate"})

	c.Deploy("app", app("1.0.0", "a: 2"))
	equal(c, "the runs after an upgrade", created(c, "jobs"), []string{"migrate", "migrate"})
	c.Must(c.Read("migrate", &batchv1.Job{}))
}

func TestFailedHook(t *testing.T) {
	c := begin(t)
	o := install(c, "a: 1", settings, hookMap("account", "pre-upgrade", -1), job("migrate", "helm.sh/hook: pre-upgrade", ""))
	c.Release("app", app("1.0.0", "a: 2, migrate: fail"))
	c.Stalled("app", v1alpha1.ReasonHookFailed, "pre-upgrade hook Job "+c.Namespace+"/migrate", v1alpha1.AnnotationRetry)
	c.Must(c.Read("migrate", &batchv1.Job{}))
	c.Eventually("the hook that succeeded to go", func() error { return c.Absent("account", &corev1.ConfigMap{}) })

	o.restart()
	c.Delete("settings", &corev1.ConfigMap{})
	awaitData(c, "settings", "a", "1")
	equal(c, "the runs after a restart", len(created(c, "jobs")), 1)

	annotate(c, v1alpha1.AnnotationRetry, "1")
	c.Eventually("a second run", func() error { return differs(len(created(c, "jobs")), 2) })
	c.Deploy("app", app("1.0.0", "a: 2"))
	equal(c, "the upgrade", data(c, "settings")["a"], "2")
}

func TestRollbackHooks(t *testing.T) {
	c := begin(t)
	install(c, "a: 1", settings, hookMap("before", "pre-rollback", 0), hookMap("after", "post-rollback", 0),
		job("check", "helm.sh/hook: post-upgrade, helm.sh/hook-delete-policy: hook-failed", ""))
	c.Release("app", app("1.0.0", "a: 2, check: fail", "onFailure: Rollback"))
	c.Stalled("app", v1alpha1.ReasonRolledBack, "post-upgrade hook Job", "check")
	equal(c, "the value", data(c, "settings")["a"], "1")
	equal(c, "the rollback's hooks", created(c, "configmaps"), []string{"settings", "before", "after"})
	equal(c, "the runs", created(c, "jobs"), []string{"check"})
	c.Must(c.Absent("check", &batchv1.Job{}))
}

func TestFailedDeleteHook(t *testing.T) {
	c := begin(t)
	install(c, "backup: fail", settings, job("backup", "helm.sh/hook: pre-delete", ""))
	c.Delete("app", &v1alpha1.ChartRelease{})
	c.Stalled("app", v1alpha1.ReasonUninstallBlocked, "backup", v1alpha1.AnnotationSkipDeleteHooks)
	c.Must(c.Read("settings", &corev1.ConfigMap{}))
	annotate(c, v1alpha1.AnnotationSkipDeleteHooks, "true")
	c.Gone("app")
	c.Must(c.Absent("settings", &corev1.ConfigMap{}))
}

func TestJobRemovedByItsTTLIsNotRunAgain(t *testing.T) {
	c := begin(t)
	const ttl = "ttlSecondsAfterFinished: 0"
	o := install(c, "a: 1", settings, job("hook", "helm.sh/hook: pre-install", ttl), job("plain", "", ttl))
	awaitNoJob(c, "hook")
	awaitNoJob(c, "plain")
	o.upgradeWritesNothing()
	c.Deploy("app", app("1.0.0", "a: 2"))
	equal(c, "the runs", created(c, "jobs"), []string{"hook", "plain"})

	c.Deploy("app", app("1.0.0", "a: 2, plain: changed"))
	equal(c, "the runs after the Job changed", created(c, "jobs"), []string{"hook", "plain", "plain"})
}

func TestFailedJobRemovedByItsTTLStaysFailed(t *testing.T) {
	c := begin(t)
	o := serve(c, job("plain", "", "ttlSecondsAfterFinished: 3600"))
	c.Release("app", app("1.0.0", "plain: fail"))
	c.Condition("app", v1alpha1.ConditionReady, v1alpha1.ReasonProgressing, "plain (failed: ")
	c.Kubectl("delete", "job", "plain", "--cascade=foreground") // As the TTL controller does.
	o.restart()
	c.Condition("app", v1alpha1.ConditionReady, v1alpha1.ReasonProgressing, "plain", "failed and was removed")
	equal(c, "the runs", len(created(c, "jobs")), 1)
	annotate(c, v1alpha1.AnnotationRetry, "1")
	c.Eventually("a second run", func() error { return differs(len(created(c, "jobs")), 2) })
}

func TestPostHookWaitsForReadiness(t *testing.T) {
	c := begin(t)
	serve(c, job("seed", "", ""), hookMap("after", "post-install", 0))
	c.Release("app", app("1.0.0", "seed: hold"))
	c.Condition("app", v1alpha1.ConditionReady, v1alpha1.ReasonProgressing, "seed")
	equal(c, "the hooks before the objects are ready", created(c, "configmaps"), nil)

	// What an install waits for may itself be waiting for the hook.
	c.Release("app", app("1.0.0", "seed: hold", "timeout: 2s"))
	c.Eventually("the hook", func() error { return differs(created(c, "configmaps"), []string{"after"}) })
	letFinish(c, "seed")
	c.Ready("app")
}

func TestHooksOfOtherKinds(t *testing.T) {
	c := begin(t)
	const hook = "annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}"
	install(c, "a: 1", settings,
		"apiVersion: v1\nkind: Pod\nmetadata:\n  name: run-{{ .Release.Revision }}\n  "+hook+"\nspec: {restartPolicy: Never, colour: red, containers: [{name: main, image: task}]}",
		"{apiVersion: v1, kind: Secret, metadata: {name: frozen, "+hook+"}, immutable: true, stringData: {a: '{{ .Values.a }}'}}",
		"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: disk, "+hook+"}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}")
	equal(c, "the pod's phase", harness.Get[corev1.Pod](c, "run-1").Status.Phase, corev1.PodSucceeded)
	c.Contains(warnings(c), "Pod", "run-1", "app/templates/all.yaml", "spec.colour")

	c.Deploy("app", app("1.0.0", "a: 2"))
	equal(c, "the immutable hook", secretData(c, "frozen")["a"], "2")
	equal(c, "the claims made", created(c, "persistentvolumeclaims"), []string{"disk"})
	c.Must(c.Absent("run-1", &corev1.Pod{}))

	c.Uninstall("app")
	c.Must(c.Absent("frozen", &corev1.Secret{}))
	c.Must(c.Read("disk", &corev1.PersistentVolumeClaim{}))
}

func TestHooksThatDefineAndUseAKind(t *testing.T) {
	c := begin(t)
	hook := func(weight string) string {
		return "annotations: {helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/hook-weight: '" + weight + "'}"
	}
	k := kindOf(c)
	install(c, "a: 1", settings, when("not .Values.without", k.crd(hook("1"), "size", "v1")), k.widget("v1", hook("2"), "size: 1"))
	equal(c, "the hook's object", k.spec("v1"), `{"size":1}`)

	// Once OLM has the CRD, the hook leaves it alone.
	c.Kubectl("label", "crd", k.name(), "olm.managed=true", v1alpha1.LabelOrigin+"-")
	since := time.Now()
	c.Deploy("app", app("1.0.0", "a: 2"))
	c.Must(harness.None(slices.DeleteFunc(c.ChildWrites(since), func(write cluster.AuditEvent) bool { return write.Name != k.name() })))

	k.remove()
	c.Release("app", app("1.0.0", "a: 3, without: true"))
	c.Stalled("app", v1alpha1.ReasonKindNotServed, "hook Widget", k.group+"/v1")
	equal(c, "the running release", data(c, "settings")["a"], "2")
}
