package node

import (
	"fmt"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/cli"
	"github.com/refit-operator/refit/test/internal/harness"
)

const planted, plantedInValues = "pl4nted-in-a-secret", "pl4nted-in-values"

// verbatim returns the spec of a release of one object, which has the pod spec given.
func verbatim(c *harness.Case, object, pod string) string {
	c.Apply("{apiVersion: v1, kind: Secret, metadata: {name: own}, stringData: {password: " + planted + ", values.yaml: 'token: " + plantedInValues + "'}}")
	pod = strings.NewReplacer("IMAGE", appImage, "FAILS", `args: [fail, "no login as $(PASSWORD) with {{ .Values.token }}"],
  env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: own, key: password}}}]`).Replace(pod)
	return specOf(c, "verbatim", map[string]string{"manifest": fmt.Sprintf(object, pod)}) + ", valuesFrom: [{kind: Secret, name: own}]"
}

// tellsNoSecret looks wherever the operator writes.
func tellsNoSecret(c *harness.Case) {
	c.T.Helper()
	written := c.Kubectl("get", "chartreleases,events", "--output=json") + c.Kubectl("get", "secrets", "--output=jsonpath={..annotations}") +
		c.Kubectl("--namespace", operatorNamespace, "logs", "deployment/refit")
	// The spec and the kubelet's events have neither value.
	if strings.Contains(written, planted) || strings.Contains(written, plantedInValues) {
		c.T.Errorf("a Secret's value is in:\n%s", written)
	}
}

func TestTheKubeletsReasonIsInTheCondition(t *testing.T) {
	t.Parallel()
	const object = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: app}, spec: {selector: {matchLabels: {app: app}},
  template: {metadata: {labels: {app: app}}, spec: {terminationGracePeriodSeconds: 1, %s}}}}`
	for name, tt := range map[string]struct {
		pod  string
		want []string
	}{
		"image":     {"containers: [{name: main, image: 'IMAGE-missing'}]", []string{"cannot pull the image", "-missing"}},
		"crash":     {"containers: [{name: main, image: 'IMAGE', FAILS}]", []string{"main ended with exit code 3", "no login as *** with ***"}},
		"init":      {"initContainers: [{name: setup, image: 'IMAGE', FAILS}], containers: [{name: main, image: 'IMAGE'}]", []string{"setup ended with exit code 3"}},
		"Secret":    {"containers: [{name: main, image: 'IMAGE', envFrom: [{secretRef: {name: absent}}]}]", []string{`secret "absent" not found`}},
		"ConfigMap": {"containers: [{name: main, image: 'IMAGE', volumeMounts: [{name: v, mountPath: /v}]}], volumes: [{name: v, configMap: {name: absent}}]", []string{`configmap "absent" not found`}},
		"probe":     {"containers: [{name: main, image: 'IMAGE', readinessProbe: {tcpSocket: {port: 81}}}]", []string{"Readiness probe failed", "connection refused"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := begin(t)
			// A container that crashes has a probe, or it would be ready for a moment.
			c.Release("app", verbatim(c, object, strings.Replace(tt.pod, "main, image: 'IMAGE', FAILS", "main, readinessProbe: {initialDelaySeconds: 60, tcpSocket: {port: 81}}, image: 'IMAGE', FAILS", 1)))
			c.Condition("app", v1alpha1.ConditionReady, v1alpha1.ReasonProgressing, tt.want...)
			tellsNoSecret(c)
		})
	}
}

func TestAFailedHookIsExplainedAfterItsJobIsDeleted(t *testing.T) {
	t.Parallel()
	c := begin(t)
	c.Release("app", verbatim(c, `{apiVersion: batch/v1, kind: Job, spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, %s}}},
  metadata: {name: migrate, annotations: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-failed}}}`, "containers: [{name: main, image: 'IMAGE', FAILS}]"))
	c.Stalled("app", v1alpha1.ReasonHookFailed, "exit code 3", "no login as *** with ***")
	c.Eventually("the Job to be deleted", func() error { return c.Absent("migrate", &batchv1.Job{}) })
	var out strings.Builder
	cli.Run(t.Context(), []string{"refit", "status", "app", "--kubeconfig", c.Kubeconfig, "--namespace", c.Namespace}, cli.Streams{Out: &out, Err: &out})
	c.Contains(out.String(), "failed hook's log:\n  starting\n  no login as *** with *** at")
	tellsNoSecret(c)
}
