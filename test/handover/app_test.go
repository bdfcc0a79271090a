package handover

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/refit-operator/refit/test/internal/cluster"
)

const (
	deployment  = "Deployment"
	statefulSet = "StatefulSet"
	daemonSet   = "DaemonSet"
	// replicas is also the number of nodes.
	replicas = 3
)

var workloadKinds = []string{deployment, statefulSet, daemonSet}

// rollingFloor is the fewest ready pods in an ordinary rolling update with the default strategy.
var rollingFloor = map[string]int{deployment: replicas, statefulSet: replicas - 1, daemonSet: replicas - 1}

// app is one version of a workload. Only kind and labels are required.
type app struct {
	kind, name string
	// labels are the pods', and selector the workload's if it differs. Both are in kubectl's syntax.
	labels, selector string
	image            string
	portName         string
	portNumber       int
	neverReady       bool
	autoscaled       bool
	// spec, pod, container and port are further entries of those maps, in YAML's flow style.
	spec, pod, container, port string
}

func (a app) withDefaults() app {
	a.name, a.selector, a.image = cmp.Or(a.name, "web"), cmp.Or(a.selector, a.labels), cmp.Or(a.image, "web:1")
	a.portName, a.portNumber = cmp.Or(a.portName, "http"), cmp.Or(a.portNumber, 8080)
	return a
}

// next returns a with other labels, which it selects, and another image.
func (a app) next(podLabels string) app {
	a.labels, a.selector, a.image = podLabels, "", a.withDefaults().image+"1"
	return a
}

func (a app) workload() string {
	a = a.withDefaults()
	var count, annotations string
	if a.kind != daemonSet && !a.autoscaled {
		count = fmt.Sprint("replicas: ", replicas, ",")
	}
	if a.neverReady {
		annotations = cluster.BehaviourAnnotation + ": " + cluster.NeverReady
	}
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {%s selector: %s,
  template: {metadata: {labels: %s, annotations: {%s}},
    spec: {containers: [{name: main, image: %q, ports: [{name: %s, containerPort: %d, %s}], %s}], %s}}, %s}}`,
		a.kind, a.name, count, selectorOf(a.selector), labelsOf(a.labels), annotations,
		a.image, a.portName, a.portNumber, a.port, a.container, a.pod, a.spec)
}

func (a app) service(name string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {selector: %s, ports: [{name: web, port: 80, targetPort: %s}]}}`,
		name, labelsOf(a.labels), a.withDefaults().portName)
}

// selectingObjects returns a Service, a PodDisruptionBudget, and a NetworkPolicy that lets the pods reach each other.
func (a app) selectingObjects() string {
	a = a.withDefaults()
	return documents(
		a.service("web"),
		fmt.Sprintf(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 1, selector: %s}}`,
			selectorOf(a.selector)),
		fmt.Sprintf(`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: web},
  spec: {podSelector: %[1]s, ingress: [{from: [{podSelector: %[1]s}], ports: [{port: %s}]}]}}`, selectorOf(a.selector), a.portName),
	)
}

func (a app) manifest() string { return documents(a.workload(), a.selectingObjects()) }

func documents(each ...string) string { return strings.Join(each, "\n---\n") }

func labelsOf(text string) string { return asJSON(must(labels.ConvertSelectorToLabelsMap(text))) }

func selectorOf(text string) string { return asJSON(must(metav1.ParseToLabelSelector(text))) }

func asJSON[T any](value T) string { return string(must(json.Marshal(value))) }

// must is for a test's own constants.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// change is an upgrade of one workload.
type change struct {
	name     string
	from, to app
}

// selectorChanges returns each shape of selector change for a kind.
func selectorChanges(kind string) []change {
	shape := func(name, from, to string) change {
		old := app{kind: kind, labels: from}
		return change{kind + "/" + name, old, old.next(to)}
	}
	expressions := shape("expressions", "app=web,track=stable,legacy=yes", "app=web,track=main")
	expressions.from.selector, expressions.to.selector = "app=web,track in (stable,canary)", "app,track notin (stable),!legacy"
	return []change{
		shape("added", "app=web", "app=web,component=server"),
		shape("removed", "app=web,chart=web-1", "app=web"),
		shape("disjoint", "app=web", "app.kubernetes.io/name=web"),
		shape("value", "app=web,component=master", "app=web,component=primary"),
		expressions,
	}
}

// hardChange changes a label's value, renames the port, and for a StatefulSet also its Service and PVC.
func hardChange(kind string) change {
	from := app{kind: kind, labels: "app=web,component=master"}
	to := from.next("app=web,component=primary")
	to.portName = "api"
	if kind == statefulSet {
		from.spec = "serviceName: old, " + claims("data 1Gi standard")
		to.spec = "serviceName: new, " + claims("data 2Gi standard")
	}
	return change{kind + "/hard", from, to}
}

// claims returns volumeClaimTemplates, each given as "name size class".
func claims(templates ...string) string {
	var entries []string
	for _, template := range templates {
		parts := strings.Fields(template)
		entries = append(entries, fmt.Sprintf("{metadata: {name: %s}, spec: %s}", parts[0], claimSpec(parts[1], parts[2])))
	}
	return "volumeClaimTemplates: [" + strings.Join(entries, ", ") + "]"
}

func claimSpec(size, class string) string {
	return fmt.Sprintf("{accessModes: [ReadWriteOnce], storageClassName: %s, resources: {requests: {storage: %s}}}", class, size)
}
