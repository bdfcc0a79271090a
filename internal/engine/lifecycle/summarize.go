package lifecycle

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
)

const (
	// quietStart is how long a new revision may wait without its status saying for what. Most are done by then.
	quietStart = 3 * time.Second
	// quietFailures is how many transient errors in a row stay out of the status.
	quietFailures = 2
)

// Summary is what follows from a reconcile.
type Summary struct {
	// Status is the next one, but for the inventory, the warnings and the handover, which are as they were saved.
	Status v1alpha1.ChartReleaseStatus
	// Save is false if Status is not worth a write, or cannot be written.
	Save bool
	// RequeueAfter is zero if only a watch is to enqueue the release.
	RequeueAfter time.Duration
	// Error is the message of a transient error. The release is then requeued with backoff.
	Error string
	// Failures and AttendedSince are for the next reconcile's Facts.
	Failures      int
	AttendedSince time.Time
	// Idle is true if all is done, and Gone if the finalizer has been removed.
	Idle, Gone bool
	// Conclusive is true if the conditions say what became of the inputs.
	Conclusive bool
}

// Summarize derives the status and the requeue from the facts at the end of a reconcile.
func Summarize(f Facts) Summary {
	if f.Results.of(Finalize).Kind == Done || f.Results.of(Orphan).Kind == Done {
		return Summary{Gone: true}
	}
	verdict := f.Verdict()
	history, nextBeat := f.beat()
	summary := Summary{Status: f.status(verdict), Save: true, Conclusive: !f.inconclusive()}
	summary.Status.History = history
	summary.Idle = !verdict.taken() && f.Results.of(Connect).Kind == Done
	summary.Error = f.Results.last(func(r Result) bool { return r.Kind == Transient && !r.isRoutine() }).Message
	summary.RequeueAfter = soonest(f.requeue(), nextBeat)
	if summary.Error != "" {
		summary.Failures = f.Failures + 1
	} else if verdict.isRoutine() {
		summary.Failures = f.Failures
	}

	summary.AttendedSince = f.AttendedSince
	if f.Results.last(func(r Result) bool { return r.Final && !r.isRoutine() }).taken() {
		summary.AttendedSince = f.Now // An operator that cannot write is as good as absent.
	}

	quietFor := f.quietFor(verdict, &summary.Status)
	if f.Results.unsaved() || quietFor > 0 || verdict.isRoutine() || (verdict.Kind == Transient && f.Failures < quietFailures) {
		summary.Save, summary.Conclusive, summary.RequeueAfter = false, false, soonest(summary.RequeueAfter, quietFor)
	}
	return summary
}

// Interim returns the status to save in the middle of a reconcile, before writes that depend on it. awaited names their objects.
func Interim(f Facts, awaited string) v1alpha1.ChartReleaseStatus {
	latest := f.History.Latest()
	if latest == nil || latest.Phase == v1alpha1.PhaseDeployed {
		status := *f.Saved
		status.History = f.History
		return status
	}
	f.Results = append(slices.Clip(f.Results), Result{
		Decision: Decision{Action: Apply, Revision: *latest},
		Outcome:  Outcome{Kind: Waiting, Message: "waiting for " + awaited, Inconclusive: true},
	})
	return f.status(f.Verdict())
}

func (f Facts) status(verdict Result) v1alpha1.ChartReleaseStatus {
	status := *f.Saved
	status.History, status.ObservedGeneration = f.History, f.Generation
	if deployed := f.History.Deployed(); deployed != nil {
		status.ObservedState = deployed.Chart
	}
	if versions := f.Results.of(Resolve).Versions; versions != nil && versions.Unlisted == nil {
		status.AvailableVersion = versions.Newer
	}
	status.Conditions, status.RollbackRequest = f.conditions(verdict), answerRequest(f)
	status.PendingPlan, status.NextWindow, status.TestRequest = f.pendingPlan(), f.nextWindow(status.Conditions), f.answerTest()
	switch {
	case !awaitsRollout(status.Conditions):
		status.AwaitedRollout = ""
	case f.Queued():
		status.AwaitedRollout = f.Results.of(AskForTurn).Rollout
	}
	if conditionOf(status.Conditions, v1alpha1.ConditionReady).Status == metav1.ConditionTrue && !f.held() {
		status.ReconciledVersion, status.ReconciledBy = f.reconciledVersion(), f.Operator.Name
	}
	return status
}

// quietFor returns for how long the status need not be saved: early in a revision, while only the details of its waiting are new.
func (f Facts) quietFor(verdict Result, next *v1alpha1.ChartReleaseStatus) time.Duration {
	latest, saved := f.History.Latest(), History(f.Saved.History).Latest()
	if verdict.Kind != Waiting || f.News || latest == nil || saved == nil || latest.Phase != v1alpha1.PhaseFinishing {
		return 0
	}
	reason := func(status *v1alpha1.ChartReleaseStatus) string {
		return conditionOf(status.Conditions, v1alpha1.ConditionReady).Reason
	}
	if f.History.AheadOf(f.Saved.History) || saved.Inputs != latest.Inputs || !saved.StartedAt.Equal(&latest.StartedAt) ||
		f.Saved.ObservedGeneration != f.Generation || isRequestOpen(f) || reason(f.Saved) != reason(next) {
		return 0
	}
	return max(latest.StartedAt.Add(quietStart).Sub(f.Now), 0)
}
