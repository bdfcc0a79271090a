package pack

import (
	"slices"
	"strings"
	"testing"

	operatorsv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"
)

const rbacTemplates = `
{{ $_ := lookup "v1" "Node" "" "" }}{{ $_ := lookup "v1" "ConfigMap" .Release.Namespace "settings" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: {{ .Release.Name }}}
rules:
- {apiGroups: [a.io], resources: [locks], verbs: [update], resourceNames: [{{ .Release.Name }}-lock]}
- {apiGroups: [a.io], resources: [keys], verbs: [get], resourceNames: [fixed]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader, namespace: kube-system}
roleRef: {kind: Role, name: foreign}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: mice.a.io}
spec: {group: a.io, scope: Namespaced, names: {kind: Mouse, plural: mice}, versions: [{name: v1, served: true}]}
---
{apiVersion: a.io/v1, kind: Mouse, metadata: {name: m}}
---
{apiVersion: b.io/v1, kind: Gateway, metadata: {name: g, namespace: {{ .Release.Namespace }} }}
{{ if .Release.IsUpgrade }}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: j, annotations: {helm.sh/hook: pre-upgrade}}}
{{ end }}{{ if .Values.ingress }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: i}
{{ end }}
`

// expect takes permissions as "verb group/resource[/name]", and where each must be granted.
func (v vendor) expect(version string, permissions map[string]string) {
	v.Helper()
	var csv operatorsv1alpha1.ClusterServiceVersion
	succeeds(v.T, yaml.Unmarshal([]byte(v.read("dist/"+version+"/bundle/manifests/shop.clusterserviceversion.yaml")), &csv))
	strategy := csv.Spec.InstallStrategy.StrategySpec
	for permission, want := range permissions {
		verb, path, _ := strings.Cut(permission, " ")
		parts, got := strings.Split(path+"/", "/"), "nowhere"
		if allows(strategy.ClusterPermissions[0].Rules, verb, parts[0], parts[1], parts[2]) {
			got = "cluster"
		} else if allows(strategy.Permissions[0].Rules, verb, parts[0], parts[1], parts[2]) {
			got = "namespace"
		}
		if got != want {
			v.Errorf("%s: %s is granted in: %s, want %s", version, permission, got, want)
		}
	}
}

func allows(rules []rbacv1.PolicyRule, verb, group, resource, name string) bool {
	return slices.ContainsFunc(rules, func(rule rbacv1.PolicyRule) bool {
		return slices.Contains(rule.Verbs, verb) && slices.Contains(rule.APIGroups, group) && slices.Contains(rule.Resources, resource) &&
			(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, name))
	})
}

func TestPermissionsAreThoseThatTheChartNeeds(t *testing.T) {
	v := newVendor(t)
	v.chart("1.0.0", workload+"---"+rbacTemplates)
	v.contains(must(v.pack("1.0.0", "charts: [charts]", Options{})), "no example renders", "Ingress")
	v.expect("1.0.0", map[string]string{
		"patch apps/deployments": "namespace", "update apps/deployments": "nowhere", "patch /pods": "namespace", "delete apps/replicasets": "namespace",
		"create batch/jobs": "namespace", "create a.io/mice": "namespace", "create b.io/gateways": "namespace",
		"list /nodes": "cluster", "get /configmaps": "namespace", "create /configmaps": "nowhere",
		"update a.io/locks/any": "namespace", "get a.io/keys/fixed": "namespace", "list a.io/keys": "nowhere",
		"create rbac.authorization.k8s.io/rolebindings": "cluster", "create rbac.authorization.k8s.io/roles": "namespace",
		"bind rbac.authorization.k8s.io/roles/foreign": "cluster", "bind rbac.authorization.k8s.io/roles/other": "nowhere",
		"create apiextensions.k8s.io/customresourcedefinitions": "cluster", "delete apiextensions.k8s.io/customresourcedefinitions": "nowhere",
		"escalate rbac.authorization.k8s.io/roles": "nowhere", "create networking.k8s.io/ingresses": "nowhere",
	})
	must(v.pack("1.0.0", "charts: [charts], examples: [{name: plain}, {name: public, values: {ingress: true}}]", Options{}))
	v.expect("1.0.0", map[string]string{"create networking.k8s.io/ingresses": "namespace"})
}

func TestPermissionsOfEarlierReleasesFade(t *testing.T) {
	v := newVendor(t)
	v.chart("1.0.0", "{apiVersion: batch/v1, kind: CronJob, metadata: {name: c}}")
	v.chart("2.0.0", workload)
	must(v.pack("1.0.0", "charts: [charts/1.0.0]", Options{}))
	for i, create := range []string{"namespace", "nowhere", "nowhere"} {
		versions := []string{"1.0.0", "2.0.0", "3.0.0", "4.0.0"}[i:]
		must(v.pack(versions[1], "charts: [charts/2.0.0]", v.after(versions[0])))
		v.expect(versions[1], map[string]string{"create batch/cronjobs": create, "delete batch/cronjobs": "namespace"})
	}
}
