package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// Upgrade is all that the risks of a plan follow from.
type Upgrade struct {
	From, To v1alpha1.ObservedState
	Steps    []*Step
	// Pruned are the dropped objects that would be deleted.
	Pruned []object.Ref
	// Hooks are those that would run, and FormerHooks all of the revision that runs.
	Hooks, FormerHooks []manifest.Object
}

// Effect returns what a step comes to once it is no longer deferred or postponed: Create, Update, Recreate, or any other if it changes nothing of the chart's.
func (s *Step) Effect() Action {
	switch action := cmp.Or(s.Postponed.Action, s.Action); {
	case action == Await, action == Defer && s.Live == nil:
		return Create
	case action == Defer:
		return Update
	default:
		return action
	}
}

// Risks lists what an admin would want to know before the upgrade begins. The same plan gives the same list.
func (u Upgrade) Risks() (risks []v1alpha1.Risk) {
	add := func(riskType v1alpha1.RiskType, subject any, risk string) {
		if risk != "" {
			risks = append(risks, v1alpha1.Risk{Type: riskType, Message: fmt.Sprint(subject, " ", risk)})
		}
	}
	add(v1alpha1.RiskMajorVersion, "the chart", majorChange(u.From.Version, u.To.Version))
	if slices.ContainsFunc(u.Steps, hasPVCs) {
		add(v1alpha1.RiskMajorAppVersion, "the app has PVCs, and", majorChange(u.From.AppVersion, u.To.AppVersion))
	}
	for _, ref := range u.Pruned {
		if kind := ref.GroupKind(); kind == object.Secret || kind == object.CronJob || immutable.IsWorkload(kind) {
			add(v1alpha1.RiskPrune, ref, "is deleted")
		}
	}
	for _, step := range u.Steps {
		if !slices.Contains([]Action{Create, Update, Recreate}, step.Effect()) {
			continue
		}
		if step.Effect() == Recreate {
			add(v1alpha1.RiskRecreate, step.Ref, "is recreated")
		}
		if gap := cmp.Or(GapOf(step), GapOfRecreate(step)); gap != "" {
			add(v1alpha1.RiskGap, step.Ref, "loses requests: "+gap)
		}
		add(v1alpha1.RiskMajorAppVersion, step.Ref, majorImageChange(step))
		add(v1alpha1.RiskWiderRBAC, step.Ref, widening(step))
	}
	for _, hook := range u.Hooks {
		add(v1alpha1.RiskWiderRBAC, hook.Ref, u.wideningByHook(hook))
	}
	return risks
}

// majorVersion also reads those that are not semantic, such as 16-alpine and pg16.
var majorVersion = regexp.MustCompile(`^[A-Za-z-]{0,12}0*(\d+)([.+_-]|$)`)

func majorChange(from, to string) string {
	before, after := majorVersion.FindStringSubmatch(from), majorVersion.FindStringSubmatch(to)
	if before == nil || after == nil || before[1] == after[1] {
		return ""
	}
	return fmt.Sprintf("goes from %s to %s, another major version", from, to)
}

// workloadParts is what the risks read of a Deployment, StatefulSet or DaemonSet.
type workloadParts struct {
	Spec struct {
		Template             corev1.PodTemplateSpec         `json:"template"`
		VolumeClaimTemplates []corev1.PersistentVolumeClaim `json:"volumeClaimTemplates"`
	} `json:"spec"`
}

func (w workloadParts) containers() []corev1.Container {
	return slices.Concat(w.Spec.Template.Spec.Containers, w.Spec.Template.Spec.InitContainers)
}

func partsOfRendered(step *Step) (parts workloadParts) {
	if immutable.IsWorkload(step.Ref.GroupKind()) {
		_ = json.Unmarshal(step.Body, &parts) // The server rejects one that does not decode.
	}
	return parts
}

func hasPVCs(step *Step) bool {
	spec := partsOfRendered(step).Spec
	return step.Ref.GroupKind() == object.PVC || len(spec.VolumeClaimTemplates) > 0 ||
		slices.ContainsFunc(spec.Template.Spec.Volumes, func(volume corev1.Volume) bool { return volume.PersistentVolumeClaim != nil })
}

// majorImageChange finds a new major version that the values ask for, which appVersion does not show.
func majorImageChange(step *Step) string {
	if step.Live == nil || !hasPVCs(step) {
		return ""
	}
	running, rendered := object.Part[workloadParts](step.Live.Object).containers(), partsOfRendered(step).containers()
	for _, next := range rendered {
		for _, before := range running {
			isGone := !slices.ContainsFunc(rendered, func(other corev1.Container) bool { return other.Name == before.Name })
			beforeName, beforeTag := splitImage(before.Image)
			nextName, nextTag := splitImage(next.Image)
			if change := majorChange(beforeTag, nextTag); change != "" && (before.Name == next.Name || (isGone && beforeName == nextName)) {
				return fmt.Sprintf("has PVCs, and the image of its container %s %s", next.Name, change)
			}
		}
	}
	return ""
}

// splitImage leaves out the registry, the path and the digest.
func splitImage(image string) (name, tag string) {
	named, _, _ := strings.Cut(image, "@")
	name, tag, _ = strings.Cut(path.Base(named), ":")
	return name, tag
}

// rbacParts has the fields of roles and of bindings.
type rbacParts struct {
	Rules           []rbacv1.PolicyRule     `json:"rules"`
	AggregationRule *rbacv1.AggregationRule `json:"aggregationRule"`
	RoleRef         rbacv1.RoleRef          `json:"roleRef"`
	Subjects        []rbacv1.Subject        `json:"subjects"`
	Metadata        metav1.ObjectMeta       `json:"metadata"`
}

// widening says what a role or binding grants that it does not now, or "".
func widening(step *Step) string {
	var before rbacParts
	if step.Live != nil && step.Ref.GroupKind().Group == rbacv1.GroupName {
		before = object.Part[rbacParts](step.Live.Object)
	}
	return newGrants(before, rbacOf(step.Object))
}

// wideningByHook compares with the former hook, as a hook's object is often deleted once it has run.
func (u Upgrade) wideningByHook(hook manifest.Object) string {
	var before rbacParts
	for _, former := range u.FormerHooks {
		if former.Ref.Key() == hook.Ref.Key() {
			before = rbacOf(former)
		}
	}
	return newGrants(before, rbacOf(hook))
}

// rbacOf returns zero for an object that is neither a role nor a binding.
func rbacOf(obj manifest.Object) (parts rbacParts) {
	if obj.Ref.GroupKind().Group == rbacv1.GroupName {
		_ = json.Unmarshal(obj.Body, &parts) // The server rejects one that does not decode.
	}
	return parts
}

func newGrants(before, next rbacParts) string {
	var granted []string
	_, added := validation.Covers(before.Rules, next.Rules)
	for _, rule := range added {
		granted = append(granted, rule.Verbs[0]+" "+strings.Join(slices.Concat(rule.Resources, rule.NonResourceURLs), ""))
	}
	if next.AggregationRule != nil && !equality.Semantic.DeepEqual(before.AggregationRule, next.AggregationRule) {
		granted = append(granted, "the rules of the roles that it aggregates")
	}
	for _, label := range slices.Sorted(maps.Keys(next.Metadata.Labels)) {
		if strings.Contains(label, "aggregate-to") && before.Metadata.Labels[label] != next.Metadata.Labels[label] {
			granted = append(granted, "its rules to other roles")
		}
	}
	sameRole := before.RoleRef.Kind == next.RoleRef.Kind && before.RoleRef.Name == next.RoleRef.Name
	for _, subject := range next.Subjects {
		isSame := func(other rbacv1.Subject) bool {
			return other.Kind == subject.Kind && other.Name == subject.Name && other.Namespace == subject.Namespace
		}
		if !sameRole || !slices.ContainsFunc(before.Subjects, isSame) {
			granted = append(granted, fmt.Sprintf("%s %s to %s %s", next.RoleRef.Kind, next.RoleRef.Name, subject.Kind, subject.Name))
		}
	}
	if len(granted) == 0 {
		return ""
	}
	return "newly grants " + fault.List(slices.Compact(granted), ", ", 5)
}
