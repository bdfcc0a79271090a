package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

func verbatim(manifest string) string {
	return fmt.Sprintf("chart: {name: verbatim}, values: {manifest: %q}", manifest)
}

var verbatimChart = harness.Chart("verbatim", "1.0.0", "{{ .Values.manifest }}")

// workloadOf returns the workload app. behaviour is its pods', and spec and pod are further entries of those maps.
func workloadOf(kind, behaviour, spec, pod string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: app}, spec: {selector: {matchLabels: {app: app}}, %s template: {
  metadata: {labels: {app: app}, annotations: {%s: "%s"}}, spec: {%s containers: [{name: main, image: app}]}}}}`, kind, spec, cluster.BehaviourAnnotation, behaviour, pod)
}

func TestTheControlPlanesReasonIsInTheCondition(t *testing.T) {
	t.Parallel()
	const (
		hook = `{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, annotations: {helm.sh/hook: pre-install}},
  spec: {%s template: {spec: {restartPolicy: Never, containers: [{name: main, image: app}]}}}}`
		noPods     = "{apiVersion: v1, kind: ResourceQuota, metadata: {name: none}, spec: {hard: {pods: 0}}}"
		restricted = "{apiVersion: v1, kind: Namespace, metadata: {name: $NS, labels: {pod-security.kubernetes.io/enforce: restricted}}}"
		unbound    = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {volumeName: absent, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}"
	)
	var slow string
	for i := range 4 {
		slow += strings.Replace(workloadOf("Deployment", cluster.NeverReady, "", ""), "name: app", fmt.Sprint("name: slow-", i), 1) + "\n---\n"
	}
	for name, tt := range map[string]struct {
		before, manifest string
		want             []string
	}{
		"scheduling":       {"", workloadOf("Deployment", "", "", "nodeSelector: {disk: tape},"), []string{"cannot be scheduled", "didn't match Pod's node affinity/selector"}},
		"unbound PVC":      {unbound, workloadOf("Deployment", "", "", "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}],"), []string{"PVC data is not bound"}},
		"crash":            {"", workloadOf("DaemonSet", cluster.Fail, "", ""), []string{"main ended with exit code 1"}},
		"the last of many": {"", slow + workloadOf("StatefulSet", "", "", "nodeSelector: {disk: tape},"), []string{"Pod app-0 cannot be scheduled"}},
		"quota":            {noPods, workloadOf("Deployment", "", "", ""), []string{"quota: none"}},
		"Pod Security":     {restricted, workloadOf("StatefulSet", "", "", ""), []string{"cannot create pods", "violates PodSecurity"}},
		"hook's quota":     {noPods, fmt.Sprintf(hook, ""), []string{"pre-install hook", "quota: none"}},
		"hook's policy":    {restricted, fmt.Sprintf(hook, ""), []string{"pre-install hook", "violates PodSecurity"}},
		"suspended hook":   {"", fmt.Sprintf(hook, "suspend: true,"), []string{"migrate is suspended"}},
	} {
		t.Run(name, func(t *testing.T) {
			c := begin(t)
			c.Apply(tt.before)
			c.Start(harness.Setup{Untrusted: true, Charts: charts(verbatimChart)})
			c.Release("app", verbatim(tt.manifest))
			c.Condition("app", v1alpha1.ConditionReady, v1alpha1.ReasonProgressing, tt.want...)
			c.Contains(c.Kubectl("get", "chartreleases"), append(tt.want, v1alpha1.ReasonProgressing)...)
		})
	}
}

// The real node has no memory limits, so this reports for the kubelet.
func TestADegradedReleaseSaysWhyAndThenRests(t *testing.T) {
	c := begin(t)
	c.Run(verbatimChart)
	c.Deploy("app", verbatim(workloadOf("StatefulSet", "", "", "")))
	c.Edit("test", "app-0", &corev1.Pod{}, "metadata: {annotations: {"+cluster.BehaviourAnnotation+": "+cluster.NeverReady+"}}")
	report := func(reason string) error {
		return c.Client.Status().Patch(t.Context(), harness.Get[corev1.Pod](c, "app-0"), client.RawPatch(types.MergePatchType, fmt.Appendf(nil,
			`{"status": {"conditions": [{"type": "Ready", "status": "False"}], "containerStatuses": [{"name": "main", "ready": false, "restartCount": 2,
  "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": {"terminated": {"exitCode": 137, "reason": %q, "message": "at %s"}}}]}}`, reason, time.Now())))
	}
	c.Must(report("OOMKilled"))
	c.Condition("app", v1alpha1.ConditionReady, v1alpha1.ReasonDegraded, "Pod app-0 runs out of memory")
	c.Event(v1alpha1.ReasonDegraded, "StatefulSet")

	c.Must(report("Error"))
	told := c.Condition("app", v1alpha1.ConditionReady, v1alpha1.ReasonDegraded, "exit code 137: at 20")
	c.Must(report("Error"))
	changed := time.Now()
	c.Eventually("the operator to look again", func() error {
		if !slices.ContainsFunc(c.Requests(changed), func(request cluster.AuditEvent) bool { return request.Resource == "pods" }) {
			return errors.New("it has not")
		}
		return nil
	})
	c.Throughout(time.Second, "another text for the same cause is not written", func() error {
		if now := harness.Get[v1alpha1.ChartRelease](c, "app"); now.ResourceVersion != told.ResourceVersion {
			return fmt.Errorf("the conditions are %v", now.Status.Conditions)
		}
		return nil
	})
}

func TestTheCauseOutlivesARollback(t *testing.T) {
	c := begin(t)
	c.Run(verbatimChart)
	c.Deploy("app", verbatim(workloadOf("Deployment", "", "", "")))
	c.Release("app", verbatim(workloadOf("Deployment", "", "", "nodeSelector: {disk: tape},"))+", timeout: 4s, onFailure: Rollback")
	c.Event("UpgradeStarted", "revision 2", "reconfiguring verbatim 1.0.0")
	c.Contains(c.Stalled("app", v1alpha1.ReasonRolledBack, "cannot be scheduled").Status.History[1].Failure.Message, "cannot be scheduled")
}

func TestAPauseAndReportedDriftAreTold(t *testing.T) {
	c := begin(t)
	c.Run(verbatimChart)
	c.Deploy("app", verbatim(workloadOf("Deployment", "", "", ""))+", drift: {policy: Report}")
	c.Kubectl("rollout", "pause", "deployment/app")
	c.Condition("app", v1alpha1.ConditionReady, v1alpha1.ReasonDeployed, "app is paused")
	c.Kubectl("set", "image", "deployment/app", "main=other")
	c.Event(v1alpha1.ReasonDriftDetected, "image")
}
