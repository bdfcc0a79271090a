package lifecycle

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/refit-operator/refit/api/v1alpha1"
)

// world is a user, a cluster and an operator that all act at random. A revision's digest is the number with which it was rendered.
type world struct {
	*testing.T
	random *rand.Rand
	// facts last from one reconcile to the next.
	facts   Facts
	request int
	// hookLuck is the chance that a hook fails, which differs between worlds so that some see many failures in a row.
	hookLuck float64
	hooks    map[string]Hooks

	// running is the digest that was last applied, and applied and good are the numbers of revisions.
	running, applied, good int
	uninstalling           bool
	// seen counts the actions of all worlds.
	seen map[Action]int
}

func TestPropertiesOfRandomHistories(t *testing.T) {
	seen := map[Action]int{}
	for seed := range uint64(400) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			w := &world{T: t, random: random, facts: factsOf(), hookLuck: random.Float64(), hooks: map[string]Hooks{}, seen: seen}
			if seed%2 == 1 {
				policy := &w.facts.Policy
				policy.Retries, policy.Test, policy.StableFor = random.Int32N(4)-1, w.chance(0.5), time.Duration(random.IntN(2))*time.Minute
				policy.Approval = []v1alpha1.ApprovalPolicy{v1alpha1.ApprovalNever, v1alpha1.ApprovalAlways}[random.IntN(2)]
			}
			for range 80 {
				w.happen()
				if gone := w.reconcile(); gone {
					return
				}
			}
		})
	}
	for _, action := range []Action{StandBy, Confirm, Assess, CheckStability, RunHooks, Prune, RepairDrift, RollBack, Sweep, BeginUninstall, Finalize, Orphan} {
		if seen[action] < 50 {
			t.Errorf("%q was taken only %d times, so the properties say little about it", action, seen[action])
		}
	}
}

func (w *world) chance(p float64) bool { return w.random.Float64() < p }

func (w *world) happen() {
	f := &w.facts
	f.Now = f.Now.Add(time.Duration(w.random.IntN(120)) * time.Second)
	if pending := f.Saved.PendingPlan; pending != nil && w.chance(0.5) {
		f.ApprovedPlan = pending.ID // An edit may follow before the operator looks.
	}
	switch event := w.random.IntN(100); {
	case f.Deleting && w.chance(0.3): // Few events are left by then, so those that matter get more weight.
		f.Policy.Orphan, f.Handover = w.chance(0.5), w.chance(0.8)
	case event < 30:
		w.request++
		f.Generation++
	case event < 35:
		f.Policy.RollBack = !f.Policy.RollBack
	case event < 40 && f.Deleting, event < 36:
		f.Policy.Orphan = !f.Policy.Orphan
	case event < 43, f.Suspended:
		f.Suspended = !f.Suspended
	case event < 48:
		f.Now = f.Now.Add(2 * timeout)
		f.AttendedSince, f.Failures = f.Now, 0
	case event < 58:
		f.Handover = !f.Handover
	case event < 60:
		f.Deleting, f.DeletedAt = true, f.Now
	case event < 75:
		f.Policy.Timeout = timeout / time.Duration(1+w.random.IntN(4))
	}
}

func (w *world) reconcile() (gone bool) {
	before := w.facts.Saved.DeepCopy()
	saved, crashed := w.facts.Saved, false
	last, _ := reconcile(w.T, w.facts, func(f Facts, decision Decision) Result {
		crashed = crashed || w.chance(0.01)
		if crashed {
			return Result{Outcome: Outcome{Kind: Transient, Message: "a crash", Final: true}}
		}
		if decision.Action.Writes() && f.History.AheadOf(w.facts.Saved.History) {
			w.save(Interim(f, "its objects"))
		}
		w.check(decision)
		return w.act(f, decision)
	})
	if !equality.Semantic.DeepEqual(before, saved) {
		w.Fatalf("the facts were changed in place, from %+v to %+v", before, saved)
	}
	last.Saved = w.facts.Saved
	summary := Summarize(last)
	for _, result := range last.Results {
		soon := summary.RequeueAfter > 0 && summary.RequeueAfter <= result.After
		if result.Kind == Transient && !summary.Gone && summary.Error == "" && !soon {
			w.Fatalf("a transient error requeues after %s: %+v", summary.RequeueAfter, last.Results)
		}
	}
	if summary.Save {
		w.save(summary.Status)
	}
	w.facts.Failures = summary.Failures
	return summary.Gone
}

// check has the properties of what is done to the cluster.
func (w *world) check(decision Decision) {
	w.seen[decision.Action]++
	if !slices.Contains([]Action{Apply, RepairDrift}, decision.Action) {
		w.uninstalling = w.uninstalling || decision.Action == Uninstall
		return
	}
	if w.uninstalling {
		w.Fatalf("revision %d is applied after a delete phase", decision.Revision.Number)
	}
	digest, _ := strconv.Atoi(decision.Revision.Digest)
	isRollback := decision.Revision.Operation == v1alpha1.OperationRollback && int(decision.Revision.Number) > w.applied
	if digest < w.running && !isRollback {
		w.Fatalf("%s goes back from %d to %d without a rollback", decision.Action, w.running, digest)
	}
	w.running, w.applied = digest, int(decision.Revision.Number)
}

// save has the properties of the status.
func (w *world) save(status v1alpha1.ChartReleaseStatus) {
	history := History(status.History)
	if deployed := history.Deployed(); deployed != nil {
		w.good = max(w.good, int(deployed.Number))
	}
	has := func(number int) bool {
		return number == 0 || slices.ContainsFunc(history, func(r v1alpha1.Revision) bool { return int(r.Number) == number })
	}
	// A later one may be about to be applied in its place.
	appliedIsKept := has(w.applied) || int(history.Applied().Number) > w.applied
	if !has(w.good) || !appliedIsKept || len(history) > MaxHistory {
		w.Fatalf("the last good revision is %d and the last applied %d, but the history is %+v", w.good, w.applied, history)
	}
	if conditionOf(status.Conditions, v1alpha1.ConditionReady).Status == "True" && history.Latest().Phase != v1alpha1.PhaseDeployed {
		w.Fatalf("Ready is true for %+v", history.Latest())
	}
	w.uninstalling = w.uninstalling || Uninstalling(history.Latest())
	w.facts.Saved = status.DeepCopy()
}

func (w *world) act(f Facts, decision Decision) Result {
	result := Result{Outcome: w.outcome(decision.Action), Hooks: w.hooks[decision.Revision.Digest], Stuck: w.chance(0.5), Intact: w.chance(0.5)}
	inputs := inputsOf(strconv.Itoa(w.request))
	switch {
	case result.Reason == v1alpha1.ReasonHookFailed && decision.Revision.Phase == v1alpha1.PhasePostHooks && decision.Revision.EarlyHooks == v1alpha1.EarlyHooksStarted:
		result.Outcome, result.FailedEarly = Outcome{Kind: Waiting, Message: "a wait", After: time.Millisecond}, true
	case decision.Action == Resolve && (result.Kind == Done || w.chance(0.5)):
		result.Inputs, result.Versions, result.ChartUnavailable = &Inputs{Inputs: inputs}, &Versions{}, result.Kind != Done
	case decision.Action == Render && result.Kind == Done:
		result.Draft = &Draft{Number: 1, Inputs: inputs, Upgrade: f.History.Deployed() != nil, Hooks: Hooks{}}
		if latest := f.History.Latest(); latest != nil {
			result.Draft.Number, result.Draft.Repeats = latest.Number+1, !decision.Retry && w.chance(0.2)
		}
		for _, event := range []string{"pre-install", "pre-upgrade", "post-upgrade", "pre-rollback", "post-rollback", preDelete, postDelete} {
			result.Draft.Hooks[event] = w.chance(0.3) || (event == "pre-upgrade" && w.chance(w.hookLuck))
		}
	case decision.Action == Assess && result.Kind == Done:
		result.Plan = &v1alpha1.PendingPlan{ID: inputs.Request}
	case decision.Action == Begin:
		isGated := f.Policy.asksForApproval() && decision.Revision.Operation == v1alpha1.OperationUpgrade
		if isGated && f.ApprovedPlan != inputs.Request && (decision.Revision.Retries == 0 || !f.Unedited()) {
			w.Fatalf("request %s begins, but %q is approved", inputs.Request, f.ApprovedPlan)
		}
		if limit := f.Policy.Retries; limit >= 0 && decision.Revision.Retries > limit {
			w.Fatalf("retry %d begins, of %d", decision.Revision.Retries, limit)
		}
		result.Digest = fmt.Sprint(decision.Revision.Number)
		w.hooks[result.Digest] = f.Draft.Hooks
	}
	return result
}

func (w *world) outcome(action Action) Outcome {
	switch mishap := w.random.IntN(100); {
	case action == RunHooks && w.chance(w.hookLuck):
		return Outcome{Kind: Stalled, Reason: v1alpha1.ReasonHookFailed, Message: "a hook failed"}
	case action == CheckStability && w.chance(0.2):
		return Outcome{Kind: Stalled, Reason: v1alpha1.ReasonUnstable, Message: "a crash"}
	case action == RunHooks && w.chance(0.3), action == Apply && w.chance(0.7), action == Uninstall && w.chance(0.5), mishap < 3:
		return Outcome{Kind: Waiting, Message: "a wait", Inconclusive: w.chance(0.3)}
	case mishap < 6:
		return Outcome{Kind: Stalled, Reason: []string{v1alpha1.ReasonObjectRefused, v1alpha1.ReasonReferenceNotFound}[w.random.IntN(2)], Message: "a stall"}
	case mishap < 9:
		return Outcome{Kind: Transient, Message: "an error", After: time.Duration(w.random.IntN(2)) * time.Millisecond}
	default:
		return Outcome{Kind: Done}
	}
}
