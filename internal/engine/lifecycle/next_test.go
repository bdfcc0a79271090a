package lifecycle

import (
	"slices"
	"testing"
	"time"

	"github.com/refit-operator/refit/api/v1alpha1"
)

// situation is one combination of what the lifecycle's choice depends on.
type situation struct {
	phase     v1alpha1.Phase
	operation v1alpha1.Operation
	failure   string
	deletion  v1alpha1.DeletionPolicy // Empty if the release is not deleted.
	onFailure v1alpha1.FailurePolicy
	// good is true if an earlier revision is deployed.
	good, handover bool
}

var (
	finishing   = []v1alpha1.Phase{v1alpha1.PhaseFinishing, v1alpha1.PhaseSuperseded, v1alpha1.PhaseAbandoned}
	deletePhase = []v1alpha1.Phase{v1alpha1.PhasePreDelete, v1alpha1.PhaseDeleting, v1alpha1.PhasePostDelete}
	allPhases   = slices.Concat(finishing, deletePhase, []v1alpha1.Phase{v1alpha1.PhasePreHooks, v1alpha1.PhaseApplying, v1alpha1.PhasePostHooks, v1alpha1.PhaseTesting, v1alpha1.PhaseStabilizing, v1alpha1.PhaseDeployed})
)

func allSituations() (all []situation) {
	for _, phase := range allPhases {
		for _, operation := range []v1alpha1.Operation{v1alpha1.OperationInstall, v1alpha1.OperationUpgrade, v1alpha1.OperationRollback, v1alpha1.OperationAdopt} {
			for _, failure := range []string{"", v1alpha1.ReasonTimedOut, v1alpha1.ReasonHookFailed, v1alpha1.ReasonRolledBack} {
				for _, deletion := range []v1alpha1.DeletionPolicy{"", v1alpha1.DeletionDelete, v1alpha1.DeletionOrphan} {
					for _, onFailure := range []v1alpha1.FailurePolicy{v1alpha1.FailureStall, v1alpha1.FailureRollback} {
						for flags := range 4 {
							all = append(all, situation{phase, operation, failure, deletion, onFailure, flags&1 != 0 && phase != v1alpha1.PhaseDeployed, flags&2 != 0})
						}
					}
				}
			}
		}
	}
	return all
}

func (s situation) facts() Facts {
	latest := revisionOf(2, s.phase)
	latest.Operation = s.operation
	if s.failure != "" {
		latest = failed(latest, s.failure)
		latest.StartedAt.Time = noon.Add(-2 * timeout)
		latest.LastObservedAt = new(timestamp(noon))
	}
	f := factsOf(latest)
	if s.good {
		f = factsOf(latest, revisionOf(1, v1alpha1.PhaseDeployed))
	}
	f.Deleting, f.Policy.Orphan, f.Handover = s.deletion != "", s.deletion == v1alpha1.DeletionOrphan, s.handover
	f.Policy.RollBack, f.Policy.Test = s.onFailure == v1alpha1.FailureRollback, true
	return f
}

func (s situation) in(phases ...v1alpha1.Phase) bool { return slices.Contains(phases, s.phase) }

func (s situation) hookFailed() bool { return s.failure == v1alpha1.ReasonHookFailed }

func (s situation) rollsBack() bool {
	return s.onFailure == v1alpha1.FailureRollback && s.operation == v1alpha1.OperationUpgrade && s.failure != "" && s.good
}

// TestEveryCombination has the whole decision in one table, whose first matching row holds. The inputs are
// unchanged, and each action that has to wait for the cluster does. The actions leave out those that only check.
func TestEveryCombination(t *testing.T) {
	const (
		preHooks, applying, postHooks, deployed = v1alpha1.PhasePreHooks, v1alpha1.PhaseApplying, v1alpha1.PhasePostHooks, v1alpha1.PhaseDeployed
		preDelete, deleting, postDelete         = v1alpha1.PhasePreDelete, v1alpha1.PhaseDeleting, v1alpha1.PhasePostDelete
		tests, stabilizing                      = v1alpha1.PhaseTesting, v1alpha1.PhaseStabilizing
	)
	type s = situation
	orphaned := func(c s) bool { return c.deletion == v1alpha1.DeletionOrphan }
	deleted := func(c s) bool { return c.deletion == v1alpha1.DeletionDelete }
	lastHandover := func(c s) bool { return orphaned(c) && c.handover && c.failure == "" && !c.in(deletePhase...) }
	rows := []struct {
		when    func(s) bool
		state   State
		actions []Action
	}{
		{func(c s) bool { return lastHandover(c) && c.in(preHooks, postHooks, tests) }, StateLastHandover, []Action{RunHooks}},
		{func(c s) bool { return lastHandover(c) && c.in(deployed) }, StateLastHandover, []Action{RepairDrift}},
		{lastHandover, StateLastHandover, []Action{Apply}},
		{orphaned, StateOrphaning, []Action{Orphan}},

		{func(c s) bool { return deleted(c) && c.in(preDelete) && c.hookFailed() }, StatePreDelete, []Action{CleanUpHooks}},
		{func(c s) bool { return deleted(c) && c.in(preDelete) }, StatePreDelete, []Action{RunHooks}},
		{func(c s) bool { return deleted(c) && c.in(deleting) }, StateDeleting, []Action{Uninstall}},
		{func(c s) bool { return deleted(c) && c.in(postDelete) && c.hookFailed() }, StatePostDelete, []Action{CleanUpHooks}},
		{func(c s) bool { return deleted(c) && c.in(postDelete) }, StatePostDelete, []Action{RunHooks}},
		{deleted, StateUninstallPending, []Action{BeginUninstall, Uninstall}},

		{func(c s) bool { return c.in(deletePhase...) }, StateAbsent, []Action{Render}},
		{func(c s) bool { return c.in(deployed) }, StateDeployed, []Action{RepairDrift}},

		{func(c s) bool { return c.in(preHooks) && c.hookFailed() && c.good }, StatePreHookFailed, []Action{CleanUpHooks, RepairDrift}},
		{func(c s) bool { return c.in(preHooks) && c.hookFailed() }, StatePreHookFailed, []Action{CleanUpHooks, Sweep}},
		{func(c s) bool { return c.in(preHooks) && c.rollsBack() }, StatePreHooks, []Action{RunHooks, RollBack, Apply}},
		{func(c s) bool { return c.in(preHooks) && c.failure != "" && c.good }, StatePreHooks, []Action{RunHooks, RepairDrift}},
		{func(c s) bool { return c.in(preHooks) }, StatePreHooks, []Action{RunHooks}},

		{func(c s) bool { return c.in(postHooks) && c.hookFailed() && c.rollsBack() }, StatePostHookFailed, []Action{CleanUpHooks, RollBack, Apply}},
		{func(c s) bool { return c.in(postHooks) && c.hookFailed() }, StatePostHookFailed, []Action{CleanUpHooks, RepairDrift}},
		{func(c s) bool { return c.in(postHooks) && c.rollsBack() }, StatePostHooks, []Action{RunHooks, RollBack, Apply}},
		{func(c s) bool { return c.in(postHooks) && c.failure != "" }, StatePostHooks, []Action{RunHooks, RepairDrift}},
		{func(c s) bool { return c.in(postHooks) }, StatePostHooks, []Action{RunHooks}},

		{func(c s) bool { return c.in(tests) && c.hookFailed() && c.rollsBack() }, StateTestFailed, []Action{CleanUpHooks, RollBack, Apply}},
		{func(c s) bool { return c.in(tests) && c.hookFailed() }, StateTestFailed, []Action{CleanUpHooks, RepairDrift}},
		{func(c s) bool { return c.in(tests) && c.rollsBack() }, StateTesting, []Action{RunHooks, RollBack, Apply}},
		{func(c s) bool { return c.in(tests) && c.failure != "" }, StateTesting, []Action{RunHooks, RepairDrift}},
		{func(c s) bool { return c.in(tests) }, StateTesting, []Action{RunHooks}},

		{func(c s) bool { return c.in(stabilizing) && c.rollsBack() }, StateStabilizing, []Action{Apply, CheckStability, RollBack, Apply}},
		{func(c s) bool { return c.in(stabilizing) }, StateStabilizing, []Action{Apply, CheckStability}},

		{func(c s) bool { return c.in(applying) && c.rollsBack() }, StateApplying, []Action{Apply, RollBack, Apply}},
		{func(c s) bool { return c.in(applying) }, StateApplying, []Action{Apply}},
		{s.rollsBack, StateFinishing, []Action{Apply, RollBack, Apply}},
		{func(c s) bool { return c.in(finishing...) }, StateFinishing, []Action{Apply}},
	}
	waits := script{Render: ends(Waiting), RunHooks: ends(Waiting), Apply: ends(Waiting), RepairDrift: ends(Waiting), Uninstall: ends(Waiting)}
	used := make([]bool, len(rows))
	for _, c := range allSituations() {
		i := 0
		for !rows[i].when(c) {
			i++
		}
		used[i] = true
		last, taken := reconcile(t, c.facts(), waits.answer)
		taken = slices.DeleteFunc(taken, func(a Action) bool { return a == Connect || a == Restore || a == Resolve || a == CheckStored })
		if state := StateOf(Start(c.facts())); state != rows[i].state || !slices.Equal(taken, rows[i].actions) {
			t.Errorf("%+v: got %s and %q, want %s and %q", c, state, taken, rows[i].state, rows[i].actions)
		}
		summary := Summarize(last)
		if ready := conditionOf(summary.Status.Conditions, v1alpha1.ConditionReady); !summary.Gone && (ready.Status != "False" || ready.Reason == "") {
			t.Errorf("%+v: nothing is ready, but Ready is %+v", c, ready)
		}
	}
	if i := slices.Index(used, false); i >= 0 {
		t.Errorf("no combination reaches row %d", i)
	}
}

func TestWaysToANewRevision(t *testing.T) {
	deployed := revisionOf(1, v1alpha1.PhaseDeployed)
	hookFailed := failed(revisionOf(2, v1alpha1.PhasePreHooks), v1alpha1.ReasonHookFailed)
	renders := func(draft Draft) Result {
		draft.Number = 3
		return Result{Outcome: Outcome{Kind: Done}, Draft: &draft}
	}
	newOperator := resolves("same")
	newOperator.Inputs.Operator = "2.0.0"
	queuedBefore := resolves("same")
	queuedBefore.Inputs.Operator, queuedBefore.Inputs.Draft = "2.0.0", &Draft{Inputs: newOperator.Inputs.Inputs}
	queued := Result{Outcome: Outcome{Kind: Done}, Turn: Turn{Queued: true}}
	intact := Result{Outcome: Outcome{Kind: Done}, Intact: true}
	allHooks := Hooks{"pre-upgrade": true, "post-upgrade": true}
	withHooks := Result{Outcome: Outcome{Kind: Done}, Hooks: allHooks}

	for name, c := range map[string]struct {
		history History
		script  script
		want    []Action
	}{
		"idle":    {History{deployed}, script{Inspect: intact}, []Action{CheckStored, Inspect, Sweep}},
		"drifted": {History{deployed}, nil, []Action{CheckStored, Inspect, RepairDrift, Prune, Sweep}},
		"install": {nil, script{Render: renders(Draft{})}, []Action{Render, Begin, Apply, Prune, Sweep}},
		"an edit with hooks": {
			History{deployed}, script{Resolve: resolves("edit"), Render: renders(Draft{Upgrade: true, Hooks: allHooks}), CleanUpHooks: withHooks},
			[]Action{Render, Begin, RunHooks, CleanUpHooks, Apply, RunHooks, CleanUpHooks, Apply, Prune, Sweep},
		},
		"an edit that renders the same": {
			History{deployed}, script{Resolve: resolves("edit"), Render: renders(Draft{Repeats: true}), Inspect: intact}, []Action{Render, Confirm, Inspect, Sweep},
		},
		"a rejected edit": {
			History{deployed}, script{Resolve: resolves("edit"), Render: renders(Draft{}), Begin: stalls(v1alpha1.ReasonObjectRefused)},
			[]Action{Render, Begin, Inspect, RepairDrift, Prune},
		},
		"a lost revision": {
			History{deployed}, script{CheckStored: {Outcome: Outcome{Kind: Done}, Lost: true}, Render: renders(Draft{Repeats: true}), Inspect: intact},
			[]Action{CheckStored, Render, Confirm, Inspect, Sweep},
		},
		"a new operator's change in its turn": {
			History{deployed}, script{Resolve: newOperator, Render: renders(Draft{Inputs: newOperator.Inputs.Inputs})},
			[]Action{Render, AskForTurn, Begin, Apply, Prune, Sweep},
		},
		"a new operator's change that is queued": {
			History{deployed}, script{Resolve: newOperator, Render: renders(Draft{Inputs: newOperator.Inputs.Inputs}), AskForTurn: queued, Inspect: intact},
			[]Action{Render, AskForTurn, Inspect},
		},
		"one that is still queued": {History{deployed}, script{Resolve: queuedBefore, AskForTurn: queued, Inspect: intact}, []Action{AskForTurn, Inspect}},
		"a new operator after a failed hook": {
			History{hookFailed, deployed}, script{Resolve: newOperator, Inspect: intact}, []Action{CleanUpHooks, Inspect, Sweep},
		},
	} {
		f := factsOf(c.history...)
		f.Saved.ReconciledVersion, f.Saved.ReconciledBy = f.reconciledVersion(), f.Operator.Name
		_, taken := reconcile(t, f, c.script.answer)
		want := append([]Action{Connect, Resolve}, c.want...)
		if c.history == nil {
			want = slices.Insert(want, 1, Restore)
		}
		if !slices.Equal(taken, want) {
			t.Errorf("%s: got %q, want %q", name, taken, want)
		}
	}
}

func TestAReleaseThatIsNotToBeTouchedOnlyStandsBy(t *testing.T) {
	for want, edit := range map[State]func(*Facts){
		StateSuspended:     func(f *Facts) { f.Suspended = true },
		StateUnreadable:    func(f *Facts) { f.Unreadable, f.Deleting = true, true },
		StateNewerOperator: func(f *Facts) { f.Saved.ReconciledVersion, f.Saved.ReconciledBy, f.Deleting = "2.0.0-1", "refit", true },
	} {
		f := factsOf(revisionOf(1, v1alpha1.PhaseFinishing))
		edit(&f)
		last, taken := reconcile(t, f, script{}.answer)
		if StateOf(last) != want || !slices.Equal(taken, []Action{StandBy}) {
			t.Errorf("got %s and %q, want %s and only %q", StateOf(last), taken, want, StandBy)
		}
	}
}

func TestARestoredReleaseGoesOnWhereItWas(t *testing.T) {
	deployed := revisionOf(1, v1alpha1.PhaseDeployed)
	for name, c := range map[string]struct {
		restored History
		state    State
		reason   string
	}{
		"deployed":      {History{deployed}, StateDeployed, v1alpha1.ReasonDeployed},
		"a failed hook": {History{failed(revisionOf(2, v1alpha1.PhasePreHooks), v1alpha1.ReasonHookFailed), deployed}, StatePreHookFailed, v1alpha1.ReasonHookFailed},
		"overdue":       {History{failed(revisionOf(2, v1alpha1.PhaseFinishing), v1alpha1.ReasonTimedOut), deployed}, StateFinishing, v1alpha1.ReasonTimedOut},
		"under way":     {History{revisionOf(2, v1alpha1.PhaseFinishing), deployed}, StateFinishing, v1alpha1.ReasonProgressing},
	} {
		f := factsOf()
		f.Now = noon.Add(time.Hour)
		last, taken := reconcile(t, f, script{Restore: {Outcome: Outcome{Kind: Done}, Restored: c.restored}, Apply: ends(Waiting)}.answer)
		ready := conditionOf(Summarize(last).Status.Conditions, v1alpha1.ConditionReady)
		if StateOf(last) != c.state || ready.Reason != c.reason || slices.Contains(taken, Begin) {
			t.Errorf("%s: got %s and %s after %q", name, StateOf(last), ready.Reason, taken)
		}
	}
}

func TestAReleaseThatIsDeletedWithItsCRDIsOrphaned(t *testing.T) {
	for _, unreadable := range []bool{false, true} {
		f := factsOf(revisionOf(1, v1alpha1.PhaseDeployed))
		f.Deleting, f.KindDeleted, f.Unreadable = true, true, unreadable
		if _, taken := reconcile(t, f, script{}.answer); !slices.Equal(taken, []Action{Orphan}) {
			t.Errorf("unreadable: %t: got %q", unreadable, taken)
		}
	}
}
