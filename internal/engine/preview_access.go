package engine

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

// connectAsRelease takes on the release's identity if it has one and the caller may. Otherwise the caller's own serves.
func (p *previewing) connectAsRelease(ctx context.Context) (err error) {
	if p.asCaller = p.Trusted; !p.asCaller && !p.isRemote() {
		if p.asCaller, err = p.mustActAsCaller(ctx); err != nil {
			return err
		}
	}
	if p.asCaller {
		p.Trusted, p.Spec.ServiceAccountName = true, ""
	}
	return p.connect(ctx)
}

func (p *previewing) mustActAsCaller(ctx context.Context) (bool, error) {
	caller, namespace := p.engine.Local.As(""), p.Owner.Namespace
	right := kube.Permission{Verb: "impersonate", Resource: "serviceaccounts", Namespace: namespace, Name: p.Spec.ServiceAccountName}
	allowed := true
	if right.Name == "" {
		// Without the binding, the operator trusts the namespace or has had no release in it.
		binding, err := caller.Get(ctx, object.NewRef(object.RoleBinding, namespace, editBinding))
		if allowed = !apierrors.IsForbidden(err); allowed && binding == nil {
			return true, err
		}
		right = kube.Permission{Verb: "impersonate", Resource: "users", Name: "refit:" + namespace}
	}
	missing, err := caller.Missing(ctx, []kube.Permission{right})
	if err != nil || (allowed && len(missing) == 0) {
		return false, err
	}
	p.out.Warnings = append(p.out.Warnings, fmt.Sprintf("you may not act as %s, so your rights were checked and not the release's", right.Name))
	return true, nil
}

// explainDenial names the caller if it is the caller's rights that fall short.
func (p *previewing) explainDenial(denied error) error {
	if !p.asCaller {
		return denied
	}
	return fault.Stalled(v1alpha1.ReasonPermissionDenied, "%s", strings.ReplaceAll(denied.Error(), p.client.Identity(), "you for this plan"))
}
