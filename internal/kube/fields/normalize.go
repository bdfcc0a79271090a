package fields

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
)

// Normalize removes, in place, the nulls and repeated list items that server-side apply
// cannot take. It returns a warning for each repeated item.
func Normalize(content *unstructured.Unstructured) (warnings []string) {
	var walk normalizer
	walk.node(content.Object, goTypeOf(content), nil)
	return walk.warnings
}

// goTypeOf returns the Go type that tells which lists of a kind are keyed.
func goTypeOf(content *unstructured.Unstructured) reflect.Type {
	if goType, builtIn := scheme.Scheme.AllKnownTypes()[content.GroupVersionKind()]; builtIn {
		return goType
	}
	return reflect.TypeFor[metav1.PartialObjectMetadata]()
}

// normalizer walks an object, guided by its Go type where there is one.
type normalizer struct{ warnings []string }

func (n *normalizer) node(node any, goType reflect.Type, at Pointer) {
	entries, _ := node.(map[string]any)
	for key, child := range entries {
		field := fieldOf(goType, key)
		switch items, isList := child.([]any); {
		case child == nil && isTextMap(goType):
			entries[key] = "" // As decoding into the Go type leaves it.
		case child == nil:
			delete(entries, key)
		case isList:
			entries[key] = n.list(items, field, append(at, key))
		default:
			n.node(child, field.goType, append(at, key))
		}
	}
}

func (n *normalizer) list(items []any, field structField, at Pointer) []any {
	var itemType reflect.Type
	if field.goType != nil && field.goType.Kind() == reflect.Slice {
		itemType = indirect(field.goType.Elem())
		items = fillNulls(items, itemType)
	}
	for _, item := range items {
		n.node(item, itemType, at)
	}
	if field.mergeKey == "" {
		return items
	}
	winners := map[string]any{}
	for i, item := range slices.Backward(items) {
		key := ItemKey(item, field.mergeKey)
		winner, repeated := winners[key]
		if !repeated {
			winners[key] = item
			continue
		}
		outcome := "the last one wins"
		if itemType == reflect.TypeFor[corev1.HostAlias]() {
			outcome = "the host names are joined"
			joinHostNames(winner, item)
		}
		n.warnings = append(n.warnings, fmt.Sprintf("%s repeats %s: %s", at, key, outcome))
		items = slices.Delete(items, i, i+1)
	}
	return items
}

// joinHostNames keeps all names of an address, as each alias is a line of its own in a pod's hosts file.
func joinHostNames(winner, earlier any) {
	field := Pointer{"hostnames"}
	names := func(alias any) []any {
		value, _ := field.Get(alias)
		list, _ := value.([]any)
		return list
	}
	if entries, isMap := winner.(map[string]any); isMap && len(names(earlier)) > 0 {
		field.Set(entries, slices.Concat(names(earlier), names(winner)))
	}
}

// fillNulls makes null items empty strings, as in `apiGroups: [null]`, or drops them.
func fillNulls(items []any, itemType reflect.Type) []any {
	if itemType.Kind() != reflect.String {
		return slices.DeleteFunc(items, func(item any) bool { return item == nil })
	}
	for i, item := range items {
		if item == nil {
			items[i] = ""
		}
	}
	return items
}

// ItemKey is the key by which server-side apply tells list items apart. For two
// kinds of list it is wider than the merge key in the Go type.
func ItemKey(item any, mergeKey string) string {
	entries, _ := item.(map[string]any)
	key := fmt.Sprintf("%s %v", mergeKey, entries[mergeKey])
	switch mergeKey {
	case "port", "containerPort":
		return key + "/" + cmp.Or(Pointer{"protocol"}.Text(item), "TCP")
	case "topologyKey":
		return key + "/" + Pointer{"whenUnsatisfiable"}.Text(item)
	default:
		return key
	}
}

type structField struct {
	goType   reflect.Type
	mergeKey string
}

var structFields sync.Map // reflect.Type → map[string]structField

func fieldOf(goType reflect.Type, name string) structField {
	switch {
	case goType == nil:
		return structField{}
	case goType.Kind() == reflect.Map:
		return structField{goType: indirect(goType.Elem())}
	case goType.Kind() != reflect.Struct:
		return structField{}
	}
	cached, known := structFields.Load(goType)
	if !known {
		cached = indexFields(goType, map[string]structField{})
		structFields.Store(goType, cached)
	}
	byName, _ := cached.(map[string]structField)
	return byName[name]
}

func indexFields(goType reflect.Type, byName map[string]structField) map[string]structField {
	for field := range goType.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" && field.Anonymous && field.Type.Kind() == reflect.Struct {
			indexFields(field.Type, byName)
		} else {
			byName[name] = structField{indirect(field.Type), field.Tag.Get("patchMergeKey")}
		}
	}
	return byName
}

func isTextMap(goType reflect.Type) bool {
	return goType != nil && goType.Kind() == reflect.Map &&
		(goType.Elem().Kind() == reflect.String || goType.Elem() == reflect.TypeFor[[]byte]())
}

func indirect(goType reflect.Type) reflect.Type {
	if goType.Kind() == reflect.Pointer {
		return goType.Elem()
	}
	return goType
}
