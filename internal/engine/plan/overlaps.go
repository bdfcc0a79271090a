package plan

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/handover"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// observeOverlaps adds temporary policies for each NetworkPolicy that would leave running pods behind.
// Once that has changed, no plan has them any more, so they are pruned with all else that is dropped.
func (r *Observer) observeOverlaps(ctx context.Context, observed []*Observation, around Surroundings) (temporary []*Observation, err error) {
	old := around.droppedWhere(immutable.IsWorkload)
	for _, o := range observed {
		if immutable.IsWorkload(o.Ref.GroupKind()) && o.Live != nil && r.changes(o) {
			old = append(old, o.Live)
		}
	}
	for _, o := range observed {
		if o.Ref.GroupKind() != object.NetworkPolicy || o.Live == nil || r.compare(o).Action != Update || !handover.MovesPolicy(o.Live, o.Intent) {
			continue
		}
		leaves := slices.ContainsFunc(old, func(workload *unstructured.Unstructured) bool {
			return handover.PolicyLeaves(o.Live, o.Intent, workload)
		})
		if !leaves && len(r.Journal.Moves) == 0 {
			continue
		}
		overlaps, err := r.overlapsOf(ctx, o, r.relabels(observed, around))
		if err != nil {
			return nil, err
		}
		o.Overlapped, temporary = len(overlaps) > 0, append(temporary, overlaps...)
	}
	return temporary, nil
}

// relabels pairs each workload that is written with its former self, and a new one with each that is dropped.
func (r *Observer) relabels(observed []*Observation, around Surroundings) (pairs []handover.Relabel) {
	for _, o := range observed {
		if !immutable.IsWorkload(o.Ref.GroupKind()) || o.Intent == nil {
			continue
		}
		formers := around.droppedWhere(immutable.IsWorkload)
		if former := r.orPrevious(o.Live, o.Ref); former != nil {
			formers = []*unstructured.Unstructured{former}
		}
		for _, former := range formers {
			pairs = append(pairs, handover.Relabel{From: former, To: o.Intent})
		}
	}
	return pairs
}

// overlapsOf returns none if one is rejected, as by a quota. The policy then switches at once, as it would with Helm.
func (r *Observer) overlapsOf(ctx context.Context, policy *Observation, relabels []handover.Relabel) (temporary []*Observation, err error) {
	refs, err := r.existingOverlaps(ctx, policy.Ref)
	if err != nil {
		return nil, err
	}
	var earlier []*unstructured.Unstructured
	for _, ref := range refs {
		live, err := r.Target.Client.Get(ctx, ref)
		if err != nil {
			return nil, err
		}
		if live != nil {
			earlier = append(earlier, live)
		}
	}
	overlaps, err := handover.Overlaps(policy.Live, policy.Intent, earlier, relabels)
	if err != nil {
		return nil, err
	}
	for _, overlap := range overlaps {
		encoded, err := manifest.Encode(policy.Template, overlap)
		if err != nil {
			return nil, err
		}
		o := &Observation{Object: encoded, Resource: policy.Resource}
		if err := r.observe(ctx, o); err != nil || cmp.Or(o.Unreadable, o.DryRun.Rejection) != nil {
			return nil, err
		}
		temporary = append(temporary, o)
	}
	return temporary, nil
}

func (r *Observer) existingOverlaps(ctx context.Context, policy object.Ref) (refs []object.Ref, err error) {
	for n := 0; ; n++ {
		ref := handover.OverlapRef(r.Owner, policy, n)
		summary, err := r.Target.View.Child(ctx, ref)
		if apierrors.IsForbidden(err) {
			return refs, nil // The plan reports that for the policy itself.
		}
		switch {
		case summary != nil && summary.Owner == r.Owner:
			refs = append(refs, ref)
		case n > 0 || err != nil: // They are written and pruned in parallel, so a second may be there without the first.
			return refs, err
		}
	}
}

// strayOverlaps finds those that the inventory lacks, as after a restore. No revision names them.
func (r *Observer) strayOverlaps(ctx context.Context, observed []*Observation) (strays []object.Ref, err error) {
	for _, o := range observed {
		if r.Settled || o.Ref.GroupKind() != object.NetworkPolicy || o.Summary == nil {
			continue
		}
		refs, err := r.existingOverlaps(ctx, o.Ref)
		if err != nil {
			return nil, err
		}
		strays = append(strays, refs...)
	}
	return slices.DeleteFunc(strays, func(ref object.Ref) bool {
		_, listed := r.Inventory[ref.Key()]
		return listed
	}), nil
}
