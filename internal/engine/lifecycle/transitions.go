package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/fault"
)

// MaxMessage bounds the messages of conditions and failures, in bytes.
const MaxMessage = 4096

// After returns the facts once an action has ended. Every change of a revision's phase or failure is made here.
func After(f Facts, result Result) Facts {
	f.History, f.Results = slices.Clone(f.History), append(slices.Clip(f.Results), result)
	f.Inputs, f.Draft = cmp.Or(result.Inputs, f.Inputs), cmp.Or(result.Draft, f.Draft)
	if result.Final {
		return f
	}
	latest := f.History.Latest()
	if result.Action == RunHooks {
		latest.HooksDone = max(latest.HooksDone, result.HooksDone)
	}
	if result.Action == Apply && latest.Phase == v1alpha1.PhaseStabilizing {
		f.noteReadiness(result)
	}
	switch {
	case result.Kind == Done:
		f.complete(result)
	case result.Reason == v1alpha1.ReasonUnstable:
		f.failUnstable(result)
	case result.Action == RunHooks && result.Reason == v1alpha1.ReasonHookFailed:
		f.failHook(result)
	case result.Action == Apply && result.Stuck && latest.Phase == v1alpha1.PhaseApplying && latest.EarlyHooks == "":
		latest.Phase, latest.EarlyHooks = v1alpha1.PhasePostHooks, v1alpha1.EarlyHooksStarted
	case result.Action == RunHooks && result.FailedEarly:
		latest.Phase, latest.EarlyHooks = v1alpha1.PhaseApplying, v1alpha1.EarlyHooksFailed
	case UnderWay(latest) && !result.isRoutine() && (result.isFor(latest) && result.Action.Writes() || result.Action == Connect && result.Kind == Stalled):
		// Out of reach counts too, or the revision would keep its turn in a rollout for ever.
		f.judgeDelay(result.Outcome)
	}
	return f
}

// complete makes the transition that follows an action which is done.
func (f *Facts) complete(result Result) {
	latest := f.History.Latest()
	switch result.Action {
	case Restore:
		f.restore(result.Restored)
	case Confirm:
		f.confirm(result)
		f.RenderedAt = f.Now
	case Begin:
		result.Revision.Secret, result.Revision.Digest = result.Secret, result.Digest
		f.History, f.RenderedAt = f.History.push(result.Revision), f.Now
	case RunHooks, CleanUpHooks:
		if result.Skipped || (result.Action == CleanUpHooks && !HookFailed(latest)) {
			f.leaveHooks(result.Hooks)
		}
	case Apply:
		if latest.Phase == v1alpha1.PhaseApplying {
			latest.Phase = v1alpha1.PhasePostHooks // Those that succeeded early stay done.
		}
	case Prune:
		if result.isFor(latest) && latest.Phase != v1alpha1.PhaseDeployed {
			f.passTrial()
		}
	case CheckStability:
		if f.isStable() {
			f.markDeployed()
		}
	case RollBack:
		f.History = f.History.push(result.Hooks.Begin(undoFailure(*f, result.Revision)))
	case RollBackOnRequest:
		f.History = beginRequested(*f, result)
	case FindObjects:
		if draft := result.Draft; draft != nil {
			f.History = f.History.push(v1alpha1.Revision{
				Number: draft.Number, Operation: v1alpha1.OperationAdopt, Phase: draft.Hooks.firstDeletePhase(), StartedAt: timestamp(f.Now),
				ChartName: draft.ChartName, Chart: draft.Chart, Secret: result.Secret, Digest: result.Digest,
			})
		}
	case BeginUninstall:
		// The delete hooks are those of the revision whose objects run.
		latest.Secret, latest.Digest, latest.Chart = result.Revision.Secret, result.Revision.Digest, result.Revision.Chart
		latest.Failure, latest.StartedAt, latest.LastObservedAt, latest.EarlyHooks = nil, timestamp(f.Now), nil, ""
		enter(latest, result.Hooks.firstDeletePhase())
	case Uninstall:
		if latest != nil {
			enter(latest, v1alpha1.PhasePostDelete)
		}
	case None, StandBy, Connect, Resolve, CheckStored, Render, CheckDependencies, Assess, AskForTurn, Inspect, RepairDrift, RunTests, Sweep, AwaitDependents, Finalize, Orphan:
	}
}

func enter(r *v1alpha1.Revision, phase v1alpha1.Phase) { r.Phase, r.HooksDone = phase, 0 }

func (f *Facts) leaveHooks(hooks Hooks) {
	r := f.History.Latest()
	switch r.Phase {
	case v1alpha1.PhasePreHooks:
		enter(r, hooks.phaseAfterPreHooks(r.Operation))
	case v1alpha1.PhasePostHooks:
		enter(r, v1alpha1.PhaseFinishing)
	case v1alpha1.PhaseTesting:
		if r.Failure == nil && f.overdue() { // A test that hung is ignored, and must not use up the time of the next trial.
			r.StartedAt = timestamp(f.Now)
		}
		f.passTrial()
	case v1alpha1.PhasePreDelete:
		enter(r, v1alpha1.PhaseDeleting)
		r.Failure = nil
	case v1alpha1.PhasePostDelete:
		r.Failure = nil
	case v1alpha1.PhaseApplying, v1alpha1.PhaseFinishing, v1alpha1.PhaseStabilizing, v1alpha1.PhaseDeployed, v1alpha1.PhaseSuperseded, v1alpha1.PhaseAbandoned, v1alpha1.PhaseDeleting:
	}
}

// HistoryOf returns the history of a release of which one stored revision is known, and whether its objects have been applied.
func HistoryOf(revision v1alpha1.Revision, applied bool) History {
	revision.Phase = v1alpha1.PhaseApplying
	if applied {
		revision.Phase = v1alpha1.PhaseDeployed
	}
	return History{revision}
}

// restore gives a revision that was under way its whole timeout again. One that was overdue stays so.
func (f *Facts) restore(history History) {
	known := len(f.History) > 0 // Only the revisions' content was still missing.
	if len(history) > 0 {
		f.History = slices.Clone(history)
	}
	if known {
		return
	}
	for i := range f.History {
		entry := &f.History[i]
		entry.StartedAt = timestamp(f.Now)
		if entry.Failure != nil && !gaveUp(entry) {
			entry.StartedAt = timestamp(f.Now.Add(-f.Policy.Timeout))
		}
	}
}

// confirm lets the current revision stand for the new inputs too.
func (f *Facts) confirm(result Result) {
	current, latest := f.History.Current(), f.History.Latest()
	if result.Secret != "" {
		current.Secret, current.Digest = result.Secret, result.Digest
	}
	if current.Operation == v1alpha1.OperationRollback && (!f.Unedited() || current.Inputs.Chart != f.Draft.Inputs.Chart) {
		current.Failure, current.FailedAt, current.Hold, current.Rollout = nil, nil, nil, "" // The spec, or the catalog, now asks for what was rolled back to.
	}
	current.Chart, latest.Inputs = f.Draft.Chart, f.Draft.Inputs
}

func (f *Facts) markDeployed() {
	if previous := f.History.Deployed(); previous != nil {
		previous.Phase = v1alpha1.PhaseSuperseded
	}
	latest := f.History.Latest()
	enter(latest, v1alpha1.PhaseDeployed)
	latest.LastObservedAt, latest.CrashFreeSince, latest.ReadySince = nil, nil, nil
	if undoesFailure(latest) {
		latest.FailedAt = new(timestamp(f.Now))
	} else {
		latest.Failure, latest.FailedAt = nil, nil
	}
	if returnsToSpec(f.History) {
		latest.Hold, latest.Rollout = nil, ""
	}
}

func (f *Facts) failHook(result Result) {
	latest, message := f.History.Latest(), strings.TrimSuffix(result.Message, ".")
	switch {
	case f.Deleting:
	case latest.Hold != nil:
		message += fmt.Sprintf(". The rollback has stopped: to try it again, run `refit rollback`, or annotate the release with %s=%d", v1alpha1.AnnotationRollback, latest.Number)
	case latest.Phase == v1alpha1.PhaseTesting:
		message += ". To try again, change the version or the values, or annotate the release with " + v1alpha1.AnnotationRetry
	default:
		message += ". To try again, change the release, or annotate it with " + v1alpha1.AnnotationRetry
	}
	latest.Failure = failure(v1alpha1.ReasonHookFailed, message)
	latest.Failure.Log, latest.FailedAt = result.Log, new(timestamp(f.Now))
	if latest.Phase == v1alpha1.PhaseTesting {
		latest.Failure.Reason = v1alpha1.ReasonTestFailed
	}
}

// judgeDelay fails a revision that is overdue. Work on it goes on: it may yet finish.
func (f *Facts) judgeDelay(delay Outcome) {
	latest := f.History.Latest()
	switch {
	case gaveUp(latest), isUnstable(latest): // A rollback keeps the failure of its upgrade.
	case !f.overdue():
		latest.Failure = nil // The timeout may have been raised.
	case latest.Failure == nil || !delay.Inconclusive:
		latest.Failure = failure(cmp.Or(delay.Reason, v1alpha1.ReasonTimedOut),
			fmt.Sprintf("%s %s is not ready after %s: %s", latest.ChartName, latest.Chart.Version, f.Policy.Timeout, delay.Message))
	}
}

func failure(reason, message string) *v1alpha1.Failure {
	return &v1alpha1.Failure{Reason: reason, Message: fault.Truncate(message, MaxMessage)}
}
