package plan

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/handover"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// isRoute is true for the kinds that send requests to Services which they name.
func isRoute(kind schema.GroupKind) bool {
	return kind == object.Ingress || (strings.HasSuffix(kind.Kind, "Route") && (kind.Group == "gateway.networking.k8s.io" || kind.Group == "route.openshift.io"))
}

// Awaits reports whether a release waits for an object to be ready.
func Awaits(spec *v1alpha1.ChartReleaseSpec, ref object.Ref) bool {
	return !spec.Readiness.DisableWait && !slices.ContainsFunc(spec.Readiness.Ignore, func(ignored v1alpha1.ObjectSelector) bool {
		return ignored.Kind == ref.Kind && cmp.Or(ignored.Name, ref.Name) == ref.Name
	})
}

// shift is a change of the workloads that requests go to.
type shift struct{ from, to []*unstructured.Unstructured }

// keepServingFromOldPods leaves a Service or a route as it is until the workloads that it moves to can take over.
func keepServingFromOldPods(goal *Goal, plan *Plan) {
	for _, step := range plan.Where(func(s *Step) bool { return (s.Action == Update || s.Action == Create) && s.predecessor() != nil }) {
		var moving shift
		switch kind := step.Ref.GroupKind(); {
		case kind == object.Service:
			moving = plan.shiftOfService(step.predecessor(), step.Intent)
		case isRoute(kind):
			moving = plan.shiftOfRoute(step.predecessor(), step.Intent)
		}
		step.Switches = len(moving.from) > 0
		if step.Ref.GroupKind() == object.Service && len(selectedBy(step.Intent, moving.from)) > 0 {
			step.Gap = "its target port changes while it selects both old and new pods, which can leave it without endpoints for a moment"
		}
		switch awaited := plan.awaitedBy(goal, moving); {
		case awaited == "":
		case neededToStart(step.Intent, moving.to):
			step.Gap = "it switches before the new pods are ready, as they may need it to find each other"
		default:
			step.Postpone(awaited+" to take over from the old pods", false)
		}
	}
	// What waits for a giver that stays waits as long as that does.
	for _, step := range plan.Where((*Step).Writes) {
		for _, giver := range step.Givers {
			if held := plan.Where(func(s *Step) bool { return s.Action == Postpone && s.Live == giver }); len(held) > 0 && step.Writes() {
				step.Postpone(held[0].Postponed.Until, held[0].Postponed.Blocked)
			}
		}
	}
}

// predecessor returns the object that has served in the step's place so far, or nil.
func (s *Step) predecessor() *unstructured.Unstructured {
	if s.Live == nil && len(s.Givers) > 0 {
		return s.Givers[0]
	}
	return s.Live
}

// shiftOfService leaves out a workload that the Service selects both before and after. A handover takes care of that.
func (p *Plan) shiftOfService(live, next *unstructured.Unstructured) (moving shift) {
	moving.to = selectedBy(next, p.around.Workloads)
	old := p.around.droppedWhere(immutable.IsWorkload)
	for _, workload := range p.around.Workloads {
		if !slices.Contains(moving.to, workload) {
			old = append(old, cmp.Or(p.stepFor(workload).Live, workload))
		}
	}
	moving.from = slices.DeleteFunc(old, func(was *unstructured.Unstructured) bool {
		return !slices.ContainsFunc(moving.to, func(will *unstructured.Unstructured) bool { return handover.CutsOffOldPods(was, will, live, next) })
	})
	return moving
}

func (p *Plan) shiftOfRoute(live, next *unstructured.Unstructured) (moving shift) {
	names := func(route, service *unstructured.Unstructured) (found bool) {
		fields.Leaves(route.Object["spec"], func(field fields.Pointer, value any) {
			found = found || (field[len(field)-1] == "name" && value == service.GetName())
		})
		return found
	}
	for _, service := range p.around.droppedWhere(is(object.Service)) {
		if names(live, service) && !names(next, service) {
			moving.from = append(moving.from, selectedBy(service, p.around.droppedWhere(immutable.IsWorkload))...)
		}
	}
	for _, step := range p.Where(func(s *Step) bool { return s.Ref.GroupKind() == object.Service }) {
		if service, err := step.Decode(); err == nil && names(next, service) && !names(live, service) {
			moving.to = append(moving.to, selectedBy(service, p.around.Workloads)...)
		}
	}
	return moving
}

func selectedBy(service *unstructured.Unstructured, workloads []*unstructured.Unstructured) []*unstructured.Unstructured {
	return slices.DeleteFunc(slices.Clone(workloads), func(workload *unstructured.Unstructured) bool { return !handover.Selects(service, workload) })
}

// awaitedBy names a workload that a shift has to wait for. It returns "" once the new ones are ready, or have as many ready pods as the old.
func (p *Plan) awaitedBy(goal *Goal, moving shift) (awaited string) {
	var old, ready int32
	for _, workload := range moving.from {
		old += p.summaryOf(workload).ReadyPods
	}
	for _, workload := range moving.to {
		summary, ref := p.summaryOf(workload), object.RefOf(workload)
		ready += summary.ReadyPods
		if Awaits(goal.Spec, ref) && (summary.UID == "" || !summary.Health.Ready()) {
			awaited = ref.String()
		}
	}
	if len(moving.from) == 0 || ready >= max(old, 1) {
		return ""
	}
	return awaited
}

// summaryOf describes a dropped workload or one of the chart's. It is zero for one that does not exist.
func (p *Plan) summaryOf(workload *unstructured.Unstructured) *kube.Summary {
	if slices.Contains(p.around.Dropped, workload) {
		return kube.Summarize(workload)
	}
	return cmp.Or(p.stepFor(workload).Summary, &kube.Summary{})
}

// neededToStart reports whether pods may look each other up through a Service before they are ready.
func neededToStart(service *unstructured.Unstructured, workloads []*unstructured.Unstructured) bool {
	early, _, _ := unstructured.NestedBool(service.Object, "spec", "publishNotReadyAddresses")
	return early || (immutable.IsHeadless(service) && slices.ContainsFunc(workloads, func(workload *unstructured.Unstructured) bool {
		return fields.Pointer{"spec", "serviceName"}.Text(workload.Object) == service.GetName()
	}))
}
