package engine

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
)

// stuck is a release whose every attempt ends the same way, with a simulated clock.
type stuck struct {
	backoff
	requests int
	// after is the requeue that the lifecycle asks for.
	after  time.Duration
	probed bool

	now   time.Time
	cured bool
	// made has the time of each request.
	made []time.Time
}

// reconcile returns the requeue, or zero once an attempt has succeeded.
func (s *stuck) reconcile(reason string) time.Duration {
	did, meter := s.consult(context.Background(), s.now), &kube.Meter{}
	if did != leaveAlone {
		meter.Requests.Add(int64(s.requests))
		s.made = append(s.made, slices.Repeat([]time.Time{s.now}, s.requests)...)
		if s.cured {
			return 0
		}
	}
	var probe fault.Probe
	if s.probed {
		probe = func(context.Context) bool { s.made = append(s.made, s.now); return !s.cured }
	}
	return s.note(lifecycle.Facts{
		Now: s.now, Saved: &v1alpha1.ChartReleaseStatus{Conditions: []metav1.Condition{{Type: v1alpha1.ConditionStalled, Reason: v1alpha1.ReasonTimedOut}}},
		Results: lifecycle.Results{{Outcome: lifecycle.Outcome{Kind: lifecycle.Stalled, Reason: reason, Message: "request " + s.now.String()}}},
	}, did, meter, probe, s.after)
}

func (s *stuck) runFor(period time.Duration, reason string) (stillStuck bool) {
	for end := s.now.Add(period); s.now.Before(end); {
		after := s.reconcile(reason)
		if after == 0 {
			return false
		}
		s.now = s.now.Add(after)
	}
	return true
}

func TestBackoff(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := &stuck{requests: 1 + random.IntN(70), after: time.Duration(1+random.IntN(60)) * time.Second, probed: seed%2 == 0, now: time.Unix(0, 0)}
		s.runFor(5*time.Minute, "rejected")
		s.made = nil
		const period = 10 * time.Hour
		s.runFor(period, "rejected")
		if rate := float64(len(s.made)) / period.Minutes(); rate > 2 || rate < 0.5 {
			t.Errorf("seed %d: %.1f requests a minute", seed, rate)
		}
		patience := time.Duration(s.requests+2) * time.Minute
		if s.probed {
			patience = 2 * time.Minute
		}
		s.cured = true
		if s.runFor(patience, "rejected") {
			t.Errorf("seed %d: it did not go on within %v", seed, patience)
		}
	}
}

func TestOnlyANewObstacleEndsTheBackoff(t *testing.T) {
	s := &stuck{requests: 30, after: time.Second, now: time.Unix(0, 0)}
	s.runFor(time.Minute, "one")
	s.runFor(5*time.Minute, "another")
	for _, tt := range []struct {
		reason string
		eager  bool
	}{{"one", false}, {"a third", true}} {
		if after := s.reconcile(tt.reason); (after == s.after) != tt.eager {
			t.Errorf("after %q, the requeue is %v", tt.reason, after)
		}
	}
}
