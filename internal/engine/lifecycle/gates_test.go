package lifecycle

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/window"
)

// nightly opens at 02:00 for an hour.
func nightly(t *testing.T) window.Schedule {
	t.Helper()
	schedule, err := window.Parse([]v1alpha1.Window{{Schedule: "0 2 * * *", Duration: metav1.Duration{Duration: time.Hour}}})
	if err != nil {
		t.Fatal(err)
	}
	return schedule
}

// TestEveryGate has a row for each way through the gates. Unless a row says otherwise, it is noon, and a new chart version is due.
func TestEveryGate(t *testing.T) {
	type scene struct {
		*Facts
		inputs *Inputs
		draft  *Draft
		plan   *v1alpha1.PendingPlan
		script script
	}
	type change func(scene)
	const untilNight = 14 * time.Hour
	var (
		edit      change = func(s scene) { s.inputs.Request, s.Generation = "edit", 2 }
		install   change = func(s scene) { s.Saved, s.draft.Upgrade = &v1alpha1.ChartReleaseStatus{}, false }
		always    change = func(s scene) { s.Policy.Approval = v1alpha1.ApprovalAlways }
		risky     change = func(s scene) { s.Policy.Approval = v1alpha1.ApprovalRisky }
		risks     change = func(s scene) { s.plan.Risks = []v1alpha1.Risk{{Type: v1alpha1.RiskPrune}} }
		approved  change = func(s scene) { s.ApprovedPlan = "id" }
		other     change = func(s scene) { s.ApprovedPlan = "other" }
		windows   change = func(s scene) { s.Policy.Windows = nightly(t) }
		badWindow change = func(s scene) { s.Policy.BadWindow = "it is bad" }
		night     change = func(s scene) { s.Now = noon.Add(untilNight) }
		dawn      change = func(s scene) { s.Now = noon.Add(untilNight + time.Hour) }
		depends   change = func(s scene) { s.Policy.HasDependencies = true }
		unready   change = func(s scene) { s.script[CheckDependencies] = Result{Outcome: Outcome{Kind: Done}, Awaited: "db"} }
		cycle     change = func(s scene) { s.script[CheckDependencies] = stalls(v1alpha1.ReasonDependencyCycle) }
		queued    change = func(s scene) { s.script[AskForTurn] = Result{Outcome: Outcome{Kind: Done}, Turn: Turn{Queued: true}} }
		known     change = func(s scene) { s.inputs.Draft, s.inputs.Plan = s.draft, &v1alpha1.PendingPlan{ID: "id"} }
		replanned change = func(s scene) { s.plan.ID = "new" }
		idle      change = func(s scene) { s.draft.SameObjects, s.draft.SkipHooks, s.draft.Chart.Version = true, true, "1.0.0" }
		unasked   change = func(s scene) { s.inputs.Unasked = true }
		untested  change = func(s scene) {
			s.Saved.History = History{failed(revisionOf(1, v1alpha1.PhaseTesting), v1alpha1.ReasonTestFailed)}
			s.Policy.Test, s.draft.Upgrade = true, false
		}
		preview change = func(s scene) { s.Preview = true }
		drifted change = func(s scene) { delete(s.script, Inspect) }
	)
	const deployed, current = v1alpha1.ReasonDeployed, v1alpha1.ReasonCurrent
	const unapproved, outside, dependency = v1alpha1.ReasonApprovalRequired, v1alpha1.ReasonOutsideWindow, v1alpha1.ReasonDependencyNotReady
	for name, c := range map[string]struct {
		given           []change
		actions         []Action
		ready, upToDate string
		after           time.Duration
	}{
		"no gate":                       {nil, []Action{Render, AskForTurn, Begin}, deployed, current, 0},
		"a preview":                     {[]change{preview, always, windows, depends, unready}, []Action{Render, Begin}, v1alpha1.ReasonProgressing, current, timeout / heartbeats},
		"always":                        {[]change{always}, []Action{Render, Assess}, deployed, unapproved, 0},
		"always, an edit":               {[]change{always, edit}, []Action{Render, Assess}, deployed, unapproved, 0},
		"always, an install":            {[]change{always, install}, []Action{Render, Begin}, deployed, current, 0},
		"always, nothing changes":       {[]change{always, idle}, []Action{Render, Begin}, deployed, current, 0},
		"always, drift":                 {[]change{always, drifted}, []Action{Render, Assess, RepairDrift}, deployed, unapproved, 0},
		"risky without a risk":          {[]change{risky}, []Action{Render, Assess, AskForTurn, Begin}, deployed, current, 0},
		"risky":                         {[]change{risky, risks}, []Action{Render, Assess}, deployed, unapproved, 0},
		"approved":                      {[]change{always, approved}, []Action{Render, Assess, AskForTurn, Begin}, deployed, current, 0},
		"another plan approved":         {[]change{always, other}, []Action{Render, Assess}, deployed, unapproved, 0},
		"still unapproved":              {[]change{always, known}, nil, deployed, unapproved, 0},
		"approved, but changed since":   {[]change{always, known, approved, replanned}, []Action{AskForTurn, Render, Assess}, deployed, unapproved, 0},
		"approved, and queued":          {[]change{always, known, approved, queued}, []Action{AskForTurn}, deployed, v1alpha1.ReasonRolloutQueued, 0},
		"before the window":             {[]change{windows}, []Action{Render}, deployed, outside, untilNight},
		"still before the window":       {[]change{windows, known}, nil, deployed, outside, untilNight},
		"in the window":                 {[]change{windows, night}, []Action{Render, AskForTurn, Begin}, deployed, current, 0},
		"after the window":              {[]change{windows, dawn}, []Action{Render}, deployed, outside, 23 * time.Hour},
		"an edit before the window":     {[]change{windows, edit}, []Action{Render, Begin}, deployed, current, 0},
		"an edit with a new version":    {[]change{windows, edit, unasked}, []Action{Render}, deployed, outside, untilNight},
		"an install that serves":        {[]change{always, untested}, []Action{Render, Assess, CleanUpHooks, RepairDrift}, v1alpha1.ReasonTestFailed, unapproved, 0},
		"an install before the window":  {[]change{windows, install}, []Action{Render, Begin}, deployed, current, 0},
		"a bad window":                  {[]change{badWindow}, []Action{Render}, deployed, v1alpha1.ReasonInvalidWindow, 0},
		"approval goes before a window": {[]change{always, windows}, []Action{Render, Assess}, deployed, unapproved, 0},
		"approved before the window":    {[]change{always, approved, windows}, []Action{Render, Assess}, deployed, outside, untilNight},
		"a ready dependency":            {[]change{depends, install}, []Action{Render, CheckDependencies, Begin}, deployed, current, 0},
		"an install awaits one":         {[]change{depends, install, unready}, []Action{Render, CheckDependencies}, dependency, dependency, 0},
		"an edit awaits one":            {[]change{depends, edit, unready, always}, []Action{Render, CheckDependencies}, dependency, dependency, 0},
		"a new version awaits one":      {[]change{depends, unready}, []Action{Render, CheckDependencies}, deployed, dependency, 0},
		"a cycle":                       {[]change{depends, install, cycle}, []Action{Render, CheckDependencies}, v1alpha1.ReasonDependencyCycle, "", 0},
	} {
		f := factsOf(revisionOf(1, v1alpha1.PhaseDeployed))
		f.Saved.ReconciledVersion, f.Saved.ReconciledBy = f.reconciledVersion(), f.Operator.Name
		resolved := resolves("same")
		resolved.Inputs.Chart = "sha256:newer"
		s := scene{Facts: &f, inputs: resolved.Inputs, draft: &Draft{Number: 2, Upgrade: true}, plan: &v1alpha1.PendingPlan{ID: "id"}}
		done := Outcome{Kind: Done}
		s.script = script{Resolve: resolved, Render: {Outcome: done, Draft: s.draft}, Assess: {Outcome: done, Plan: s.plan}, Inspect: {Outcome: done, Intact: true}}
		for _, change := range c.given {
			change(s)
		}
		s.draft.Inputs = s.inputs.Inputs

		last, taken := reconcile(t, f, s.script.answer)
		taken = slices.DeleteFunc(taken, func(a Action) bool {
			return slices.Contains([]Action{Connect, Restore, Resolve, Inspect, Apply, Prune, Sweep}, a)
		})
		summary := Summarize(last)
		status := summary.Status
		ready, upToDate := conditionOf(status.Conditions, v1alpha1.ConditionReady).Reason, conditionOf(status.Conditions, v1alpha1.ConditionUpToDate).Reason
		if !slices.Equal(taken, c.actions) || ready != c.ready || upToDate != c.upToDate || summary.RequeueAfter != c.after {
			t.Errorf("%s: got %q, %s, %s and a requeue after %s", name, taken, ready, upToDate, summary.RequeueAfter)
		}
		isPending := upToDate == unapproved || (f.ApprovedPlan == "id" && !slices.Contains(taken, Begin))
		if (status.PendingPlan != nil) != isPending || (status.NextWindow != nil) != (upToDate == outside) {
			t.Errorf("%s: the pending plan is %+v, and the next window %v", name, status.PendingPlan, status.NextWindow)
		}
	}
}

func TestRetries(t *testing.T) {
	good := revisionOf(1, v1alpha1.PhaseDeployed)
	after := func(revision v1alpha1.Revision, reason string, retries int32) v1alpha1.Revision {
		revision = failed(revision, reason)
		revision.Retries, revision.FailedAt, revision.Rollout = retries, new(timestamp(noon)), "web-2"
		return revision
	}
	hook, rollback := revisionOf(2, v1alpha1.PhasePreHooks), revisionOf(2, v1alpha1.PhaseDeployed)
	rollback.Operation = v1alpha1.OperationRollback
	overdue := failed(revisionOf(2, v1alpha1.PhaseFinishing), v1alpha1.ReasonTimedOut)
	overdue.StartedAt, overdue.LastObservedAt = timestamp(noon.Add(-timeout)), new(timestamp(noon))
	const none = -1
	for name, c := range map[string]struct {
		latest  v1alpha1.Revision
		allowed int32
		elapsed time.Duration
		request string
		// count is that of the revision which begins.
		count   int32
		requeue time.Duration
	}{
		"none allowed":      {after(hook, v1alpha1.ReasonHookFailed, 0), 0, time.Hour, "same", none, 0},
		"too early":         {after(hook, v1alpha1.ReasonHookFailed, 0), 2, time.Second, "same", none, 4 * time.Second},
		"the first":         {after(hook, v1alpha1.ReasonHookFailed, 0), 2, 5 * time.Second, "same", 1, 0},
		"the pause grows":   {after(hook, v1alpha1.ReasonHookFailed, 1), 2, 5 * time.Second, "same", none, 5 * time.Second},
		"all used":          {after(hook, v1alpha1.ReasonHookFailed, 2), 2, time.Hour, "same", none, 0},
		"for ever":          {after(hook, v1alpha1.ReasonHookFailed, 99), -1, MaxRetryPause, "same", 100, 0},
		"after a rollback":  {after(rollback, v1alpha1.ReasonRolledBack, 1), 2, time.Minute, "same", 2, 0},
		"after the timeout": {overdue, 1, 5 * time.Second, "same", 1, 0},
		"new inputs":        {after(hook, v1alpha1.ReasonHookFailed, 2), 2, 0, "edit", 0, 0},
	} {
		f := factsOf(c.latest, good)
		f.Now, f.Policy.Retries = noon.Add(c.elapsed), c.allowed
		if c.request == "same" {
			f.Policy.Approval = v1alpha1.ApprovalAlways // A retry does not ask again.
		}
		draft := &Draft{Number: 3, Upgrade: true, Inputs: inputsOf(c.request)}
		done := Outcome{Kind: Done}
		last, _ := reconcile(t, f, script{Resolve: resolves(c.request), Render: {Outcome: done, Draft: draft}, Assess: {Outcome: done, Plan: &v1alpha1.PendingPlan{ID: "id"}}}.answer)
		summary, latest, count := Summarize(last), last.History.Latest(), int32(none)
		if latest.Number == 3 {
			count = latest.Retries
		}
		isStalled := conditionOf(summary.Status.Conditions, v1alpha1.ConditionStalled).Reason != ""
		if count != c.count || summary.RequeueAfter != c.requeue || isStalled != (count == none && c.requeue == 0) || (count > 0 && latest.Rollout != c.latest.Rollout) {
			t.Errorf("%s: got %+v, a requeue after %s and %+v", name, latest, summary.RequeueAfter, summary.Status.Conditions)
		}
	}
}

func TestTrials(t *testing.T) {
	const period = time.Minute
	readyFor := func(elapsed time.Duration) v1alpha1.Revision {
		revision := revisionOf(2, v1alpha1.PhaseStabilizing)
		revision.ReadySince = new(timestamp(noon.Add(-elapsed)))
		return revision
	}
	finishing, failedTest := revisionOf(2, v1alpha1.PhaseFinishing), failed(revisionOf(2, v1alpha1.PhaseTesting), v1alpha1.ReasonTestFailed)
	fails, crashes := script{RunHooks: stalls(v1alpha1.ReasonHookFailed)}, script{CheckStability: stalls(v1alpha1.ReasonUnstable)}
	for name, c := range map[string]struct {
		latest v1alpha1.Revision
		policy Policy
		script script
		state  State
		ready  string
	}{
		"the tests pass":         {finishing, Policy{Test: true}, nil, StateDeployed, v1alpha1.ReasonDeployed},
		"they run":               {finishing, Policy{Test: true}, script{RunHooks: ends(Waiting)}, StateTesting, v1alpha1.ReasonProgressing},
		"they fail":              {finishing, Policy{Test: true}, fails, StateTestFailed, v1alpha1.ReasonTestFailed},
		"a rollback is untested": {finishing, Policy{Test: true, StableFor: period, RollBack: true}, fails, StateDeployed, v1alpha1.ReasonRolledBack},
		"they are turned off":    {failedTest, Policy{}, nil, StateDeployed, v1alpha1.ReasonDeployed},
		"the period follows":     {finishing, Policy{Test: true, StableFor: period}, nil, StateStabilizing, v1alpha1.ReasonProgressing},
		"it is not over":         {readyFor(period - time.Second), Policy{StableFor: period}, nil, StateStabilizing, v1alpha1.ReasonProgressing},
		"it is over":             {readyFor(period), Policy{StableFor: period}, nil, StateDeployed, v1alpha1.ReasonDeployed},
		"unready at its end":     {readyFor(period), Policy{StableFor: period, RollBack: true}, script{Apply: ends(Waiting)}, StateStabilizing, v1alpha1.ReasonProgressing},
		"an unseen crash":        {readyFor(period), Policy{StableFor: period}, crashes, StateStabilizing, v1alpha1.ReasonUnstable},
		"a crash is rolled back": {readyFor(period), Policy{StableFor: period, RollBack: true}, crashes, StateDeployed, v1alpha1.ReasonRolledBack},
	} {
		f := factsOf(c.latest, revisionOf(1, v1alpha1.PhaseDeployed))
		f.Policy = c.policy
		f.Policy.Timeout = timeout
		last, _ := reconcile(t, f, c.script.answer)
		if ready := conditionOf(Summarize(last).Status.Conditions, v1alpha1.ConditionReady); StateOf(last) != c.state || ready.Reason != c.ready {
			t.Errorf("%s: got %s and %+v", name, StateOf(last), ready)
		}
	}
}
