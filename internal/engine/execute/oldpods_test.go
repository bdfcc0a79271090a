package execute

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyAnOldPodThatWasJustDeletedHoldsUpTests(t *testing.T) {
	now := time.Now()
	began := now.Add(-time.Minute)
	deleted := func(age, since time.Duration, grace int64) metav1.ObjectMeta {
		return metav1.ObjectMeta{
			CreationTimestamp: metav1.NewTime(now.Add(-age)), DeletionGracePeriodSeconds: &grace,
			DeletionTimestamp: new(metav1.NewTime(now.Add(time.Duration(grace)*time.Second - since))),
		}
	}
	for name, c := range map[string]struct {
		pod  metav1.ObjectMeta
		want bool
	}{
		"running":             {metav1.ObjectMeta{}, false},
		"just deleted":        {deleted(time.Hour, time.Second, 30), true},
		"a long grace period": {deleted(time.Hour, routingLag, 3600), false},
		"stuck on its node":   {deleted(time.Hour, 50*time.Second, 30), false},
		"of this revision":    {deleted(time.Second, 0, 30), false},
	} {
		if got := mayStillAnswer(&corev1.Pod{ObjectMeta: c.pod}, began, now); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
