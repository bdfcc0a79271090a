package ssa

import (
	"context"
	"encoding/json"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

// emptiesToNull finds the rejection of a custom resource in which the chart has
// emptied a map or list. An apply that removes the last entry leaves null, which the schema forbids.
func emptiesToNull(intent, live *unstructured.Unstructured, rejection error) bool {
	return live != nil && fault.RejectsNull(rejection) && len(emptied(intent, live)) > 0
}

// emptied returns the maps and lists of the spec that are empty in intent, and in live contain only Refit's entries.
func emptied(intent, live *unstructured.Unstructured) (found []fields.Pointer) {
	ownership := fields.Of(live)
	for _, field := range fields.Empties(intent.Object) {
		if value, _ := field.Get(live.Object); field[0] == "spec" && !fields.IsEmpty(value) && ownership.Ours(field) && len(ownership.Others(field)) == 0 {
			found = append(found, field)
		}
	}
	return found
}

// empty clears those maps and lists with a patch, as the apply could not.
func empty(ctx context.Context, client kube.Client, intent, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	after := live.DeepCopy()
	for _, field := range emptied(intent, live) {
		value, _ := field.Get(intent.Object)
		field.Set(after.Object, value)
	}
	// Decoded JSON always encodes.
	from, _ := json.Marshal(live.Object)
	to, _ := json.Marshal(after.Object)
	var patch map[string]any
	body, err := jsonpatch.CreateMergePatch(from, to)
	if err == nil {
		err = utiljson.Unmarshal(body, &patch)
	}
	if err != nil {
		return nil, fmt.Errorf("making a patch: %w", err)
	}
	spec, _ := patch["spec"].(map[string]any)
	return client.Patch(ctx, object.RefOf(live), live, kube.Patch{Spec: spec})
}
