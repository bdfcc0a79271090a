package ssa

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

// oneOf is a map of which only one member may be set.
type oneOf struct {
	path string
	// members is nil if every field but name is one.
	members []string
}

var (
	podSpecs = map[schema.GroupKind]string{
		object.Deployment: "/spec/template/spec", object.StatefulSet: "/spec/template/spec", object.DaemonSet: "/spec/template/spec",
		object.ReplicaSet: "/spec/template/spec", object.CronJob: "/spec/jobTemplate/spec/template/spec",
	}
	oneOfsOfPods = func() []oneOf {
		all := []oneOf{{path: "/volumes/*"}}
		for _, containers := range []string{"/containers/*", "/initContainers/*"} {
			all = append(all, oneOf{path: containers + "/env/*"}, oneOf{path: containers + "/env/*/valueFrom"},
				oneOf{path: containers + "/lifecycle/postStart"}, oneOf{path: containers + "/lifecycle/preStop"})
			for _, probe := range []string{"/livenessProbe", "/readinessProbe", "/startupProbe"} {
				all = append(all, oneOf{containers + probe, []string{"exec", "httpGet", "tcpSocket", "grpc"}})
			}
		}
		return all
	}()
	clientConfig = []string{"url", "service"}
	oneOfs       = map[schema.GroupKind][]oneOf{
		object.PDB:                {{"/spec", []string{"minAvailable", "maxUnavailable"}}},
		object.Ingress:            {{path: "/spec/defaultBackend"}, {"/spec/defaultBackend/service/port", []string{"name", "number"}}},
		object.MutatingWebhooks:   {{"/webhooks/*/clientConfig", clientConfig}},
		object.ValidatingWebhooks: {{"/webhooks/*/clientConfig", clientConfig}},
	}
	strategies = map[schema.GroupKind]string{object.Deployment: "strategy", object.StatefulSet: "updateStrategy"}
)

// leftovers returns the fields of live that would spoil intent, and that applying it would not remove:
// the server has filled them in, or another writer has set them.
func leftovers(intent, live *unstructured.Unstructured) []fields.Pointer {
	kind, ownership := live.GroupVersionKind().GroupKind(), fields.Of(live)
	found := staleStrategy(intent, live)
	for _, choice := range oneOfs[kind] {
		found = append(found, choice.displaced("", intent, live)...)
	}
	if pod, hasPods := podSpecs[kind]; hasPods {
		found = append(found, staleServiceAccount(fields.ParsePointer(pod), intent, live, ownership)...)
		for _, choice := range oneOfsOfPods {
			found = append(found, choice.displaced(pod, intent, live)...)
		}
	}
	return slices.DeleteFunc(found, ownership.OursAlone)
}

// displaced returns the members that live has where intent has others.
func (o oneOf) displaced(prefix string, intent, live *unstructured.Unstructured) (found []fields.Pointer) {
	for _, at := range fields.ParsePointer(prefix + o.path).Expand(intent.Object) {
		wanted := o.membersAt(at, intent)
		for _, member := range o.membersAt(at, live) {
			if len(wanted) > 0 && !slices.Contains(wanted, member) {
				found = append(found, slices.Concat(at, fields.Pointer{member}))
			}
		}
	}
	return found
}

func (o oneOf) membersAt(at fields.Pointer, obj *unstructured.Unstructured) []string {
	value, _ := at.Get(obj.Object)
	entries, _ := value.(map[string]any)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(entries)), func(key string) bool {
		if o.members == nil {
			return key == "name"
		}
		return !slices.Contains(o.members, key)
	})
}

// staleStrategy returns the rollingUpdate that the server defaulted, if the new strategy forbids it.
func staleStrategy(intent, live *unstructured.Unstructured) []fields.Pointer {
	name := strategies[live.GroupVersionKind().GroupKind()]
	wanted, rollingUpdate := fields.Pointer{"spec", name, "type"}.Text(intent.Object), fields.Pointer{"spec", name, "rollingUpdate"}
	_, lingers := rollingUpdate.Get(live.Object)
	_, asked := rollingUpdate.Get(intent.Object)
	if !lingers || asked || (wanted != "Recreate" && wanted != "OnDelete") {
		return nil
	}
	return []fields.Pointer{rollingUpdate}
}

// staleServiceAccount finds what the server would fill serviceAccountName from, or its deprecated twin, as it copies each into the other.
func staleServiceAccount(pod fields.Pointer, intent, live *unstructured.Unstructured, ownership fields.Ownership) []fields.Pointer {
	twins := []fields.Pointer{slices.Concat(pod, fields.Pointer{"serviceAccountName"}), slices.Concat(pod, fields.Pointer{"serviceAccount"})}
	wanted := cmp.Or(twins[0].Text(intent.Object), twins[1].Text(intent.Object))
	ours := slices.ContainsFunc(twins, ownership.Ours)
	theirs := slices.ContainsFunc(twins, func(twin fields.Pointer) bool { return len(ownership.Others(twin)) > 0 })
	if wanted == "" && theirs && !ours {
		return nil // The chart has no say in it.
	}
	return slices.DeleteFunc(twins, func(twin fields.Pointer) bool {
		_, given := twin.Get(intent.Object)
		return given || twin.Text(live.Object) == "" || twin.Text(live.Object) == wanted
	})
}
