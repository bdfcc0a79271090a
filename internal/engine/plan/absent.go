package plan

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/refit-operator/refit/internal/kube/object"
)

// From minListed new objects of one kind and namespace, a list is cheaper than reading each, unless it has many times as many.
const (
	minListed       = 3
	listedPerObject = 20
)

// findAbsent spares the reads of objects that a list shows not to exist.
func (r *Observer) findAbsent(ctx context.Context, open []*Observation) {
	scopes := map[object.Ref][]*Observation{}
	for _, o := range open {
		if scope := (object.Ref{APIVersion: o.Ref.APIVersion, Kind: o.Ref.Kind, Namespace: o.Ref.Namespace}); o.Summary == nil {
			scopes[scope] = append(scopes[scope], o)
		}
	}
	var group errgroup.Group
	group.SetLimit(Parallelism)
	for scope, unseen := range scopes {
		if len(unseen) < minListed {
			continue
		}
		group.Go(func() error {
			names, err := r.Target.Client.Names(ctx, scope, listedPerObject*len(unseen))
			for _, o := range unseen {
				o.absent = names != nil && !names.Has(o.Ref.Name)
			}
			return err
		})
	}
	_ = group.Wait() // The release need not be allowed to list. Each object is then read.
}
