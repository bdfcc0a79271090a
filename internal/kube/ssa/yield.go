package ssa

import (
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

// placeholder is a field that charts set for a controller to fill in.
type placeholder struct {
	path string
	// byAnyone is for certificates, which Jobs inject with kubectl.
	byAnyone bool
	// ifEmpty is for fields that are placeholders only while the chart leaves them empty.
	ifEmpty bool
	// extensions, if any, are those of the keys that are meant.
	extensions []string
}

// matches returns the fields of intent that are such a placeholder.
func (p placeholder) matches(intent *unstructured.Unstructured) []fields.Pointer {
	return slices.DeleteFunc(fields.ParsePointer(p.path).Expand(intent.Object), func(field fields.Pointer) bool {
		isFilled := p.ifEmpty && field.Text(intent.Object) != ""
		isOtherKey := p.extensions != nil && !slices.Contains(p.extensions, filepath.Ext(field[len(field)-1]))
		return isFilled || isOtherKey
	})
}

var (
	replicas = fields.Pointer{"spec", "replicas"}

	ofWebhooks = []placeholder{
		{path: "/webhooks/*/clientConfig/caBundle", byAnyone: true}, {path: "/webhooks/*/failurePolicy"}, {path: "/webhooks/*/namespaceSelector"},
	}
	placeholders = map[schema.GroupKind][]placeholder{
		object.MutatingWebhooks:   ofWebhooks,
		object.ValidatingWebhooks: ofWebhooks,
		object.CRD:                {{path: "/spec/conversion/webhook/clientConfig/caBundle", byAnyone: true}},
		object.APIService:         {{path: "/spec/caBundle", byAnyone: true}},
		object.ConfigMap:          {{path: "/data/*", ifEmpty: true, extensions: []string{".crt", ".pem"}}},
		object.Secret:             {{path: "/data/*", byAnyone: true, ifEmpty: true}},
	}
)

// Scaling says whether a HorizontalPodAutoscaler targets an object.
type Scaling int

// The values of Scaling.
const (
	NotScaled Scaling = iota
	Scaled
	// ScalingEnds is for an HPA that the chart has dropped, and that is yet to be pruned.
	ScalingEnds
)

// Yield decides which fields of an intent are left as others have set them.
type Yield struct {
	Ignore []v1alpha1.IgnoreRule
	// Previous is the object as the chart rendered it before, or nil.
	Previous *unstructured.Unstructured
	// Scaling is asked only if it matters.
	Scaling func() Scaling
	// Successor is true if the intent makes a new object in the place of live.
	Successor bool
	// MayShrink is true if the user asks for the change from Previous, so that a smaller size of a volume is meant.
	MayShrink bool
}

// To rewrites intent so that applying it keeps those fields of live, and returns them.
func (y Yield) To(intent, live *unstructured.Unstructured) []fields.Pointer {
	ownership := fields.Of(live)
	yielded := slices.Concat(y.ignored(intent, live, ownership), y.injected(intent, ownership), replacedByCABundle(intent, live, ownership))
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
	return append(yielded, y.keepLargerSizes(intent, live)...)
}

// IgnoredPaths returns the paths of the rules that are for an object.
func IgnoredPaths(rules []v1alpha1.IgnoreRule, ref object.Ref) (paths []string) {
	for _, rule := range rules {
		if (rule.Kind == "" || rule.Kind == ref.Kind) && (rule.Name == "" || rule.Name == ref.Name) {
			paths = append(paths, rule.Paths...)
		}
	}
	return paths
}

func (y Yield) ignored(intent, live *unstructured.Unstructured, ownership fields.Ownership) (matches []fields.Pointer) {
	for _, path := range IgnoredPaths(y.Ignore, object.RefOf(intent)) {
		matches = append(matches, fields.ParsePointer(path).Expand(intent.Object)...)
	}
	return slices.DeleteFunc(matches, func(field fields.Pointer) bool {
		// A handover's interim selector must not become permanent.
		return y.isNew(field, intent, live) ||
			slices.ContainsFunc(ownership.Others(field), func(m fields.Manager) bool { return m.Manager == fields.PatchManager })
	})
}

// isNew tells a field that is being created, alone or with its list item, from one that another writer removed.
func (y Yield) isNew(field fields.Pointer, intent, live *unstructured.Unstructured) bool {
	has := func(obj *unstructured.Unstructured, field fields.Pointer) bool {
		_, present := field.Get(obj.Object)
		return present
	}
	return !has(live, field) && (!has(live, field.Item(intent.Object)) || (y.Previous != nil && !has(y.Previous, field)))
}

func (y Yield) injected(intent *unstructured.Unstructured, ownership fields.Ownership) (matches []fields.Pointer) {
	for _, known := range placeholders[intent.GroupVersionKind().GroupKind()] {
		fills := func(m fields.Manager) bool {
			return !isFormer(ownership, m) && !m.Restored() && (known.byAnyone || !isPerson(m))
		}
		for _, field := range known.matches(intent) {
			if slices.ContainsFunc(ownership.Others(field), fills) && !y.chartChanged(field, intent) {
				matches = append(matches, field)
			}
		}
	}
	return matches
}

func (y Yield) chartChanged(field fields.Pointer, intent *unstructured.Unstructured) bool {
	if y.Previous == nil {
		return false
	}
	before, _ := field.Get(y.Previous.Object)
	after, _ := field.Get(intent.Object)
	return !reflect.DeepEqual(before, after)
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
		written := y.Successor || ownership.Ours(replicas) || len(ownership.Others(replicas)) > 0
		return written && (intent.GroupVersionKind().Group == "apps" || y.Scaling() == Scaled)
	case slices.ContainsFunc(ownership.Others(replicas), func(m fields.Manager) bool { return m.Subresource == "scale" && !isPerson(m) }):
		// Not every autoscaler is a HorizontalPodAutoscaler. Without one, the chart's count returns when the chart changes it.
		scaling := y.Scaling()
		return scaling == Scaled || (scaling == NotScaled && !y.chartChanged(replicas, intent))
	default:
		return running != int64(0) && !reflect.DeepEqual(running, wanted) && wanted != int64(0) && y.Scaling() == Scaled
	}
}

// keepPullSecrets keeps what others added to a ServiceAccount's list of pull secrets,
// which the server treats as one value.
func (y Yield) keepPullSecrets(intent, live *unstructured.Unstructured, ownership fields.Ownership) []fields.Pointer {
	field := fields.Pointer{"imagePullSecrets"}
	list := func(serviceAccount *unstructured.Unstructured) []any {
		if serviceAccount == nil {
			return nil
		}
		items, _ := serviceAccount.Object[field[0]].([]any)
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
