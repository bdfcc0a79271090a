package e2e

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/internal/operator"
	"github.com/refit-operator/refit/test/internal/harness"
)

// sccAdmission acts as OpenShift's does: it judges a pod again when its labels change, by what its ServiceAccount may use.
const sccAdmission = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE]}]
  validations:
  - message: unable to validate against any security context constraint
    expression: >-
      (oldObject != null && oldObject.metadata.labels == object.metadata.labels) ||
      authorizer.serviceAccount(request.namespace, object.spec.serviceAccountName).group('security.openshift.io').resource('securitycontextconstraints')
      .namespace(request.namespace).name(object.spec.containers[0].name).check('use').allowed()
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: $NS}, spec: {policyName: $NS, validationActions: [Deny]}}
`

// constrained has pods that need the SCC of the values, and whose selector changes with it.
const constrained = `
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: {{ tpl .Values.role . }} },
  rules: [{apiGroups: [security.openshift.io], resources: [securitycontextconstraints], resourceNames: [{{ .Values.scc }}], verbs: [use]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: app},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ tpl .Values.role . }} }, subjects: [{kind: ServiceAccount, name: default}]}
---
{apiVersion: v1, kind: Service, metadata: {name: app}, spec: {selector: {app: {{ .Values.scc }} }, ports: [{port: 80}]}}
---
apiVersion: apps/v1
kind: {{ .Values.kind }}
metadata: {name: app}
spec:
  replicas: 2
  {{ with .Values.strategy }}updateStrategy: {type: {{ . }} }{{ end }}
  selector: {matchLabels: {app: {{ .Values.scc }} }}
  template:
    metadata: {labels: {app: {{ .Values.scc }} }}
    spec: {containers: [{name: {{ .Values.scc }}, image: app}]}
`

func TestAnUpgradeThatDropsAnSCCStillRelabelsItsPods(t *testing.T) {
	for name, values := range map[string]string{
		"pods that stay": "kind: StatefulSet, role: app, strategy: OnDelete", "a rule": "kind: Deployment, role: app", "a binding": "kind: StatefulSet, role: '{{ .Values.scc }}'",
	} {
		t.Run(name, func(t *testing.T) {
			c := begin(t)
			c.Apply(sccAdmission)
			c.Eventually("the policy to be enforced", func() error {
				_, err := c.Env.Kubectl(t.Context(), "", "run", "probe", "--namespace", c.Namespace, "--image=app", "--dry-run=server")
				if !strings.Contains(fmt.Sprint(err), "security context constraint") {
					return fmt.Errorf("a pod is answered with: %w", err)
				}
				return nil
			})
			c.Run(harness.Chart("app", "1.0.0", constrained))
			c.Deploy("app", "chart: {name: app}, values: {scc: anyuid, "+values+"}")
			kept := c.KeepsEndpoints("app", 2, 1)
			c.Deploy("app", "chart: {name: app}, values: {scc: nonroot, "+values+"}")
			kept()
			if answer, _ := env.Kubectl(t.Context(), "", "auth", "can-i", "use", "securitycontextconstraints.security.openshift.io/anyuid",
				"--namespace", c.Namespace, "--as=system:serviceaccount:"+c.Namespace+":default"); !strings.HasSuffix(answer, "no\n") {
				t.Errorf("may the pods still use anyuid? %s", answer)
			}
		})
	}
}

func TestAnInjectedCABundleStays(t *testing.T) {
	c := begin(t)
	c.Run(harness.Chart("app", "1.0.0", `
{apiVersion: v1, kind: ConfigMap, metadata: {name: empty, labels: {at: "{{ .Values.at }}"}}, data: {service-ca.crt: ""}}
---
{apiVersion: v1, kind: ConfigMap, data: {service-ca.crt: placeholder, other: text},
  metadata: {name: asked, labels: {at: "{{ .Values.at }}"}, annotations: {service.beta.openshift.io/inject-cabundle: "true"}}}`))
	c.Deploy("app", "chart: {name: app}, values: {at: first}")
	bundle := map[string]string{"service-ca.crt": "a certificate"}
	for _, name := range []string{"empty", "asked"} {
		injected := harness.Get[corev1.ConfigMap](c, name)
		injected.Data, injected.Labels["at"] = bundle, "edited"
		c.Must(c.Client.Update(t.Context(), injected, client.FieldOwner("service-ca-operator")))
	}
	keptAt := func(label string) {
		for _, name := range []string{"empty", "asked"} {
			var live corev1.ConfigMap
			c.Eventually("the label to be "+label, func() error {
				if err := c.Read(name, &live); err != nil || live.Labels["at"] != label {
					return fmt.Errorf("it has %v: %w", live.Labels, err)
				}
				return nil
			})
			if !maps.Equal(live.Data, bundle) {
				t.Errorf("at %s, %s has %v", label, name, live.Data)
			}
		}
	}
	keptAt("first")
	c.Deploy("app", "chart: {name: app}, values: {at: second}")
	keptAt("second")
}

func TestARestartedContainerTakesItsLongLeaseBack(t *testing.T) {
	c := begin(t)
	c.Apply(fmt.Sprintf("{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: refit}, spec: {holderIdentity: %s_uid, leaseDurationSeconds: 3600, renewTime: %q}}",
		os.Getenv("HOSTNAME"), time.Now().UTC().Format(metav1.RFC3339Micro)))
	c.Start(harness.Setup{Charts: charts(settings("1.0.0")), Tune: func(o *operator.Options) {
		o.LeaderElect, o.LeaderElectionNamespace, o.PodUID, o.LeaseDuration, o.RenewDeadline = true, c.Namespace, "uid", 137*time.Second, 107*time.Second
	}})
	c.Deploy("app", "chart: {name: settings}")
	if seconds := *harness.Get[coordinationv1.Lease](c, "refit").Spec.LeaseDurationSeconds; seconds != 137 {
		t.Errorf("the lease lasts %d s", seconds)
	}
}
