package target

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

// ConnectForUser is Connect where Local is a user's connection. It takes on the release's identity
// if that has one and the user may. Otherwise the user's own serves, and the warning says so.
func (t *Target) ConnectForUser(ctx context.Context) (warning string, err error) {
	t.asCaller = t.Release.Trusted
	if !t.asCaller && !t.Release.IsRemote() {
		t.asCaller, warning, err = t.mustActAsCaller(ctx)
	}
	if err != nil {
		return "", err
	}
	return warning, t.Connect(ctx)
}

func (t *Target) mustActAsCaller(ctx context.Context) (must bool, warning string, err error) {
	caller, namespace := t.Local.As(""), t.Release.Owner.Namespace
	needed := kube.Permission{Verb: "impersonate", Resource: "serviceaccounts", Namespace: namespace, Name: t.Release.Spec.ServiceAccountName}
	allowed := true
	if needed.Name == "" {
		// Without the binding, the operator trusts the namespace or has had no release in it.
		binding, err := caller.Get(ctx, object.NewRef(object.RoleBinding, namespace, editBinding))
		allowed = !apierrors.IsForbidden(err)
		if allowed && binding == nil {
			return true, "", err
		}
		needed = kube.Permission{Verb: "impersonate", Resource: "users", Name: "refit:" + namespace}
	}
	missing, err := caller.Missing(ctx, []kube.Permission{needed})
	if err != nil || (allowed && len(missing) == 0) {
		return false, "", err
	}
	return true, fmt.Sprintf("you may not act as %s, so your permissions were checked and not the release's", needed.Name), nil
}

// Identity says, for a message, whose permissions Client has.
func (t *Target) Identity() string {
	if t.asCaller {
		return "you for this plan"
	}
	return t.Client.Identity()
}
