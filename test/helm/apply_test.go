package helm

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/test/internal/harness"
)

func web(c *harness.Case) *appsv1.Deployment {
	c.T.Helper()
	return harness.Get[appsv1.Deployment](c, "web")
}

func container(c *harness.Case) corev1.Container {
	c.T.Helper()
	return web(c).Spec.Template.Spec.Containers[0]
}

// scale writes the Deployment's count as an HPA or `kubectl scale` does.
func scale(c *harness.Case, manager string, replicas int) {
	c.T.Helper()
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, replicas))
	c.Must(c.Client.SubResource("scale").Patch(c.T.Context(), web(c), patch, client.WithSubResourceBody(&autoscalingv1.Scale{}), client.FieldOwner(manager)))
}

func TestRepeatedListItems(t *testing.T) {
	c := begin(t)
	o := install(c, "", deployment("", `env: [{name: MODE, value: first}, {name: OTHER, value: x}, {name: MODE, value: last}],
        ports: [{name: http, containerPort: 80}, {name: udp, containerPort: 80, protocol: UDP}, {name: metrics, containerPort: 80, protocol: TCP}],
        readinessProbe: {httpGet: {port: http}}`)+`
      imagePullSecrets: [{name: login}, {name: login}]
      hostAliases: [{ip: 127.0.0.2, hostnames: [a]}, {ip: 127.0.0.2, hostnames: [b]}]`,
		"{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{name: old, port: 80}, {name: new, port: 80, targetPort: http}]}}")
	pod := web(c).Spec.Template.Spec
	equal(c, "the env", pod.Containers[0].Env, []corev1.EnvVar{{Name: "OTHER", Value: "x"}, {Name: "MODE", Value: "last"}})
	equal(c, "the ports", len(pod.Containers[0].Ports), 2)
	equal(c, "the aliases", pod.HostAliases, []corev1.HostAlias{{IP: "127.0.0.2", Hostnames: []string{"a", "b"}}})
	c.Contains(warnings(c), "app/templates/all.yaml", "env repeats name MODE", "containerPort 80/TCP", "port 80/TCP")

	// What named the port that lost must still reach it.
	equal(c, "the probe's port", pod.Containers[0].ReadinessProbe.HTTPGet.Port.IntValue(), 80)
	c.KeepsEndpoints("web", 1, 1)()
	o.upgradeWritesNothing()
}

func TestNulls(t *testing.T) {
	c := begin(t)
	k := kindOf(c)
	o := install(c, "size: 1, cpu: 1", k.crd("creationTimestamp: null", "size", "v1")+"\nstatus: {acceptedNames: {kind: '', plural: ''}, conditions: null}",
		k.widget("v1", "labels: null", "size: {{ .Values.size }}"),
		configMap("settings", "empty: null"),
		deployment("strategy:", "env: null, args: [a, null], ports: [null], resources: {limits: {cpu: {{ .Values.cpu }} } }")+"\n      volumes:\n      imagePullSecrets: [{name: null}]")
	equal(c, "a null entry", data(c, "settings"), map[string]string{"empty": ""})
	equal(c, "a null argument", container(c).Args, []string{"a", ""})

	c.Deploy("app", app("1.0.0", ""))
	equal(c, "a field that became null", k.spec("v1"), "{}")
	equal(c, "a limit that became null", len(container(c).Resources.Limits), 0)
	o.upgradeWritesNothing()
}

func TestMapsAndListsThatTheChartEmpties(t *testing.T) {
	c := begin(t)
	k := kindOf(c)
	const items = `items: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name], items: {type: object, required: [name], properties: {
		name: {type: string}, limits: {type: object, additionalProperties: {type: integer}}, tags: {type: array, x-kubernetes-list-type: set, items: {type: string}}}}}`
	o := install(c, "limits: {cpu: 1}, tags: [a]", strings.Replace(k.crd("", "size", "v1"), "size: {type: integer}", strings.ReplaceAll(items, "\t", " "), 1),
		k.widget("v1", "", "items: [{name: one, limits: {{ .Values.limits | default dict | toJson }}, tags: {{ .Values.tags | default list | toJson }} }]"))
	c.Deploy("app", app("1.0.0", ""))
	equal(c, "the custom resource", k.spec("v1"), `{"items":[{"limits":{},"name":"one","tags":[]}]}`)
	o.upgradeWritesNothing()
}

func TestUnknownFields(t *testing.T) {
	c := begin(t)
	k := kindOf(c)
	o := install(c, "a: 1", k.crd("", "size", "v1"), k.widget("v1", "label: x", "size: {{ .Values.a }}, shape: round"),
		deployment("serviceName: web", `ports: [{containerPort: 80, colour: red}], env: [{name: A, value: "{{ .Values.a }}"}], securityContext: {fsGroup: 1, enabled: true}`)+
			"\n      tolerations: [{operator: Exists, why: x}]")
	paths := []string{"app/templates/all.yaml", "spec.serviceName", ".colour", "securityContext.fsGroup", "securityContext.enabled", ".why", "spec.shape", "metadata.label"}
	c.Contains(warnings(c), paths...)
	c.Deploy("app", app("1.0.0", "a: 2", "drift: {policy: Report}"))
	c.Contains(warnings(c), paths...)
	equal(c, "the custom resource", k.spec("v1"), `{"size":2}`)

	// A field that the server never took has not been removed by anybody.
	c.Edit("intruder", "web", &appsv1.Deployment{}, "spec: {template: {spec: {tolerations: [{key: a}]}}}")
	equal(c, "the drift", drift(c, "tolerations"), "Deployment "+c.Namespace+"/web: spec.template.spec.tolerations changed by intruder")
	c.Deploy("app", app("1.0.0", "a: 2"))
	o.upgradeWritesNothing()
}

func TestKeyRemovedFromStringData(t *testing.T) {
	c := begin(t)
	install(c, "old: true", "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\ndata: {user: b2xk}\nstringData:\n  user: me\n"+when(".Values.old", "  token: x"))
	equal(c, "the Secret", secretData(c, "login"), map[string]string{"user": "me", "token": "x"})
	c.Deploy("app", app("1.0.0", ""))
	equal(c, "the Secret without the key", secretData(c, "login"), map[string]string{"user": "me"})

	c.Edit("intruder", "login", &corev1.Secret{}, "stringData: {user: you}")
	c.Eventually("the repair", func() error { return differs(secretData(c, "login")["user"], "me") })
}

// Each of these switches leaves behind a default that the new choice forbids.
func TestSwitchesThatStrandADefault(t *testing.T) {
	c := begin(t)
	either := func(before, after string) string {
		return "{{ if .Values.after }}" + after + "{{ else }}" + before + "{{ end }}"
	}
	workload := deployment(either("", "strategy: {type: Recreate}"), "readinessProbe: { "+either("httpGet: {port: 80}", "tcpSocket: {port: 80}")+" }") +
		"\n      volumes: [{name: v, " + either("configMap: {name: x}", "emptyDir: {}") + " }]"
	as := func(kind string) string {
		return strings.NewReplacer("Deployment", kind, "web", strings.ToLower(kind)).Replace(deployment(either("", "updateStrategy: {type: OnDelete}"), ""))
	}
	service := func(name, before, after string) string {
		return "apiVersion: v1\nkind: Service\nmetadata: {name: " + name + "}\nspec: {ports: [{port: 80}], " + either(before, after) + " }"
	}
	o := install(c, "", workload, as("StatefulSet"), as("DaemonSet"),
		service("node", "type: NodePort, sessionAffinity: ClientIP", "type: ClusterIP"),
		service("name", "type: ClusterIP", "type: ExternalName, externalName: localhost"))
	before := web(c).UID
	c.Deploy("app", app("1.0.0", "after: true"))
	equal(c, "the strategy", web(c).Spec.Strategy, appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType})
	equal(c, "the Deployment's UID", web(c).UID, before)
	equal(c, "the set's strategy", harness.Get[appsv1.StatefulSet](c, "statefulset").Spec.UpdateStrategy.Type, appsv1.OnDeleteStatefulSetStrategyType)
	equal(c, "the node port", harness.Get[corev1.Service](c, "node").Spec.Ports[0].NodePort, 0)
	equal(c, "the Services made", len(created(c, "services")), 2)
	o.upgradeWritesNothing()

	c.Deploy("app", app("1.0.0", ""))
	equal(c, "the strategy switched back", web(c).Spec.Strategy.Type, appsv1.RollingUpdateDeploymentStrategyType)
}

const (
	hpa = `apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 9}`
	// hpaManager is the field manager of Kubernetes' HPA controller.
	hpaManager = "kube-controller-manager"
)

var counted = deployment("{{ with .Values.replicas }}replicas: {{ . }}{{ end }}\n  revisionHistoryLimit: {{ .Values.a | default 1 }}", "")

func TestReplicasHandedToTheChartsAutoscalerAndBack(t *testing.T) {
	c := begin(t)
	o := install(c, "replicas: 2", counted, when("not .Values.replicas", hpa))
	pods := c.Pods()
	c.Deploy("app", app("1.0.0", ""))
	equal(c, "the pods after the chart dropped the count", c.Pods(), pods)

	scale(c, hpaManager, 3)
	c.Deploy("app", app("1.0.0", "a: 2"))
	equal(c, "the count after an upgrade", *web(c).Spec.Replicas, 3)
	o.upgradeWritesNothing()

	c.Deploy("app", app("1.0.0", "replicas: 2"))
	equal(c, "the count once the HPA is off", *web(c).Spec.Replicas, 2)
}

func TestReplicasTakenByAnotherAutoscaler(t *testing.T) {
	c := begin(t)
	o := install(c, "replicas: 1", counted)
	scale(c, "kubectl", 2)
	c.Eventually("a person's count to be put back", func() error { return differs(*web(c).Spec.Replicas, 1) })

	c.Apply(hpa)
	scale(c, hpaManager, 3)
	c.Deploy("app", app("1.0.0", "replicas: 2, a: 2"))
	equal(c, "the count after an upgrade", *web(c).Spec.Replicas, 3)
	o.upgradeWritesNothing()

	c.Delete("web", &autoscalingv1.HorizontalPodAutoscaler{})
	c.Deploy("app", app("1.0.0", "replicas: 1, a: 2"))
	equal(c, "a new count once the HPA is gone", *web(c).Spec.Replicas, 1)
}

func TestFieldsThatControllersFillIn(t *testing.T) {
	c := begin(t)
	o := install(c, "a: 1, policy: Ignore", `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: {{ .Release.Namespace }} }
webhooks:
- name: check.refit.test
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: {{ .Values.a }}
  failurePolicy: {{ .Values.policy }}
  namespaceSelector: {matchLabels: {checked: "yes"}}
  clientConfig: {caBundle: Cg==, service: {namespace: {{ .Release.Namespace }}, name: none}}`,
		`{apiVersion: v1, kind: Secret, metadata: {name: certificate}, data: {tls.crt: ""}, stringData: {a: "{{ .Values.a }}"}}`)
	webhook := func() *registrationv1.ValidatingWebhookConfiguration {
		return harness.Get[registrationv1.ValidatingWebhookConfiguration](c, c.Namespace)
	}
	filled := webhook()
	filled.Webhooks[0].ClientConfig.CABundle, filled.Webhooks[0].FailurePolicy = []byte("authority"), new(registrationv1.Fail)
	filled.Webhooks[0].NamespaceSelector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: "system", Operator: metav1.LabelSelectorOpDoesNotExist}}
	c.Must(c.Client.Update(t.Context(), filled, client.FieldOwner("injector")))
	c.Edit("injector", "certificate", &corev1.Secret{}, "stringData: {tls.crt: issued}")
	o.upgradeWritesNothing()

	c.Deploy("app", app("1.0.0", "a: 2, policy: Ignore"))
	filled.Webhooks[0].TimeoutSeconds = new(int32(2))
	equal(c, "the webhook after an upgrade", webhook().Webhooks, filled.Webhooks)
	equal(c, "the Secret after an upgrade", secretData(c, "certificate"), map[string]string{"a": "2", "tls.crt": "issued"})

	c.Deploy("app", app("1.0.0", "a: 2, policy: Fail"))
	weakened := webhook()
	weakened.Webhooks[0].FailurePolicy = new(registrationv1.Ignore)
	c.Must(c.Client.Update(t.Context(), weakened, client.FieldOwner("kubectl-edit")))
	c.Eventually("a person's edit to be put back", func() error { return differs(*webhook().Webhooks[0].FailurePolicy, registrationv1.Fail) })
	c.Uninstall("app")
}

func TestAggregatedClusterRole(t *testing.T) {
	c := begin(t)
	o := install(c, "a: 1", `apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ .Release.Namespace }}, labels: {a: "{{ .Values.a }}"}}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {into: {{ .Release.Namespace }} } }]}
rules: []`)
	c.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS-part, labels: {into: $NS}}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}`)
	role := func() *rbacv1.ClusterRole { return harness.Get[rbacv1.ClusterRole](c, c.Namespace) }
	c.Eventually("the aggregation", func() error { return differs(len(role().Rules), 1) })
	o.upgradeWritesNothing()
	c.Deploy("app", app("1.0.0", "a: 2"))
	equal(c, "the rules after an upgrade", len(role().Rules), 1)
}

func TestInjectedPullSecrets(t *testing.T) {
	c := begin(t)
	o := install(c, "login: first", "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: web}\n"+when(".Values.login", "imagePullSecrets: [{name: {{ .Values.login }} }]"))
	names := func() (names []string) {
		for _, secret := range harness.Get[corev1.ServiceAccount](c, "web").ImagePullSecrets {
			names = append(names, secret.Name)
		}
		return names
	}
	c.Edit("injector", "web", &corev1.ServiceAccount{}, "imagePullSecrets: [{name: first}, {name: injected}]")
	o.upgradeWritesNothing()
	c.Deploy("app", app("1.0.0", "login: second"))
	equal(c, "the secrets after the chart changed its own", names(), []string{"injected", "second"})
	c.Deploy("app", app("1.0.0", ""))
	equal(c, "the secrets after the chart dropped its own", names(), []string{"injected"})
}

func TestQuantitiesSpelledOtherwise(t *testing.T) {
	c := begin(t)
	const claim = "{accessModes: [ReadWriteOnce], resources: {requests: {storage: {{ .Values.size }} } } }"
	o := install(c, "size: 2048Mi", deployment("", "resources: {limits: {memory: {{ .Values.size }}, cpu: 0.5} }"),
		"apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: disk}\nspec: "+claim,
		strings.NewReplacer("Deployment", "StatefulSet", "web", "set").Replace(deployment("volumeClaimTemplates: [{metadata: {name: data}, spec: "+claim+" }]", "")))
	pods := c.Pods()
	o.upgradeWritesNothing()
	c.Deploy("app", app("1.0.0", "size: 2Gi"))
	c.Deploy("app", app("1.0.0", "size: 2048Mi", "drift: {policy: Report}"))
	equal(c, "the pods", c.Pods(), pods)
	equal(c, "the sets made", created(c, "statefulsets"), []string{"set"})

	c.Kubectl("set", "resources", "deployment/web", "--limits=memory=3Gi")
	drift(c, "limits.memory")
	c.Kubectl("set", "resources", "deployment/web", "--limits=memory=2Gi")
	awaitNoDrift(c)
}

func TestMutatingWebhook(t *testing.T) {
	c := begin(t)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) != nil {
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch), Patch: []byte(`[
			{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "mirror/web:1"},
			{"op": "add", "path": "/spec/template/spec/containers/0/resources", "value": {}},
			{"op": "add", "path": "/spec/template/spec/initContainers", "value": [{"name": "proxy", "image": "proxy"}]}]`)}
		_ = json.NewEncoder(w).Encode(review)
	}))
	t.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	c.Apply(fmt.Sprintf(`apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: $NS}
webhooks:
- name: mirror.refit.test
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: 30
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
  rules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [CREATE, UPDATE]}]
  clientConfig: {url: %q, caBundle: %s}`, server.URL, base64.StdEncoding.EncodeToString(authority)))
	c.Eventually("the webhook to be called", func() error {
		out, err := c.Env.Kubectl(t.Context(), deployment("", ""), "create", "-n", c.Namespace, "--dry-run=server", "--validate=false", "-f", "-", "-o", "jsonpath={..containers[0].image}")
		if err != nil {
			return err
		}
		return differs(out, "mirror/web:1")
	})

	o := install(c, "a: 1", deployment("revisionHistoryLimit: {{ .Values.a }}", "resources: {limits: {cpu: 1}}"))
	equal(c, "the image", container(c).Image, "mirror/web:1")
	pods := c.Pods()
	o.upgradeWritesNothing()
	c.Deploy("app", app("1.0.0", "a: 2", "drift: {policy: Report}"))
	equal(c, "the pods after an upgrade", c.Pods(), pods)

	// What the webhook does to every write is not drift.
	c.Edit("intruder", "web", &appsv1.Deployment{}, "spec: {revisionHistoryLimit: 7}")
	equal(c, "the drift", drift(c, "revisionHistoryLimit"), "Deployment "+c.Namespace+"/web: spec.revisionHistoryLimit changed by intruder")
}
