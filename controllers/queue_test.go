package controllers

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
)

func statusWith(condition, reason string) *v1alpha1.ChartReleaseStatus {
	return &v1alpha1.ChartReleaseStatus{ObservedGeneration: 1, Conditions: []metav1.Condition{{Type: condition, Status: metav1.ConditionTrue, Reason: reason}}}
}

var (
	ready       = statusWith(v1alpha1.ConditionReady, v1alpha1.ReasonDeployed)
	progressing = statusWith(v1alpha1.ConditionReconciling, v1alpha1.ReasonProgressing)
	retrying    = statusWith(v1alpha1.ConditionReconciling, v1alpha1.ReasonRetrying)
	stalled     = statusWith(v1alpha1.ConditionStalled, v1alpha1.ReasonObjectRefused)
)

func TestFirstPriority(t *testing.T) {
	for name, tt := range map[string]struct {
		generation int64
		status     *v1alpha1.ChartReleaseStatus
		want       int
	}{
		"new":       {1, &v1alpha1.ChartReleaseStatus{}, arrival},
		"edited":    {2, ready, urgent},
		"under way": {1, progressing, urgent},
		"ready":     {1, ready, routine},
		"stalled":   {1, stalled, routine},
		"failing":   {1, retrying, routine},
	} {
		if got := firstPriority(tt.generation, tt.status); got != tt.want {
			t.Errorf("%s: got %d, want %d", name, got, tt.want)
		}
	}
}

func TestNextPriority(t *testing.T) {
	const kept = 100
	for name, tt := range map[string]struct {
		status   *v1alpha1.ChartReleaseStatus
		after    time.Duration
		failures int
		want     int
	}{
		"a conflict":               {ready, 20 * time.Millisecond, 0, kept},
		"a conflict after a stall": {stalled, 20 * time.Millisecond, 0, kept},
		"a period":                 {ready, time.Minute, 0, routine},
		"a poll under way":         {progressing, time.Second, 0, urgent},
		"a stall":                  {stalled, 3 * time.Second, 0, retry},
		"a first failure":          {ready, 0, 1, kept},
		"a second failure":         {progressing, 0, 2, retry},
	} {
		got := kept
		if priority := nextPriority(tt.status, tt.after, tt.failures); priority != nil {
			got = *priority
		}
		if got != tt.want {
			t.Errorf("%s: got %d, want %d", name, got, tt.want)
		}
	}
}
