package lifecycle

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/refit-operator/refit/api/v1alpha1"
)

func edited(result Result) Result {
	result.Inputs, result.Versions = resolves("edit").Inputs, &Versions{}
	return result
}

func TestReadyAndRequeue(t *testing.T) {
	deployed, finishing := revisionOf(1, v1alpha1.PhaseDeployed), revisionOf(2, v1alpha1.PhaseFinishing)
	noChart := stalls(v1alpha1.ReasonSourceUnavailable)
	noChart.ChartUnavailable, noChart.Inputs = true, resolves("same").Inputs
	conflict := Result{Outcome: Outcome{Kind: Transient, After: time.Millisecond}}
	noValues := stalls(v1alpha1.ReasonReferenceNotFound)

	type want struct {
		reason  string // Of Ready, or empty if the status is not saved.
		requeue time.Duration
		retries bool
	}
	for name, c := range map[string]struct {
		latest   v1alpha1.Revision
		failures int
		script   script
		want     want
	}{
		"idle":                               {deployed, 0, nil, want{v1alpha1.ReasonDeployed, 0, false}},
		"an object is no longer ready":       {deployed, 0, script{RepairDrift: ends(Waiting)}, want{v1alpha1.ReasonDegraded, 0, false}},
		"under way, until the heartbeat":     {finishing, 0, script{Apply: ends(Waiting)}, want{v1alpha1.ReasonProgressing, timeout / heartbeats, false}},
		"a first transient error":            {deployed, 0, script{RepairDrift: ends(Transient)}, want{"", 0, true}},
		"a third":                            {deployed, 2, script{RepairDrift: ends(Transient)}, want{v1alpha1.ReasonRetrying, 0, true}},
		"a conflict":                         {deployed, 9, script{RepairDrift: conflict}, want{"", time.Millisecond, false}},
		"a stall that a watch ends":          {deployed, 0, script{Resolve: noValues}, want{v1alpha1.ReasonReferenceNotFound, 0, false}},
		"and a repair that fails once":       {deployed, 0, script{Resolve: noValues, RepairDrift: ends(Transient)}, want{v1alpha1.ReasonReferenceNotFound, 0, true}},
		"and a repair that conflicts":        {deployed, 0, script{Resolve: noValues, RepairDrift: conflict}, want{v1alpha1.ReasonReferenceNotFound, time.Millisecond, false}},
		"and a repair that is rejected":      {deployed, 0, script{Resolve: noValues, RepairDrift: stalls(v1alpha1.ReasonObjectRefused)}, want{v1alpha1.ReasonReferenceNotFound, firstRetry, false}},
		"no chart, and no need for it":       {deployed, 0, script{Resolve: noChart}, want{v1alpha1.ReasonDeployed, time.Minute, false}},
		"no chart for an edit":               {deployed, 0, script{Resolve: edited(noChart)}, want{v1alpha1.ReasonSourceUnavailable, firstRetry, false}},
		"a sweep that fails delays no Ready": {deployed, 0, script{Sweep: ends(Transient)}, want{v1alpha1.ReasonDeployed, 0, true}},
	} {
		f := factsOf(c.latest)
		f.Failures, f.Policy.Repository = c.failures, true
		last, _ := reconcile(t, f, c.script.answer)
		summary := Summarize(last)
		got := want{requeue: summary.RequeueAfter, retries: summary.Error != ""}
		if summary.Save {
			got.reason = conditionOf(summary.Status.Conditions, v1alpha1.ConditionReady).Reason
		}
		if got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestAStallStaysUntilItsRetryHasAnAnswer(t *testing.T) {
	for _, request := range []string{"same", "edit"} {
		resolved := resolves(request)
		resolved.Inputs.Chart = "sha256:newer"
		f := factsOf(revisionOf(1, v1alpha1.PhaseDeployed))
		last, _ := reconcile(t, f, script{Resolve: resolved, Render: stalls(v1alpha1.ReasonRenderFailed)}.answer)
		stalled := Summarize(last).Status

		f.Saved, f.Now = &stalled, noon.Add(time.Minute)
		slow := script{Resolve: resolved, Render: {Outcome: Outcome{Kind: Waiting, Inconclusive: true}}}
		last, _ = reconcile(t, f, slow.answer)
		if next := Summarize(last).Status; !equality.Semantic.DeepEqual(next, stalled) {
			t.Errorf("%s: the status went from %+v to %+v", request, stalled, next)
		}

		f.Generation++
		last, _ = reconcile(t, f, slow.answer)
		if still := conditionOf(Summarize(last).Status.Conditions, v1alpha1.ConditionStalled); still.Status != "" {
			t.Errorf("%s: a new generation is still %+v", request, still)
		}
	}
}

func TestOnlyAttendedTimeCountsTowardTheTimeout(t *testing.T) {
	const beat = timeout / heartbeats
	for name, c := range map[string]struct {
		// The times are since the revision began.
		lastObserved, attendedSince, now time.Duration
		failures                         int
		overdue                          bool
	}{
		"attended throughout":                    {timeout - beat, -time.Hour, timeout, 0, true},
		"attended, with backoff":                 {timeout - 3*beat - time.Second, -time.Hour, timeout, 5, true},
		"down from the start":                    {0, 3 * timeout, 3 * timeout, 0, false},
		"down near the end":                      {timeout - beat, 3 * timeout, 3 * timeout, 0, false},
		"a short restart":                        {timeout - beat, timeout - beat/2, timeout, 0, false},
		"and the time that it was given":         {timeout - beat, timeout - beat/2, timeout + beat/2, 0, true},
		"frozen":                                 {beat, -time.Hour, 2 * timeout, 0, false},
		"down only after the timeout had passed": {timeout, 3 * timeout, 3 * timeout, 0, true},
	} {
		latest := revisionOf(2, v1alpha1.PhaseFinishing)
		latest.LastObservedAt = new(timestamp(noon.Add(c.lastObserved)))
		f := factsOf(latest)
		f.Now, f.AttendedSince, f.Failures = noon.Add(c.now), noon.Add(c.attendedSince), c.failures
		last, _ := reconcile(t, f, script{Apply: ends(Waiting)}.answer)
		summary := Summarize(last)
		if failure := summary.Status.History[0].Failure; (failure != nil) != c.overdue || !summary.Save {
			t.Errorf("%s: the failure is %v, and saving is %t", name, failure, summary.Save)
		}
	}
}

func TestARevisionTimesOutUnderACRDThatDropsTheHeartbeat(t *testing.T) {
	f := factsOf(revisionOf(2, v1alpha1.PhaseFinishing), revisionOf(1, v1alpha1.PhaseDeployed))
	for f.Saved.History[0].Failure == nil {
		if f.Now.After(noon.Add(2 * timeout)) {
			t.Fatalf("no failure after twice the timeout: it now started at %s", f.Saved.History[0].StartedAt)
		}
		last, _ := reconcile(t, f, script{Apply: ends(Waiting)}.answer)
		summary := Summarize(last)
		f.Saved = summary.Status.DeepCopy()
		f.Saved.History[0].LastObservedAt = nil
		f.ReconciledAt, f.Now = f.Now, f.Now.Add(max(summary.RequeueAfter, time.Second))
	}
}

// step runs one reconcile, keeps what the engine keeps of it, and returns the reason of Ready.
func step(t *testing.T, f *Facts, after time.Duration, s script) string {
	t.Helper()
	f.Now = f.Now.Add(after)
	last, _ := reconcile(t, *f, s.answer)
	summary := Summarize(last)
	if summary.Save {
		f.Saved = summary.Status.DeepCopy()
	}
	f.ReconciledAt, f.Failures, f.AttendedSince = f.Now, summary.Failures, summary.AttendedSince
	return conditionOf(f.Saved.Conditions, v1alpha1.ConditionReady).Reason
}

func TestAnAbsenceIsRememberedUntilTheStatusIsSaved(t *testing.T) {
	outage := Result{Outcome: Outcome{Kind: Transient, Message: "connection refused", Final: true}}
	for name, c := range map[string]struct {
		pause  time.Duration
		times  int
		result Result
	}{
		"frozen, and then an error":   {time.Hour, 1, ends(Transient)},
		"frozen, and then a conflict": {time.Hour, 1, Result{Outcome: Outcome{Kind: Transient, After: time.Millisecond}}},
		"the API server is down":      {30 * time.Second, 30, outage},
	} {
		f := factsOf(revisionOf(2, v1alpha1.PhaseFinishing), revisionOf(1, v1alpha1.PhaseDeployed))
		f.Policy.RollBack = true
		step(t, &f, time.Minute, script{Apply: ends(Waiting)})
		for range c.times {
			step(t, &f, c.pause, script{Apply: c.result})
		}
		if step(t, &f, time.Second, script{Apply: ends(Waiting)}); f.Saved.History[0].Failure != nil {
			t.Errorf("%s: the latest revision is %+v", name, f.Saved.History[0])
		}
	}
}

func TestAFailureStaysWhileTheValuesCannotBeRead(t *testing.T) {
	f := factsOf(failed(revisionOf(2, v1alpha1.PhasePreHooks), v1alpha1.ReasonHookFailed), revisionOf(1, v1alpha1.PhaseDeployed))
	step(t, &f, 0, nil)
	for range 2 * quietFailures {
		if reason := step(t, &f, time.Second, script{Resolve: ends(Transient)}); reason != v1alpha1.ReasonHookFailed {
			t.Fatalf("the reason is %s", reason)
		}
	}
}

func TestAHandoverDelaysOrphaningForOneTimeout(t *testing.T) {
	for waited, gone := range map[time.Duration]bool{timeout / 2: false, 2 * timeout: true} {
		f := factsOf(revisionOf(1, v1alpha1.PhaseDeployed))
		f.Deleting, f.DeletedAt, f.Policy.Orphan, f.Handover = true, noon.Add(-waited), true, true
		last, _ := reconcile(t, f, script{RepairDrift: ends(Waiting)}.answer)
		if summary := Summarize(last); summary.Gone != gone || (!gone && summary.RequeueAfter == 0) {
			t.Errorf("after %s: %+v", waited, summary)
		}
	}
}

func TestPostHooksRunEarlyOnceAndAgainIfThatFails(t *testing.T) {
	stuck, failedEarly := ends(Waiting), ends(Waiting)
	stuck.Stuck, failedEarly.FailedEarly = true, true
	f := factsOf(revisionOf(2, v1alpha1.PhaseApplying), revisionOf(1, v1alpha1.PhaseDeployed))
	for i, c := range []struct {
		script script
		phase  v1alpha1.Phase
		early  v1alpha1.EarlyHooks
	}{
		{script{Apply: ends(Waiting)}, v1alpha1.PhaseApplying, ""},
		{script{Apply: stuck, RunHooks: ends(Waiting)}, v1alpha1.PhasePostHooks, v1alpha1.EarlyHooksStarted},
		{script{Apply: stuck, RunHooks: failedEarly}, v1alpha1.PhaseApplying, v1alpha1.EarlyHooksFailed},
		{script{Apply: stuck}, v1alpha1.PhaseApplying, v1alpha1.EarlyHooksFailed},
		{nil, v1alpha1.PhaseDeployed, v1alpha1.EarlyHooksFailed},
	} {
		step(t, &f, time.Second, c.script)
		if latest := f.Saved.History[0]; latest.Phase != c.phase || latest.EarlyHooks != c.early || latest.Failure != nil {
			t.Fatalf("step %d led to %+v", i, latest)
		}
	}
}
