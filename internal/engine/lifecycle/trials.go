package lifecycle

import (
	"fmt"
	"time"

	"github.com/refit-operator/refit/api/v1alpha1"
)

// Once its objects are ready, an install or upgrade may have two trials to pass: its tests, and a period of stability.

// passTrial takes the latest revision to its next trial, or marks it deployed.
func (f *Facts) passTrial() {
	latest := f.History.Latest()
	switch {
	case latest.Operation != v1alpha1.OperationInstall && latest.Operation != v1alpha1.OperationUpgrade:
		f.markDeployed()
	case f.Policy.Test && latest.Phase != v1alpha1.PhaseTesting:
		enter(latest, v1alpha1.PhaseTesting)
		latest.EarlyHooks = ""
	case f.Policy.StableFor > 0:
		enter(latest, v1alpha1.PhaseStabilizing)
		latest.CrashFreeSince = new(timestamp(f.Now))
	default:
		f.markDeployed()
	}
}

// waiveTests lets a revision finish whose tests have been turned off since they began, or whose failure is now ignored.
func (f Facts) waiveTests() {
	switch latest := f.History.Latest(); {
	case latest == nil, latest.Phase != v1alpha1.PhaseTesting:
	case !f.Policy.Test:
		enter(latest, v1alpha1.PhaseFinishing)
		latest.Failure, latest.FailedAt, latest.StartedAt = nil, nil, timestamp(f.Now)
	case f.Policy.IgnoreTestFailures && HookFailed(latest):
		latest.Failure, latest.FailedAt, latest.StartedAt = nil, nil, timestamp(f.Now)
	}
}

// stabilize fails a revision only for a crash. Objects that are merely not ready, as when an HPA adds pods, begin the period again.
func stabilize(f Facts, _ State) Decision {
	latest := f.History.Latest()
	switch applied := f.Results.ofRevision(Apply, latest); {
	case !applied.taken():
		return f.onceFor(Apply, latest, "the revision's objects must stay ready")
	case applied.Kind == Waiting:
		return f.onceFor(CheckStability, latest, "an object is no longer ready")
	case applied.Kind == Done && f.isStable():
		return f.onceFor(CheckStability, latest, "the period is over, but a short crash may have gone unseen")
	default:
		return Decision{}
	}
}

// stableAt returns when the latest revision will have been ready for long enough, or zero if it is not ready.
func (f Facts) stableAt() time.Time {
	latest := f.History.Latest()
	if StateOf(f) != StateStabilizing || latest.ReadySince == nil {
		return time.Time{}
	}
	return latest.ReadySince.Add(f.Policy.StableFor)
}

func (f Facts) isStable() bool { return !f.stableAt().IsZero() && !f.Now.Before(f.stableAt()) }

// noteReadiness begins the period, or breaks it off.
func (f Facts) noteReadiness(applied Result) {
	switch latest := f.History.Latest(); {
	case applied.Kind == Done && latest.ReadySince == nil:
		latest.ReadySince = new(timestamp(f.Now))
	case applied.Kind == Waiting && !applied.Inconclusive:
		latest.ReadySince = nil
	}
}

// failUnstable leaves the revision under way: unless it is rolled back, it finishes after a whole period without a crash.
func (f Facts) failUnstable(crash Result) {
	latest, now := f.History.Latest(), new(timestamp(f.Now))
	latest.Failure = failure(v1alpha1.ReasonUnstable,
		fmt.Sprintf("%s %s did not stay healthy for %s: %s", latest.ChartName, latest.Chart.Version, f.Policy.StableFor, crash.Message))
	latest.Failure.Log, latest.FailedAt, latest.CrashFreeSince = crash.Log, now, now
	if latest.ReadySince != nil {
		latest.ReadySince = now
	}
}

func isUnstable(r *v1alpha1.Revision) bool {
	return r.Failure != nil && r.Failure.Reason == v1alpha1.ReasonUnstable
}
