package kinds

import (
	"errors"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/cli"
	"github.com/refit-operator/refit/test/internal/harness"
)

// A vendor's kind has only chart values in its spec, so advice to set one of these fields cannot be followed.
var chartReleaseField = regexp.MustCompile(`\bspec\.(recreate|adopt|serviceAccountName|suspend|deletionPolicy|drift|onFailure|timeout)\b`)

// advises requires that a text has the advice, and none that is for a ChartRelease.
func (p *project) advises(where, text, advice string) {
	p.T.Helper()
	if !strings.Contains(text, advice) || chartReleaseField.MatchString(text) {
		p.T.Errorf("%s should advise %q, and no field of a ChartRelease: %s", where, advice, text)
	}
}

// plan returns the output of `refit plan` for the project's resources, run as its operator, on one line.
func (p *project) plan() string {
	p.T.Helper()
	kubeconfig, err := p.KubeconfigFor(p.UserConfig(p.user))
	p.Must(err)
	var out strings.Builder
	args := []string{"refit", "plan", "--all", "--kubeconfig", kubeconfig, "-n", p.Namespace, "--watches-file", filepath.Join(p.dir, "watches.yaml")}
	cli.Run(p.T.Context(), args, cli.Streams{Out: &out, Err: &out})
	return strings.Join(strings.Fields(out.String()), " ")
}

// stallsWith waits for the release site to stall, and checks the advice in its conditions and events.
func (p *project) stallsWith(reason, advice string) {
	p.T.Helper()
	conditions := p.condition("site", v1alpha1.ConditionStalled, reason).Status.Conditions
	p.advises("the condition Stalled", meta.FindStatusCondition(conditions, v1alpha1.ConditionStalled).Message, advice)
	for _, condition := range conditions {
		p.advises("the condition "+condition.Type, condition.Message, "")
	}
	p.Event(reason)
	for _, event := range p.Events(reason) {
		p.advises("the event", event.Message, advice)
	}
}

const inOptions = " (in the annotation refit.dev/options)"

func TestAdviceToConsent(t *testing.T) {
	p := begin(t)
	p.scaffold(rendered("", "persistentvolumeclaims"))
	p.chart("1.0.0", `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {accessModes: [{{ .Values.mode }}], resources: {requests: {storage: 1Gi}}}}`)
	p.refit()
	p.put("name: site", "{mode: ReadWriteOnce}")
	p.ready("site")
	p.put("name: site", "{mode: ReadWriteMany}")
	p.stallsWith(v1alpha1.ReasonConsentRequired, "recreate.allow"+inOptions)
	p.advises("the plan", p.plan(), "recreate.allow"+inOptions)
}

func TestAdviceAboutTheRecreatePolicy(t *testing.T) {
	p := begin(t)
	p.scaffold()
	p.chart("1.0.0", settings(message)+"immutable: true")
	p.refit()
	const never = "name: site, annotations: {refit.dev/options: 'recreate: {policy: Never}'}"
	p.put(never, "{}")
	p.ready("site")
	p.put(never, "{message: new}")
	p.stallsWith(v1alpha1.ReasonRecreateForbidden, inOptions)
	p.advises("the plan", p.plan(), inOptions)

	p.put("name: site, annotations: {refit.dev/options: 'recreate: {policy: Safe}'}", "{message: new}")
	p.comesToSay("site", "new")
}

func TestRemovingAnIgnoreRuleFromTheOptionsRepairsTheField(t *testing.T) {
	p := begin(t)
	p.scaffold()
	p.chart("1.0.0", settings(message))
	p.refit()
	p.put(`name: site, annotations: {refit.dev/options: 'drift: {ignore: [{kind: ConfigMap, paths: [/data/message]}]}'}`, "{}")
	p.ready("site")
	p.tamper("site")
	p.idles()
	p.Must(p.says("site", "tampered")())
	p.put("name: site, annotations: {refit.dev/options: 'drift: {}'}", "{}")
	p.comesToSay("site", "hello")
}

func TestAdviceToAdopt(t *testing.T) {
	p := begin(t)
	p.scaffold()
	p.chart("1.0.0", settings(message))
	p.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: site}}")
	p.refit()
	p.put("name: site", "{}")
	p.stallsWith(v1alpha1.ReasonOwnershipConflict, "meta.helm.sh/release-name")
	p.advises("the plan", p.plan(), "meta.helm.sh/release-name")
}

func TestAdviceAboutPermissions(t *testing.T) {
	p := begin(t)
	p.scaffold()
	p.chart("1.0.0", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: site}}")
	p.refit()
	p.put("name: site", "{}")
	p.stallsWith(v1alpha1.ReasonPermissionDenied, "to the operator")
	p.advises("the plan", p.plan(), "serviceaccounts")
}

func TestAdviceAboutASuspension(t *testing.T) {
	p := begin(t)
	p.scaffold()
	p.chart("1.0.0", settings(message))
	p.refit()
	p.put("name: site", "{}")
	p.ready("site")
	p.put("name: site, annotations: {refit.dev/options: 'suspend: true'}", "{message: new}")
	conditions := p.condition("site", v1alpha1.ConditionReady, v1alpha1.ReasonSuspended).Status.Conditions
	p.advises("the condition Ready", meta.FindStatusCondition(conditions, v1alpha1.ConditionReady).Message, "refit.dev/options")
	p.advises("the plan", p.plan(), "refit.dev/options")
}

func TestAdviceToOrphan(t *testing.T) {
	p := begin(t)
	p.scaffold()
	p.chart("1.0.0", settings(message))
	p.refit()
	p.put("name: site", "{}")
	p.ready("site")
	p.Apply(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [configmaps]}]
  validations: [{expression: "false", message: nothing is deleted here}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NS}
spec: {policyName: $NS, validationActions: [Deny]}`)
	p.Eventually("the policy to hold", func() error {
		if p.Client.Delete(t.Context(), harness.Get[corev1.ConfigMap](p.Case, "site"), client.DryRunAll) == nil {
			return errors.New("a delete is still accepted")
		}
		return nil
	})
	p.Delete("site", p.blank())
	p.stallsWith(v1alpha1.ReasonUninstallBlocked, "deletionPolicy: Orphan"+inOptions)
}
