package cli

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/refit-operator/refit/test/internal/harness"
)

// openShiftKinds has the scopes and plurals of OpenShift's own definitions.
var openShiftKinds = [][4]string{
	{"route", "Route", "routes", "Namespaced"}, {"security", "SecurityContextConstraints", "securitycontextconstraints", "Cluster"},
	{"console", "ConsolePlugin", "consoleplugins", "Cluster"}, {"console", "ConsoleLink", "consolelinks", "Cluster"}, {"oauth", "OAuthClient", "oauthclients", "Cluster"},
}

// customHost acts as OpenShift's admission of Routes does.
const customHost = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: custom-host}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [route.openshift.io], apiVersions: [v1], resources: [routes], operations: [CREATE, UPDATE]}]}
  validations:
  - message: you do not have permission to set the host field of the route
    expression: >-
      (oldObject != null && oldObject.spec.host == object.spec.host) ||
      authorizer.group('route.openshift.io').resource('routes').subresource('custom-host').namespace(request.namespace).check(oldObject == null ? 'create' : 'update').allowed()
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: custom-host}, spec: {policyName: custom-host, validationActions: [Deny]}}
`

func TestRBACKnowsOpenShiftWithoutACluster(t *testing.T) {
	c := begin(t)
	c.Apply(customHost)
	var template string
	for _, kind := range openShiftKinds {
		c.Apply(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[3]s.%[1]s.openshift.io},
  spec: {group: %[1]s.openshift.io, scope: %[4]s, names: {kind: %[2]s, plural: %[3]s},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, kind[0], kind[1], kind[2], kind[3]))
		template += fmt.Sprintf("---\n{apiVersion: %s.openshift.io/v1, kind: %s, metadata: {name: app}, spec: {host: {{ .Values.host }} }}\n", kind[0], kind[1])
	}
	chart := harness.Chart("app", "1.0.0", template)
	const spec = "chart: {name: app}, serviceAccountName: app, values: {host: %s}"
	file := fmt.Sprintf("{apiVersion: refit.dev/v1alpha1, kind: ChartRelease, metadata: {name: app, namespace: %s}, spec: {"+spec+"}}", c.Namespace, "a.test")
	c.Apply(standalone(t, file, "rbac", "-f", "-", "--charts-dir", folderOf(t, chart)).exits(0).omits("assumed").out)
	c.Start(harness.Setup{Untrusted: true, Charts: []fs.FS{chart}})
	c.Deploy("app", fmt.Sprintf(spec, "a.test"))
	c.Deploy("app", fmt.Sprintf(spec, "b.test"))
	c.Contains(c.Kubectl("get", "routes", "app", "-o=jsonpath={.spec.host}"), "b.test")
	c.Eventually("the policy to reject others", func() error {
		c.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: other}, rules: [{apiGroups: [route.openshift.io], resources: [routes], verbs: ["*"]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: other}, roleRef: {kind: Role, name: other}, subjects: [{kind: User, name: other}]}`)
		_, err := c.Env.Kubectl(t.Context(), "", "patch", "routes", "app", "--namespace", c.Namespace, "--as=other", "--dry-run=server", "--type=merge", `-p={"spec":{"host":"c.test"}}`)
		if !strings.Contains(fmt.Sprint(err), "the host field") {
			return fmt.Errorf("they are answered with: %w", err)
		}
		return nil
	})
	c.Uninstall("app")
}
