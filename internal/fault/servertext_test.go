package fault

import (
	"errors"
	"strings"
	"testing"
	"time"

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

func TestWorstKeepsTheShortestPause(t *testing.T) {
	worst := Worst(Waiting("a watch"), Polling(time.Minute, "the first"), Polling(time.Second, "the second"))
	if pauseOf(worst) != time.Second || !strings.Contains(worst.Error(), "the first") {
		t.Errorf("got %v after %s", worst, pauseOf(worst))
	}
}

func TestShortage(t *testing.T) {
	for amounts, want := range map[string][2]bool{
		"requested: pods=1, used: pods=3, limited: pods=3":                                {false, false},
		"requested: pods=1, used: pods=4, limited: pods=3":                                {false, true},
		"requested: cpu=1,memory=2Gi, used: cpu=2,memory=0, limited: cpu=2,memory=1000Mi": {true, false},
	} {
		shortage := ShortageIn(`pods "a" is forbidden: exceeded quota: tight, ` + amounts)
		if shortage == nil || [2]bool{shortage.Hopeless(), shortage.Overdrawn()} != want {
			t.Errorf("%s: got %+v", amounts, shortage)
		}
	}
}
