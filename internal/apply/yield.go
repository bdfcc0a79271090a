package apply

import (
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/fields"
	"github.com/refit-operator/refit/internal/object"
)

var (
	replicas = fields.Pointer{"spec", "replicas"}

	// injected lists the fields that charts set to a placeholder, for a controller to fill in.
	injected = map[schema.GroupKind][]string{
		object.MutatingWebhooks:   {"/webhooks/*/clientConfig/caBundle", "/webhooks/*/failurePolicy"},
		object.ValidatingWebhooks: {"/webhooks/*/clientConfig/caBundle", "/webhooks/*/failurePolicy"},
		object.CRD:                {"/spec/conversion/webhook/clientConfig/caBundle"},
		object.APIService:         {"/spec/caBundle"},
	}
)

// Yield decides which fields of an intent are left as others have set them.
type Yield struct {
	Ignore []v1alpha1.IgnoreRule
	// Previous is the object as the chart rendered it before, or nil.
	Previous *unstructured.Unstructured
	// Autoscaled says whether an autoscaler targets the object. It is asked only if that matters.
	Autoscaled func() bool
	// Successor is true if the intent makes a new object in the place of live.
	Successor bool
}

// To rewrites intent so that applying it keeps those fields of live, and returns them.
func (y Yield) To(intent, live *unstructured.Unstructured) []fields.Pointer {
	ownership := fields.Of(live)
	yielded := slices.Concat(y.ignored(intent, ownership), y.injected(intent, ownership))
	if y.keepsReplicas(intent, live, ownership) {
		yielded = append(yielded, replicas)
	}
	for _, field := range yielded {
		value, present := field.Get(live.Object)
		theirs := fields.IsScalar(value) && !y.Successor && len(outsiders(ownership, field, intent, live)) > 0
		if present && !theirs {
			field.Set(intent.Object, runtime.DeepCopyJSONValue(value))
		} else {
			field.Remove(intent.Object)
		}
	}
	if intent.GroupVersionKind().GroupKind() == object.ServiceAccount {
		yielded = append(yielded, y.keepPullSecrets(intent, live, ownership)...)
	}
	return yielded
}

func (y Yield) ignored(intent *unstructured.Unstructured, ownership fields.Ownership) (matches []fields.Pointer) {
	for _, rule := range y.Ignore {
		if (rule.Kind != "" && rule.Kind != intent.GetKind()) || (rule.Name != "" && rule.Name != intent.GetName()) {
			continue
		}
		for _, path := range rule.Paths {
			matches = append(matches, fields.ParsePointer(path).Expand(intent.Object)...)
		}
	}
	return slices.DeleteFunc(matches, func(field fields.Pointer) bool {
		// A handover's interim selector must not become permanent.
		return slices.ContainsFunc(ownership.Others(field), func(m fields.Manager) bool { return m.Manager == fields.PatchManager })
	})
}

func (y Yield) injected(intent *unstructured.Unstructured, ownership fields.Ownership) (matches []fields.Pointer) {
	for _, path := range injected[intent.GroupVersionKind().GroupKind()] {
		for _, field := range fields.ParsePointer(path).Expand(intent.Object) {
			// Jobs inject certificates with kubectl, so for those any writer counts.
			byController := slices.ContainsFunc(ownership.Others(field), func(m fields.Manager) bool {
				return !slices.Contains(formerManagers, m.Manager) && !m.Restored() && (strings.HasSuffix(path, "caBundle") || !isPerson(m))
			})
			if byController && !y.chartChanged(field, intent) {
				matches = append(matches, field)
			}
		}
	}
	return matches
}

func (y Yield) chartChanged(field fields.Pointer, intent *unstructured.Unstructured) bool {
	return y.Previous != nil && field.Text(y.Previous.Object) != field.Text(intent.Object)
}

// keepsReplicas is true when an autoscaler has taken the count over, or the
// chart no longer gives one: the server would then reset it to 1.
func (y Yield) keepsReplicas(intent, live *unstructured.Unstructured, ownership fields.Ownership) bool {
	running, scalable := replicas.Get(live.Object)
	wanted, given := replicas.Get(intent.Object)
	switch {
	case !scalable:
		return false
	case !given:
		return intent.GroupVersionKind().Group == "apps" && (y.Successor || ownership.Ours(replicas) || len(ownership.Others(replicas)) > 0)
	case slices.ContainsFunc(ownership.Others(replicas), func(m fields.Manager) bool { return m.Subresource == "scale" && !isPerson(m) }):
		// The chart's count returns when the chart changes it and no autoscaler is left.
		return !y.countChanged(wanted) || y.Autoscaled()
	default:
		return running != int64(0) && !reflect.DeepEqual(running, wanted) && wanted != int64(0) && y.Autoscaled()
	}
}

func (y Yield) countChanged(wanted any) bool {
	if y.Previous == nil {
		return false
	}
	before, _ := replicas.Get(y.Previous.Object)
	return !reflect.DeepEqual(before, wanted)
}

// keepPullSecrets keeps what others added to an account's list of pull secrets,
// which the server treats as one value.
func (y Yield) keepPullSecrets(intent, live *unstructured.Unstructured, ownership fields.Ownership) []fields.Pointer {
	field := fields.Pointer{"imagePullSecrets"}
	list := func(account *unstructured.Unstructured) []any {
		if account == nil {
			return nil
		}
		items, _ := account.Object[field[0]].([]any)
		return items
	}
	has := func(items []any, item any) bool {
		return slices.ContainsFunc(items, func(other any) bool { return reflect.DeepEqual(other, item) })
	}
	wanted := list(intent)
	if wanted == nil && list(y.Previous) == nil && !ownership.Ours(field) {
		return nil
	}
	merged := slices.DeleteFunc(slices.Clone(list(live)), func(item any) bool { return has(list(y.Previous), item) && !has(wanted, item) })
	for _, item := range wanted {
		if !has(merged, item) {
			merged = append(merged, item)
		}
	}
	if len(merged) > 0 || len(outsiders(ownership, field, intent, live)) > 0 {
		intent.Object[field[0]] = merged
	}
	if reflect.DeepEqual(merged, list(live)) {
		return []fields.Pointer{field}
	}
	return nil
}

// outsiders returns the other managers of a field that will still own it after intent is written.
func outsiders(ownership fields.Ownership, field fields.Pointer, intent, live *unstructured.Unstructured) []fields.Manager {
	return slices.DeleteFunc(ownership.Others(field), func(m fields.Manager) bool { return Absorbs(intent, live, m) })
}

func isPerson(manager fields.Manager) bool {
	return manager.Manager == "oc" || manager.Manager == "Mozilla" || strings.HasPrefix(manager.Manager, "kubectl")
}
