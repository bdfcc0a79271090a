package tenancy

import (
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
)

func TestDeleteHookCannotHaveTheOperatorDeleteForIt(t *testing.T) {
	c := begin(t)
	grant(c, "configmaps")
	c.Apply(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: patcher}
rules: [{apiGroups: [""], resources: [secrets], verbs: [get, list, patch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: patcher}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: patcher}
subjects: [{kind: ServiceAccount, name: installer, namespace: $NS}]`)
	putSecret(c, "theirs", map[string]string{"a": "b"})
	tenant(c, harness.Chart("app", "1.0.0", configMap("app", "a")+`
---
{apiVersion: v1, kind: Secret, metadata: {name: theirs, annotations: {helm.sh/hook: pre-delete}}}`))
	c.Deploy("app", "chart: {name: app}, serviceAccountName: installer, adopt: Unowned")
	c.Uninstall("app")
	c.Must(c.Read("theirs", &corev1.Secret{}))
	c.Event("HooksSkipped", "delete secrets in "+c.Namespace)
}

func TestUninstallHeedsAnAdmissionPolicy(t *testing.T) {
	c := begin(t)
	c.Apply(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [DELETE]}]
  validations:
  - {expression: "'system:masters' in request.userInfo.groups", reason: Forbidden, message: only administrators delete this}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NS}
spec: {policyName: $NS, validationActions: [Deny]}`)
	tenant(c, harness.Chart("app", "1.0.0", configMap("app", "a")))
	c.Deploy("app", "chart: {name: app}")
	harness.Get[rbacv1.RoleBinding](c, "refit:edit")
	asTenant, err := harness.NewClient(c.UserConfig("refit:" + c.Namespace))
	c.Must(err)
	c.Eventually("the policy to hold", func() error {
		err := asTenant.Delete(t.Context(), harness.Get[corev1.ConfigMap](c, "app"), client.DryRunAll)
		if err == nil {
			return errors.New("the tenant may delete")
		}
		if !strings.Contains(err.Error(), "only administrators delete this") {
			return err
		}
		return nil
	})

	c.Delete("app", &v1alpha1.ChartRelease{})
	c.Stalled("app", v1alpha1.ReasonUninstallBlocked, "only administrators delete this", "deletionPolicy: Orphan")
	c.Must(hasValue(c, "app", "a")())
}
