// Package ssa writes children by server-side apply, and decides which of their fields are left to others.
package ssa

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

// formerManagers are the tools from which an adopted object's fields are taken over.
var formerManagers = []string{
	"helm", "helm-operator", "helm-controller", "kustomize-controller", "argocd-controller",
	"kubectl", "kubectl-create", "kubectl-client-side-apply", "before-first-apply",
}

// Result is the outcome of a write, or of a dry run.
type Result struct {
	Object *unstructured.Unstructured
	// Unknown lists the fields that were left out because the server has no such field.
	Unknown []string
	// sent is the intent without those fields.
	sent *unstructured.Unstructured
}

// Write applies intent as all the fields that Refit owns in live, or creates the object if live is nil.
func Write(ctx context.Context, client kube.Client, intent, live *unstructured.Unstructured) (result Result, err error) {
	err = client.RetryApply(ctx, live, func(now *unstructured.Unstructured) (err error) {
		result, err = write(ctx, client, intent, now)
		return err
	})
	return result, err
}

func write(ctx context.Context, client kube.Client, intent, live *unstructured.Unstructured) (Result, error) {
	if live == nil {
		return applyKnown(ctx, client, intent, nil)
	}
	adopting := object.OwnerOf(live) != object.OwnerOf(intent)
	live, err := prepare(ctx, client, intent, live)
	if err != nil {
		return Result{}, err
	}
	if result, done, err := spareRepeats(ctx, client, intent, live); done || err != nil {
		return result, err
	}
	result, live, err := applyOver(ctx, client, intent, live)
	if apierrors.IsInvalid(err) && sameIntent(intent, live) {
		result, err = displace(ctx, client, intent, live, err)
	}
	if err != nil {
		return Result{}, err
	}
	// A tool that restored the object, or whose keys were spared, shares its fields, and would keep those that the chart later drops.
	result.Object, err = SetManagers(ctx, client, result.Object, func(o fields.Ownership) ([]metav1.ManagedFieldsEntry, error) {
		return o.Unshare(func(m fields.Manager) bool { return m.Restored() || (adopting && isFormer(o, m)) })
	})
	return result, err
}

// applyOver applies intent, and gets past the rejections that are due to how live
// was written and not to what intent says. It also returns live as it then found it.
func applyOver(ctx context.Context, client kube.Client, intent, live *unstructured.Unstructured) (Result, *unstructured.Unstructured, error) {
	result, err := applyKnown(ctx, client, intent, live)
	if fault.NamesDroppedVersion(err) {
		if live, err = SetManagers(ctx, client, live, fields.Ownership.AtLiveVersion); err == nil {
			result, err = applyKnown(ctx, client, intent, live)
		}
	}
	if emptiesToNull(intent, live, err) {
		if live, err = empty(ctx, client, intent, live); err == nil {
			live, err = prepare(ctx, client, intent, live)
		}
		if err == nil {
			result, err = applyKnown(ctx, client, intent, live)
		}
	}
	return result, live, err
}

// Validate asks the server whether it would accept Write.
func Validate(ctx context.Context, client kube.Client, intent, live *unstructured.Unstructured) (result Result, err error) {
	err = client.RetryApply(ctx, live, func(now *unstructured.Unstructured) (err error) {
		result, err = applyKnown(ctx, client.DryRun(), intent, now)
		return err
	})
	if fault.NamesDroppedVersion(err) || emptiesToNull(intent, live, err) {
		// No dry run over live gets past these, so intent is judged alone. As its name is taken, AlreadyExists means success.
		if _, err = client.DryRun().Create(ctx, result.sent); apierrors.IsAlreadyExists(err) {
			err = nil
		}
	}
	return result, err
}

// NeedsPreparation reports whether Write changes live before it applies. A dry
// run cannot, so it may reject what Write would get through.
func NeedsPreparation(intent, live *unstructured.Unstructured) bool {
	return len(leftovers(intent, live)) > 0 || object.OwnerOf(live) != object.OwnerOf(intent)
}

// prepare makes Refit the owner of the fields that its apply is to remove.
func prepare(ctx context.Context, client kube.Client, intent, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	live, err := SetManagers(ctx, client, live, func(o fields.Ownership) ([]metav1.ManagedFieldsEntry, error) {
		return o.Absorb(func(m fields.Manager) bool { return Absorbs(intent, live, m) })
	})
	if err != nil {
		return nil, err
	}
	stale := leftovers(intent, live)
	return SetManagers(ctx, client, live, func(o fields.Ownership) ([]metav1.ManagedFieldsEntry, error) { return o.Seize(stale) })
}

// Absorbs reports whether writing intent takes over all the fields that manager owns in live.
func Absorbs(intent, live *unstructured.Unstructured, manager fields.Manager) bool {
	adopting := object.OwnerOf(live) != object.OwnerOf(intent)
	return manager.Manager == fields.PatchManager ||
		(adopting && manager.Subresource == "" && isFormer(fields.Of(live), manager) && !holdsData(live, manager))
}

// holdsData is true for the writers of a Secret or ConfigMap that no chart made. Their keys may exist nowhere else.
func holdsData(live *unstructured.Unstructured, manager fields.Manager) bool {
	kind := live.GroupVersionKind().GroupKind()
	_, byHelm := live.GetAnnotations()["meta.helm.sh/release-name"]
	return (kind == object.Secret || kind == object.ConfigMap) && !byHelm && !strings.HasPrefix(manager.Manager, "helm")
}

// isFormer also knows Helm by its annotation: embedded in another tool, it writes under that tool's name.
func isFormer(ownership fields.Ownership, manager fields.Manager) bool {
	return slices.Contains(formerManagers, manager.Manager) || ownership.Annotated(manager.Manager, "meta.helm.sh/release-name")
}

// displace repairs a list item whose key somebody changed, as in a Service's
// port. The changed item is theirs, and ours cannot stand beside it.
func displace(ctx context.Context, client kube.Client, intent, live *unstructured.Unstructured, rejection error) (Result, error) {
	reclaimed, err := SetManagers(ctx, client, live, func(o fields.Ownership) ([]metav1.ManagedFieldsEntry, error) {
		return o.Reclaim(o.Lost(intent.Object))
	})
	switch {
	case err != nil:
		return Result{}, err
	case reclaimed == live:
		return Result{}, rejection
	default:
		return applyKnown(ctx, client, intent, reclaimed)
	}
}

// SetManagers replaces the managedFields of live with what change returns, unless that is nil.
func SetManagers(ctx context.Context, client kube.Client, live *unstructured.Unstructured,
	change func(fields.Ownership) ([]metav1.ManagedFieldsEntry, error),
) (result *unstructured.Unstructured, err error) {
	err = client.RetryApply(ctx, live, func(now *unstructured.Unstructured) error {
		managed, err := change(fields.Of(now))
		if err != nil || managed == nil {
			result = now
			return err
		}
		result, err = patchManagers(ctx, client, now, managed)
		return err
	})
	return result, err
}

func patchManagers(ctx context.Context, client kube.Client, live *unstructured.Unstructured, managed []metav1.ManagedFieldsEntry) (*unstructured.Unstructured, error) {
	return client.Patch(ctx, object.RefOf(live), live, kube.Patch{Metadata: kube.PatchMetadata{ManagedFields: managed}})
}

func sameIntent(intent, live *unstructured.Unstructured) bool {
	return intent.GetAnnotations()[object.AnnotationIntent] == live.GetAnnotations()[object.AnnotationIntent]
}
