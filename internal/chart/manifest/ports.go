package manifest

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

// portUsers are the fields of a container that may name one of its ports.
var portUsers = []string{"/*/httpGet/port", "/*/tcpSocket/port", "/lifecycle/*/httpGet/port"}

// KeepPortsReachable must run before Normalize, which keeps only one name for each
// container port. Probes and Services that use a dropped name get the port's number instead.
func KeepPortsReachable(objects []*unstructured.Unstructured) {
	for _, obj := range objects {
		pod, _ := fields.Pointer{"spec", "template"}.Get(obj.Object)
		if obj.GroupVersionKind().GroupKind() == object.Pod {
			pod = obj.Object
		}
		for _, container := range mapsAt(pod, "/spec/containers/*") {
			lost := lostPortNames(container)
			if len(lost) == 0 {
				continue
			}
			number(container, lost, portUsers...)
			for _, service := range objects {
				if service.GroupVersionKind().GroupKind() == object.Service && selects(service, pod) {
					number(service.Object, lost, "/spec/ports/*/targetPort")
				}
			}
		}
	}
}

// lostPortNames returns the number of each name that a later entry for the same port displaces.
func lostPortNames(container map[string]any) map[string]any {
	lost, kept := map[string]any{}, map[string]string{}
	for _, port := range slices.Backward(mapsAt(container, "/ports/*")) {
		key, name := fields.ItemKey(port, "containerPort"), fields.Pointer{"name"}.Text(port)
		if winner, repeated := kept[key]; !repeated {
			kept[key] = name
		} else if name != "" && name != winner {
			lost[name] = port["containerPort"]
		}
	}
	return lost
}

func number(root, numbers map[string]any, paths ...string) {
	for _, path := range paths {
		for _, field := range fields.ParsePointer(path).Expand(root) {
			if port, lost := numbers[field.Text(root)]; lost {
				field.Set(root, port)
			}
		}
	}
}

func selects(service *unstructured.Unstructured, pod any) bool {
	terms := fields.ParsePointer("/spec/selector/*").Expand(service.Object)
	return len(terms) > 0 && !slices.ContainsFunc(terms, func(term fields.Pointer) bool {
		return term.Text(service.Object) != fields.Pointer{"metadata", "labels", term[len(term)-1]}.Text(pod)
	})
}

func mapsAt(root any, path string) (found []map[string]any) {
	for _, field := range fields.ParsePointer(path).Expand(root) {
		value, _ := field.Get(root)
		if entries, isMap := value.(map[string]any); isMap {
			found = append(found, entries)
		}
	}
	return found
}
