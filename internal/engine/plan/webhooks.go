package plan

import (
	"context"
	"slices"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/target"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
)

// IsWebhookConfiguration is true for the kinds that put a webhook before other objects.
func IsWebhookConfiguration(kind schema.GroupKind) bool {
	return kind == object.ValidatingWebhooks || kind == object.MutatingWebhooks
}

// OwnWebhookIsDown reports whether err is from one of the release's own webhooks, which its other objects may bring back.
func OwnWebhookIsDown(ctx context.Context, t *target.Target, inventory Inventory, err error) bool {
	if !fault.IsWebhookDown(err) {
		return false
	}
	return slices.ContainsFunc(inventory.Sorted(), func(child v1alpha1.Child) bool {
		if !IsWebhookConfiguration(RefOf(child).GroupKind()) {
			return false
		}
		live, _ := t.Client.Get(ctx, RefOf(child)) // In doubt, err stands.
		return live != nil && t.MayDelete(live) && slices.ContainsFunc(webhooksOf(live), func(webhook admissionregistrationv1.ValidatingWebhook) bool {
			return fault.FailedToCall(err, webhook.Name, addressOf(webhook.ClientConfig))
		})
	})
}

// webhooksOf also reads those that mutate, which have the same name and address.
func webhooksOf(configuration *unstructured.Unstructured) []admissionregistrationv1.ValidatingWebhook {
	return object.Part[[]admissionregistrationv1.ValidatingWebhook](configuration.Object["webhooks"])
}

func addressOf(config admissionregistrationv1.WebhookClientConfig) string {
	if config.Service != nil {
		return "//" + config.Service.Name + "." + config.Service.Namespace + ".svc"
	}
	return ptr.Deref(config.URL, "")
}

// AwaitWebhook postpones a step that one of the release's own webhooks did not answer for.
func (s *Step) AwaitWebhook(err error) { s.Postpone("the release's own webhook: "+err.Error(), true) }
