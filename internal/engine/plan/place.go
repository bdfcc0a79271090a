package plan

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

// rediscoverAfter bounds how often a missing kind makes Refit ask for the cluster's APIs.
const rediscoverAfter = 500 * time.Millisecond

// Place gives ref the namespace that its kind calls for, if the cluster serves the kind.
func Place(apis *kube.APIs, ref object.Ref, namespace string) object.Ref {
	if resource, err := apis.Resource(ref.GVK()); err == nil {
		return placeAs(resource, ref, namespace)
	}
	return ref
}

func placeAs(resource kube.Resource, ref object.Ref, namespace string) object.Ref {
	if ref.Namespace = cmp.Or(ref.Namespace, namespace); !resource.Namespaced {
		ref.Namespace = ""
	}
	return ref
}

// place makes a step for each object. Of two with one identity, the later wins.
func (p *Planner) place(objects []manifest.Object) ([]*Step, error) {
	apis, defined, err := p.kindsOf(objects)
	if err != nil {
		return nil, err
	}
	var steps []*Step
	index := map[object.Key]int{}
	for _, obj := range objects {
		step := &Step{Object: obj}
		resource, err := apis.Resource(obj.Ref.GVK())
		switch own, coming := defined[obj.Ref.GVK()]; {
		case errors.Is(err, kube.ErrNotServed):
			p.placeUnserved(step, own, coming)
		case err != nil && p.Settled:
			p.placeUnreachable(step, err)
		case err != nil:
			return nil, fault.Rejected(obj.Ref, err)
		default:
			step.resource, step.placed, step.Ref = resource, true, placeAs(resource, obj.Ref, p.Namespace)
		}
		if i, repeated := index[step.Ref.Key()]; repeated {
			step.Warnings = append(step.Warnings, "it is rendered twice: the last one wins")
			steps[i] = step
		} else {
			index[step.Ref.Key()] = len(steps)
			steps = append(steps, step)
		}
	}
	return steps, nil
}

func (p *Planner) placeUnserved(step *Step, resource kube.Resource, coming bool) {
	step.refuse(fault.Stalled(v1alpha1.ReasonKindNotServed,
		"%s of %s needs the API %s, which the cluster does not serve: install what provides it, or turn it off in the values",
		step.Ref, step.Template, step.Ref.APIVersion))
	if coming {
		step.resource, step.placed, step.Ref = resource, true, placeAs(resource, step.Ref, p.Namespace)
	}
	if coming || p.AfterHooks {
		step.Action = Defer
	}
}

// placeUnreachable sets aside a deployed object whose aggregated API is dead, so that the
// others stay in repair: one of them may be that API's server. It keeps its recorded identity.
func (p *Planner) placeUnreachable(step *Step, cause error) {
	_, namespaced := p.Inventory[placeAs(kube.Resource{Namespaced: true}, step.Ref, p.Namespace).Key()]
	step.Ref = placeAs(kube.Resource{Namespaced: namespaced}, step.Ref, p.Namespace)
	step.refuse(fault.Stalled(v1alpha1.ReasonKindNotServed,
		"%s cannot be checked, because %w. See why with kubectl describe apiservice %s.%s",
		step.Ref, cause, step.Ref.GVK().Version, step.Ref.GVK().Group))
}

// kindsOf returns the cluster's APIs and, if they lack a kind, those that the revision's own CRDs define.
func (p *Planner) kindsOf(objects []manifest.Object) (*kube.APIs, map[schema.GroupVersionKind]kube.Resource, error) {
	cluster := p.Client.Cluster()
	if !slices.ContainsFunc(objects, func(obj manifest.Object) bool {
		_, err := cluster.APIs().Resource(obj.Ref.GVK())
		return err != nil
	}) {
		return cluster.APIs(), nil, nil
	}
	if err := cluster.Discover(rediscoverAfter); err != nil {
		return nil, nil, err
	}
	defined, err := DefinedKinds(p.Objects)
	return p.View.APIs(), defined, err
}

// DefinedKinds returns the kinds that the CRDs among objects serve.
func DefinedKinds(objects []manifest.Object) (map[schema.GroupVersionKind]kube.Resource, error) {
	defined := map[schema.GroupVersionKind]kube.Resource{}
	for _, obj := range objects {
		if obj.Ref.GroupKind() != object.CRD {
			continue
		}
		crd, err := obj.Decode()
		if err != nil {
			return nil, err
		}
		text := func(path string) string { return fields.ParsePointer(path).Text(crd.Object) }
		for _, name := range fields.ParsePointer("/spec/versions/*/name").Expand(crd.Object) {
			version := schema.GroupVersion{Group: text("/spec/group"), Version: name.Text(crd.Object)}
			defined[version.WithKind(text("/spec/names/kind"))] = kube.Resource{
				GroupVersionResource: version.WithResource(text("/spec/names/plural")), Namespaced: text("/spec/scope") == "Namespaced",
			}
		}
	}
	return defined, nil
}
