package v1alpha1

// What Refit writes.
const (
	// FieldManager owns the fields that a chart sets.
	FieldManager = "refit"
	// Finalizer holds a release until its objects are removed.
	Finalizer = "refit.dev/uninstall"
	// LabelOrigin, with the value OriginKubernetes, is on every child.
	LabelOrigin = "refit.dev/origin"
	// OriginKubernetes is the value of LabelOrigin.
	OriginKubernetes = "kubernetes"
	// AnnotationOwner names a child's release as group/Kind/namespace/name.
	AnnotationOwner = "refit.dev/owner"
)

// Requests that users make by annotating a release.
const (
	// AnnotationRetry, set to any new value, renders again and retries a failed revision.
	AnnotationRetry = "refit.dev/retry"
	// AnnotationRollback, set to a revision's number, returns to that revision. To ask for the same again, add "@" and any text.
	AnnotationRollback = "refit.dev/rollback"
	// AnnotationApprove, set to the id in status.pendingPlan, lets that plan begin.
	AnnotationApprove = "refit.dev/approve"
	// AnnotationTest, set to any new value, runs the chart's tests.
	AnnotationTest = "refit.dev/test"
	// AnnotationRenewGenerated, set to any new value, makes generated values anew.
	AnnotationRenewGenerated = "refit.dev/renew-generated"
	// AnnotationResumeRollout, set to a rollout's identifier, stops this release's failure from halting it.
	AnnotationResumeRollout = "refit.dev/resume-rollout"
	// AnnotationSkipDeleteHooks, set to "true", uninstalls without the chart's delete hooks.
	AnnotationSkipDeleteHooks = "refit.dev/skip-delete-hooks"
)
