package fault

import (
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestIsFlaw(t *testing.T) {
	job := schema.GroupKind{Group: "batch", Kind: "Job"}
	for name, c := range map[string]struct {
		err  error
		want bool
	}{
		"invalid":                   {apierrors.NewInvalid(job, "migrate", nil), true},
		"invalid, with an odd name": {apierrors.NewInvalid(job, "access-denied", nil), true},
		"of the wrong type":         {errors.New("failed to create typed patch object: .spec.replicas: expected numeric"), true},
		"a webhook's denial":        {apierrors.NewBadRequest(`admission webhook "gate" denied the request: no`), false},
		"a policy's denial":         {apierrors.NewBadRequest(`ValidatingAdmissionPolicy 'gate' with binding 'gate' denied request: no`), false},
		"a transient error":         {apierrors.NewTimeoutError("slow", 1), false},
		"no error":                  {nil, false},
	} {
		if got := IsFlaw(c.err); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
