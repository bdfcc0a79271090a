package node

import (
	"maps"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/refit-operator/refit/test/internal/harness"
)

var kinds = []string{deployment, statefulSet, daemonSet}

// change is a shape of selector change.
type change struct {
	name     string
	from, to labels
	// port is the new name of the port "http".
	port string
}

// changedValue is the change that CI runs: no selector of the chart matches both old and new pods.
var changedValue = change{"value", labels{"app": "web", "role": "master"}, labels{"app": "web", "role": "primary"}, "http"}

var otherChanges = []change{
	{"added", labels{"app": "web"}, labels{"app": "web", "role": "server"}, "http"},
	{"removed", labels{"app": "web", "chart": "web-1"}, labels{"app": "web"}, "http"},
	{"disjoint", labels{"app": "web"}, labels{"app.kubernetes.io/name": "web"}, "http"},
	{"value and port name", changedValue.from, changedValue.to, "api"},
}

// everyKind has a workload and a Service for each kind. Their labels' values differ, and so they select no pod of another.
func everyKind(text string, podLabels labels, port string) web {
	values := web{Image: appImage, Text: text}
	for _, kind := range kinds {
		own := maps.Clone(podLabels)
		for key := range own {
			own[key] += "-" + nameOf(kind)
		}
		values.Workloads = append(values.Workloads, app{Name: nameOf(kind), Kind: kind, Labels: own, Port: port})
	}
	return values
}

// handover is a release with a workload of each kind, under load.
type handover struct {
	*harness.Case
	change    change
	pods      map[string]types.UID
	workloads map[string]types.UID
	traffic   []*traffic
}

func beforeHandover(t *testing.T, change change) *handover {
	t.Helper()
	c := begin(t)
	c.Deploy("web", specOf(c, "web", everyKind("old", change.from, "http")))
	h := &handover{Case: c, change: change, pods: c.Pods(), workloads: map[string]types.UID{}}
	for _, kind := range kinds {
		h.workloads[kind] = h.uidOf(kind)
		h.traffic = append(h.traffic, sendTraffic(c, nameOf(kind), "old"))
	}
	return h
}

func (h *handover) uidOf(kind string) types.UID {
	h.T.Helper()
	workload := &unstructured.Unstructured{}
	workload.SetAPIVersion("apps/v1")
	workload.SetKind(kind)
	h.Must(h.Read(nameOf(kind), workload))
	return workload.GetUID()
}

func (h *handover) start() {
	h.T.Helper()
	h.Release("web", specOf(h.Case, "web", everyKind("new", h.change.to, h.change.port)))
}

func (h *handover) expectNoLoss() {
	h.T.Helper()
	h.Ready("web")
	awaitGone(h.Case, h.pods)
	for _, requests := range h.traffic {
		requests.finishWithoutLoss("new")
	}
	for _, kind := range kinds {
		if h.uidOf(kind) == h.workloads[kind] {
			h.T.Errorf("the %s was not recreated, so this was no handover", kind)
		}
	}
}

func TestSelectorChangeLosesNothing(t *testing.T) {
	t.Parallel()
	changes := []change{changedValue}
	if long {
		changes = append(changes, otherChanges...)
	}
	for _, change := range changes {
		t.Run(change.name, func(t *testing.T) {
			h := beforeHandover(t, change)
			h.start()
			h.expectNoLoss()
		})
	}
}
