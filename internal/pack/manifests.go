package pack

import (
	"bytes"
	"encoding/json"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/refit-operator/refit/internal/pack/artifact"
)

const (
	aggregateTo = "rbac.authorization.k8s.io/aggregate-to-"
	healthPort  = 8081
	metricsPort = 8443
)

// manifests returns the objects that install the operator without OLM, in the order in which to apply them.
func (r *release) manifests() []any {
	namespace := r.metadata(r.namespace(), "")
	namespace.Labels["pod-security.kubernetes.io/enforce"] = "restricted"
	inNamespace, inCluster := r.metadata(r.Name, r.namespace()), r.metadata(r.Name, "")
	account := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: r.Name, Namespace: r.namespace()}}
	role := func(kind string) rbacv1.RoleRef {
		return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: r.Name}
	}
	return append([]any{
		&corev1.Namespace{TypeMeta: typeOf("v1", "Namespace"), ObjectMeta: namespace},
		r.crd,
		&corev1.ServiceAccount{TypeMeta: typeOf("v1", "ServiceAccount"), ObjectMeta: inNamespace},
		&rbacv1.ClusterRole{TypeMeta: rbacType("ClusterRole"), ObjectMeta: inCluster, Rules: r.permissions.everywhere()},
		&rbacv1.ClusterRoleBinding{TypeMeta: rbacType("ClusterRoleBinding"), ObjectMeta: inCluster, RoleRef: role("ClusterRole"), Subjects: account},
		&rbacv1.Role{TypeMeta: rbacType("Role"), ObjectMeta: inNamespace, Rules: r.permissions.home},
		&rbacv1.RoleBinding{TypeMeta: rbacType("RoleBinding"), ObjectMeta: inNamespace, RoleRef: role("Role"), Subjects: account},
		&appsv1.Deployment{TypeMeta: typeOf("apps/v1", "Deployment"), ObjectMeta: inNamespace, Spec: r.deployment()},
		r.metricsService(r.namespace()),
	}, r.userRoles()...)
}

func (r *release) namespace() string { return r.Name + "-system" }

func (r *release) labels() map[string]string {
	// The component keeps the selector off the chart's own pods, which may have the same name.
	return map[string]string{"app.kubernetes.io/name": r.Name, "app.kubernetes.io/component": "refit-operator"}
}

func (r *release) metadata(name, namespace string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Namespace: namespace, Labels: r.labels()}
}

func typeOf(apiVersion, kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: apiVersion, Kind: kind}
}

func rbacType(kind string) metav1.TypeMeta { return typeOf(rbacv1.SchemeGroupVersion.String(), kind) }

// userRoles leaves the permission to edit out of the built-in roles, because a release acts with the operator's permissions.
func (r *release) userRoles() []any {
	view := r.metadata(r.Name+"-view", "")
	view.Labels[aggregateTo+"view"] = "true"
	return []any{
		&rbacv1.ClusterRole{TypeMeta: rbacType("ClusterRole"), ObjectMeta: view, Rules: []rbacv1.PolicyRule{
			rule(r.API.Group, r.API.Plural, "get", "list", "watch"),
		}},
		&rbacv1.ClusterRole{TypeMeta: rbacType("ClusterRole"), ObjectMeta: r.metadata(r.Name+"-edit", ""), Rules: []rbacv1.PolicyRule{
			rule(r.API.Group, r.API.Plural, "get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"),
		}},
		r.metricsReader(),
	}
}

func (r *release) metricsReader() *rbacv1.ClusterRole {
	return &rbacv1.ClusterRole{
		TypeMeta: rbacType("ClusterRole"), ObjectMeta: r.metadata(r.Name+"-metrics-reader", ""),
		Rules: []rbacv1.PolicyRule{{NonResourceURLs: []string{"/metrics"}, Verbs: []string{"get"}}},
	}
}

func (r *release) metricsService(namespace string) *corev1.Service {
	return &corev1.Service{TypeMeta: typeOf("v1", "Service"), ObjectMeta: r.metadata(r.Name+"-metrics", namespace), Spec: corev1.ServiceSpec{
		Selector: r.labels(), Ports: []corev1.ServicePort{{Name: "metrics", Port: metricsPort, TargetPort: intstr.FromString("metrics")}},
	}}
}

func (r *release) deployment() appsv1.DeploymentSpec {
	architectures := corev1.NodeSelectorRequirement{Key: corev1.LabelArchStable, Operator: corev1.NodeSelectorOpIn, Values: r.Architectures}
	return appsv1.DeploymentSpec{
		Replicas: new(int32(1)), Selector: &metav1.LabelSelector{MatchLabels: r.labels()},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: r.labels()}, Spec: corev1.PodSpec{
			ServiceAccountName: r.Name,
			NodeSelector:       map[string]string{corev1.LabelOSStable: "linux"},
			Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{architectures}}},
			}}},
			SecurityContext: &corev1.PodSecurityContext{RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}},
			Containers:      []corev1.Container{r.container()},
		}},
	}
}

func (r *release) container() corev1.Container {
	fromField := func(name, path string) corev1.EnvVar {
		return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}}
	}
	probe := func(path string, delay int32) *corev1.Probe {
		get := &corev1.HTTPGetAction{Path: path, Port: intstr.FromString("health")}
		return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: get}, InitialDelaySeconds: delay, TimeoutSeconds: 5}
	}
	return corev1.Container{
		Name: "operator", Image: r.operatorImage, Command: []string{"/" + artifact.BinaryPath, "run"},
		Args: []string{
			"--leader-elect", "--leader-election-id=" + r.Name,
			fmt.Sprint("--health-probe-bind-address=:", healthPort),
			fmt.Sprint("--metrics-bind-address=:", metricsPort), "--metrics-secure", "--metrics-require-rbac",
		},
		Env: []corev1.EnvVar{
			fromField("OPERATOR_NAMESPACE", "metadata.namespace"),
			// OLM sets this annotation. Without it, all namespaces are watched.
			fromField("WATCH_NAMESPACE", "metadata.annotations['olm.targetNamespaces']"),
			// The lease outlasts a restart of the API server.
			{Name: "REFIT_LEADER_ELECT_LEASE_DURATION", Value: "137s"}, {Name: "REFIT_LEADER_ELECT_RENEW_DEADLINE", Value: "107s"},
			fromField("OPERATOR_POD_UID", "metadata.uid"),
		},
		Ports:         []corev1.ContainerPort{{Name: "health", ContainerPort: healthPort}, {Name: "metrics", ContainerPort: metricsPort}},
		LivenessProbe: probe("/healthz", 15), ReadinessProbe: probe("/readyz", 0),
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("128Mi"),
		}},
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
			Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
}

// samples returns a resource for each example that the newest chart takes.
func (r *release) samples() (samples []*unstructured.Unstructured) {
	for _, example := range r.Examples {
		if example.suits(newest(r.charts).Version()) {
			sample := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{}}}
			if example.Values != nil {
				sample.Object["spec"] = map[string]any(example.Values)
			}
			sample.SetGroupVersionKind(r.API.gvk())
			sample.SetName(example.Name)
			samples = append(samples, sample)
		}
	}
	return samples
}

// encode writes objects as one YAML stream, without the empty status of their Go types.
func encode(objects ...any) ([]byte, error) {
	documents := make([][]byte, len(objects))
	for i, obj := range objects {
		data, err := json.Marshal(obj)
		if err != nil {
			return nil, err
		}
		var fields map[string]json.RawMessage
		if err := json.Unmarshal(data, &fields); err != nil {
			return nil, err
		}
		delete(fields, "status")
		if documents[i], err = yaml.Marshal(fields); err != nil {
			return nil, err
		}
	}
	return bytes.Join(documents, []byte("---\n")), nil
}
