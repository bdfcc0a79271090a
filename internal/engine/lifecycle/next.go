package lifecycle

import "github.com/refit-operator/refit/api/v1alpha1"

// A stage returns its next action. It returns the zero Decision once it has none, and the next stage takes over.
type stage func(Facts, State) Decision

// Next chooses the next action of a reconcile.
func Next(f Facts) Decision {
	state := StateOf(f)
	decision := end("nothing is left to do now")
	if f.Results.unsaved() {
		decision = end("the status could not be saved")
	} else {
		for _, next := range stagesOf(state) {
			if chosen := next(f, state); chosen.Action != "" {
				decision = chosen
				break
			}
		}
	}
	decision.State = state
	return decision
}

// stagesOf is the outline of a reconcile. A change that cannot begin does not end
// it, so bad input never keeps the running revision from being finished or repaired.
func stagesOf(state State) []stage {
	switch state {
	case StateNewerOperator, StateUnreadable, StateSuspended:
		return []stage{standBy}
	case StateAbsent:
		return []stage{connect, restore, change}
	case StatePreHooks, StatePostHooks, StateTesting:
		return []stage{connect, restore, rollBackOnRequest, change, advance, rollBack, repairPastTimeout}
	case StateApplying, StateFinishing:
		return []stage{connect, restore, rollBackOnRequest, change, advance, rollBack}
	case StateStabilizing:
		return []stage{connect, restore, rollBackOnRequest, change, stabilize, rollBack}
	case StatePreHookFailed, StatePostHookFailed, StateTestFailed:
		return []stage{connect, restore, rollBackOnRequest, change, advance, rollBack, repair, sweep}
	case StateDeployed:
		return []stage{connect, restore, rollBackOnRequest, change, repair, testOnRequest, sweep}
	case StateUninstallPending:
		return []stage{connect, awaitDependents, beginUninstall, deleteObjects, finalize}
	case StatePreDelete:
		return []stage{connect, runDeleteHooks}
	case StateDeleting:
		return []stage{connect, deleteObjects}
	case StatePostDelete:
		return []stage{connect, runDeleteHooks, finalize}
	case StateLastHandover:
		return []stage{finishHandover, orphan}
	case StateOrphaning:
		return []stage{orphan}
	}
	return nil
}

func end(why string) Decision { return Decision{Action: None, Why: why} }

// once decides for an action unless this reconcile has taken it.
func (f Facts) once(action Action, why string) Decision {
	if f.Results.of(action).taken() {
		return Decision{}
	}
	return Decision{Action: action, Why: why}
}

// onceFor decides for an action unless this reconcile has taken it for the revision in its present phase.
func (f Facts) onceFor(action Action, revision *v1alpha1.Revision, why string) Decision {
	if f.Results.ofRevision(action, revision).taken() {
		return Decision{}
	}
	return Decision{Action: action, Why: why, Revision: *revision}
}

func standBy(f Facts, _ State) Decision {
	return f.once(StandBy, "the release is not to be touched")
}

func connect(f Facts, _ State) Decision {
	if f.Results.of(Connect).stopped() {
		return end("the cluster is out of reach")
	}
	return f.once(Connect, "each action needs the release's permissions")
}

func restore(f Facts, _ State) Decision {
	switch {
	case f.History.Latest() == nil:
		return f.once(Restore, "the release may come from a backup, without its status")
	case f.History.Current().Digest == "":
		return f.once(Restore, "the restored revision has yet to be rendered again")
	default:
		return Decision{}
	}
}

// advance takes the latest revision through its phases.
func advance(f Facts, state State) Decision {
	latest := f.History.Latest()
	switch {
	case state == StateApplying:
		return f.onceFor(Apply, latest, "the revision's last hooks need its objects")
	case state == StatePostHooks && latest.EarlyHooks == v1alpha1.EarlyHooksStarted && !f.Results.ofRevision(Apply, latest).taken():
		return f.onceFor(Apply, latest, "the hooks began before all was written and ready")
	case state != StateFinishing:
		return runHooks(f)
	case f.Results.ofRevision(Apply, latest).Kind == Done:
		return f.onceFor(Prune, latest, "the revision's objects are ready")
	default:
		return f.onceFor(Apply, latest, "the revision is not deployed yet")
	}
}

// runHooks deletes hooks' objects only once the status says how they ended, so that none can be taken for not yet run.
func runHooks(f Facts) Decision {
	latest := f.History.Latest()
	switch {
	case HookFailed(latest):
		return f.onceFor(CleanUpHooks, latest, "a hook has failed")
	case f.Results.ofRevision(RunHooks, latest).Kind == Done:
		return f.onceFor(CleanUpHooks, latest, "the hooks have succeeded")
	default:
		decision := f.onceFor(RunHooks, latest, "the phase has hooks")
		decision.Overdue = decision.Action != "" && f.overdue()
		return decision
	}
}

// repair keeps the objects as the last applied revision has them.
func repair(f Facts, _ State) Decision {
	applied := f.History.Applied()
	if applied == nil || f.Results.of(Prune).taken() || f.Results.of(Inspect).Intact {
		return Decision{}
	}
	// The inventory was taken under this very spec, or nothing may be written for a new operator yet.
	inventoryIsCurrent := applied.Phase == v1alpha1.PhaseDeployed && !f.Handover && (f.Reconciled() || f.closedGate() != nil)
	switch {
	case inventoryIsCurrent && !f.Results.of(Inspect).taken():
		return f.onceFor(Inspect, applied, "the spec is as it was last reconciled")
	case Prunes(applied) && f.Results.ofRevision(RepairDrift, applied).Kind == Done:
		return f.onceFor(Prune, applied, "the revision's objects are ready")
	default:
		return f.onceFor(RepairDrift, applied, "objects may differ from the last applied revision")
	}
}

// repairPastTimeout ends the pause in repairs that hooks get, as they may change objects on purpose.
func repairPastTimeout(f Facts, _ State) Decision {
	applied := f.History.Applied()
	if applied == nil || !f.overdue() {
		return Decision{}
	}
	return f.onceFor(RepairDrift, applied, "a hook has outlasted the timeout")
}

func sweep(f Facts, _ State) Decision {
	if f.Verdict().taken() || f.held() {
		return Decision{}
	}
	return f.once(Sweep, "all else is done")
}
