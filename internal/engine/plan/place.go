package plan

import (
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

// rediscoverAfter bounds how often a missing kind makes Refit ask for the cluster's APIs.
const rediscoverAfter = 500 * time.Millisecond

// place begins an observation of each object with its kind and namespace. Of two with one identity, the later wins.
func (r *Observer) place(objects []manifest.Object) ([]*Observation, error) {
	apis, defined, err := r.kindsOf(objects)
	if err != nil {
		return nil, err
	}
	var observed []*Observation
	index := map[object.Key]int{}
	for _, obj := range objects {
		o := &Observation{Object: obj}
		resource, err := apis.Resource(obj.Ref.GVK())
		switch {
		case err == nil:
			o.Resource = &resource
		case errors.Is(err, kube.ErrNotServed):
			o.Unserved = NotServed(obj)
			if own, coming := defined[obj.Ref.GVK()]; coming {
				o.Resource = &own
			}
		case r.Settled:
			r.placeUnreachable(o, err)
		default:
			return nil, fault.Rejected(obj.Ref, err)
		}
		if o.Resource != nil {
			o.Ref = o.Resource.Place(o.Ref, r.Namespace)
		}
		if i, repeated := index[o.Ref.Key()]; repeated {
			o.Repeated, observed[i] = true, o
		} else {
			index[o.Ref.Key()] = len(observed)
			observed = append(observed, o)
		}
	}
	return observed, nil
}

// NotServed returns the Stall for an object whose kind the cluster lacks.
func NotServed(obj manifest.Object) error {
	return fault.Stalled(v1alpha1.ReasonKindNotServed,
		"%s of %s needs the API %s, which the cluster does not serve: install what provides it, or turn it off in the values",
		obj.Ref, obj.Template, obj.Ref.APIVersion)
}

// placeUnreachable sets aside a deployed object whose aggregated API is down, so that the
// others stay in repair: one of them may be that API's server. It keeps its listed identity.
func (r *Observer) placeUnreachable(o *Observation, cause error) {
	namespaced := r.Inventory.Has(kube.Resource{Namespaced: true}.Place(o.Ref, r.Namespace))
	o.Ref = kube.Resource{Namespaced: namespaced}.Place(o.Ref, r.Namespace)
	o.Unserved = fault.Stalled(v1alpha1.ReasonKindNotServed, "%s cannot be checked, because %w. See why with kubectl describe apiservice %s.%s",
		o.Ref, cause, o.Ref.GVK().Version, o.Ref.GVK().Group)
}

// kindsOf returns the cluster's APIs and, if they lack a kind, those that the revision's own CRDs define.
func (r *Observer) kindsOf(objects []manifest.Object) (*kube.APIs, map[schema.GroupVersionKind]kube.Resource, error) {
	apis := r.Target.APIs()
	if !slices.ContainsFunc(objects, func(obj manifest.Object) bool {
		_, err := apis.Resource(obj.Ref.GVK())
		return err != nil
	}) {
		return apis, nil, nil
	}
	if err := r.Target.Client.Cluster().Discover(rediscoverAfter); err != nil {
		return nil, nil, err
	}
	defined, err := DefinedKinds(r.Objects)
	return r.Target.View.APIs(), defined, err
}
