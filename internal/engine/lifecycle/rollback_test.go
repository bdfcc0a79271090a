package lifecycle

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
)

func TestIsHeld(t *testing.T) {
	held := History{{Inputs: v1alpha1.Inputs{Request: "asked", Chart: "failed"}, Hold: &v1alpha1.Hold{Revision: 1, Version: "2.0.0"}}}
	for name, tt := range map[string]struct {
		request, chart, version string
		want                    bool
	}{
		"the same inputs":                   {"asked", "failed", "2.0.0", true},
		"the source is down":                {"asked", "", "", true},
		"the choice follows what runs":      {"asked", "old", "1.0.0", true},
		"an edit":                           {"edited", "failed", "2.0.0", false},
		"a newer version":                   {"asked", "fixed", "2.0.1", false},
		"other content of the same version": {"asked", "fixed", "2.0.0", false},
	} {
		f := Facts{History: held, Inputs: &Inputs{Inputs: v1alpha1.Inputs{Request: tt.request, Chart: tt.chart}, Version: tt.version}}
		if got := isHeld(f); got != tt.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestDescribe(t *testing.T) {
	good := v1alpha1.Revision{Phase: v1alpha1.PhaseDeployed, ChartName: "app", Chart: v1alpha1.ObservedState{Version: "1.1.0"}, Inputs: v1alpha1.Inputs{Request: "a"}}
	for _, tt := range []struct{ chart, version, request, want string }{
		{"app", "1.2.0", "b", "upgrading to app 1.2.0"},
		{"app", "1.1.0-rc.1", "b", "downgrading to app 1.1.0-rc.1"},
		{"app", "1.1.0", "b", "reconfiguring app 1.1.0"},
		{"app", "1.1.0", "a", "applying a new rendering of app 1.1.0"},
		{"fork", "0.1.0", "b", "switching from app to fork 0.1.0"},
	} {
		next := v1alpha1.Revision{Operation: v1alpha1.OperationUpgrade, ChartName: tt.chart, Chart: v1alpha1.ObservedState{Version: tt.version}, Inputs: v1alpha1.Inputs{Request: tt.request}}
		if got := Describe(History{next, good}); got != tt.want {
			t.Errorf("got %q, want %q", got, tt.want)
		}
	}
}

func TestARepeatChangesOnlyWhatTheClockDoes(t *testing.T) {
	began := time.Unix(0, 0)
	revision := v1alpha1.Revision{Number: 1, Operation: v1alpha1.OperationInstall, Phase: v1alpha1.PhaseFinishing, StartedAt: timestamp(began), Digest: "a"}
	f := Facts{
		Now: began.Add(time.Minute), Policy: Policy{Timeout: time.Hour}, History: History{revision},
		Saved: &v1alpha1.ChartReleaseStatus{Conditions: []metav1.Condition{{Type: v1alpha1.ConditionStalled, Reason: v1alpha1.ReasonObjectRefused}}},
	}
	last := After(f, Result{Decision: Decision{Action: Apply, Revision: revision}, Outcome: Outcome{Kind: Stalled, Reason: v1alpha1.ReasonObjectRefused, Message: "rejected"}})
	for _, later := range []time.Duration{2 * time.Minute, 2 * time.Hour} {
		f.Now = began.Add(later)
		repeated := Repeat(f, last)
		if Obstacle(repeated, false) != Obstacle(last, false) || (repeated.History.Latest().Failure != nil) != (later > f.Policy.Timeout) {
			t.Errorf("after %v, the obstacle is %q and the failure %v", later, Obstacle(repeated, false), repeated.History.Latest().Failure)
		}
	}
}
