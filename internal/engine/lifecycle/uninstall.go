package lifecycle

import "cmp"

func awaitDependents(f Facts, _ State) Decision {
	switch {
	case !f.HasDependents:
		return Decision{}
	case f.Results.of(AwaitDependents).stopped():
		return end("a dependent release has yet to be uninstalled")
	default:
		return f.once(AwaitDependents, "other releases depend on this one")
	}
}

// beginUninstall puts the latest revision into a delete phase. A release without
// one may still have objects: it was restored from a backup, or installed by helm-operator.
func beginUninstall(f Facts, _ State) Decision {
	latest := f.History.Latest()
	switch {
	case f.Results.of(BeginUninstall).stopped(), f.Results.of(FindObjects).stopped():
		return end("the uninstall could not begin")
	case latest == nil:
		return f.once(FindObjects, "the release is deleted before it has a history")
	default:
		return f.onceFor(BeginUninstall, cmp.Or(f.History.Applied(), latest), "the release is deleted")
	}
}

func runDeleteHooks(f Facts, state State) Decision {
	latest, uninstalled := f.History.Latest(), f.Results.of(Uninstall)
	ran, cleaned := f.Results.ofRevision(RunHooks, latest), f.Results.ofRevision(CleanUpHooks, latest)
	none := state == StatePostDelete && uninstalled.Kind == Done && !uninstalled.Hooks[postDelete]
	if none || ran.Skipped || cleaned.Skipped || (cleaned.Kind == Done && !HookFailed(latest)) {
		return Decision{}
	}
	if next := runHooks(f); next.Action != "" {
		return next
	}
	return end("the delete hooks have not succeeded")
}

func deleteObjects(f Facts, _ State) Decision {
	if f.Results.of(Uninstall).stopped() {
		return end("objects remain")
	}
	decision := f.once(Uninstall, "no pre-delete hook is left")
	if latest := f.History.Latest(); latest != nil && decision.Action != "" {
		decision.Revision = *latest
	}
	return decision
}

func finalize(f Facts, _ State) Decision {
	return f.once(Finalize, "no post-delete hook is left")
}

// finishHandover goes on with the revision while its handover can end, for one timeout at most. Otherwise pods would be left without a workload.
func finishHandover(f Facts, _ State) Decision {
	state := stateOfRevision(f.History.Latest())
	switch worst := f.worstResult(); {
	case worst.Kind == Stalled, worst.taken() && min(f.Now.Sub(f.DeletedAt), f.Now.Sub(f.AttendedSince)) > f.Policy.Timeout:
		return Decision{}
	case worst.taken():
		return end("the handover has yet to end")
	case !f.Results.of(Connect).taken():
		return connect(f, state)
	case state == StateDeployed:
		return repair(f, state)
	case state == StateStabilizing:
		return stabilize(f, state)
	default:
		return advance(f, state)
	}
}

func orphan(f Facts, _ State) Decision {
	return f.once(Orphan, "the policy is to leave the objects in place")
}
