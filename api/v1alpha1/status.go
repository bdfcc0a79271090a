package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ChartReleaseStatus reports what is deployed and what is under way.
type ChartReleaseStatus struct {
	// ObservedGeneration is the generation that the conditions describe.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// ReconciledVersion is operatorVersion-generation of the last reconcile that
	// ran to its end: applied, ready and pruned. Split it at the last dash.
	// +optional
	ReconciledVersion string `json:"reconciledVersion,omitempty"`

	// ReconciledBy names the operator whose version is in reconciledVersion.
	// +optional
	ReconciledBy string `json:"reconciledBy,omitempty"`

	// ObservedState is the chart that was last deployed in full.
	// +optional
	ObservedState ObservedState `json:"observedState,omitzero"`

	// AvailableVersion is a newer chart version that the release does not move
	// to by itself.
	// +optional
	AvailableVersion string `json:"availableVersion,omitempty"`

	// AwaitedRollout identifies the fleet rollout in which the release waits for
	// its turn, while UpToDate has the reason RolloutQueued or RolloutHalted.
	// +optional
	AwaitedRollout string `json:"awaitedRollout,omitempty"`

	// RollbackRequest answers the annotation refit.dev/rollback, while the release
	// has that.
	// +optional
	RollbackRequest *RollbackRequest `json:"rollbackRequest,omitempty"`

	// TestRequest answers the annotation refit.dev/test, while the release has
	// that.
	// +optional
	TestRequest *TestRequest `json:"testRequest,omitempty"`

	// PendingPlan is present from when an upgrade needs approval until it begins.
	// +optional
	PendingPlan *PendingPlan `json:"pendingPlan,omitempty"`

	// NextWindow is when the next maintenance window opens, while an upgrade waits
	// for that.
	// +optional
	NextWindow *metav1.Time `json:"nextWindow,omitempty"`

	// Conditions are Ready, Reconciling and Stalled as kstatus reads them, and
	// UpToDate and Drifted.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=32
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Warnings lists what was left out of the chart's objects, or left to others,
	// and the resizes of PVCs that have not finished.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Warnings []string `json:"warnings,omitempty"`

	// WarningSources says which object each of the warnings is about, if it is
	// about one. Such a warning stays until that object is written again.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	WarningSources []WarningSource `json:"warningSources,omitempty"`

	// Handover is present while objects are being recreated.
	// +optional
	Handover *Handover `json:"handover,omitempty"`

	// History lists the latest revisions, newest first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	History []Revision `json:"history,omitempty"`

	// Inventory lists the objects that the release has, or is about to create.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20000
	Inventory []Child `json:"inventory,omitempty"`
}

// RollbackRequest is a request for a rollback that has been answered.
type RollbackRequest struct {
	// Value is the annotation's. The same value is not acted on again.
	Value string `json:"value"`

	// Rejection says why no rollback began, if none did.
	// +optional
	Rejection string `json:"rejection,omitempty"`
}

// Hold keeps a release on the revision that it was rolled back to by hand.
type Hold struct {
	// Revision is the number of the one whose content runs again.
	Revision int32 `json:"revision"`

	// Version is the chart version that the release would otherwise run. A newer
	// one ends the hold, and so does any change of the chart or the values.
	Version string `json:"version"`
}

// WarningSource links a warning to its object.
type WarningSource struct {
	ObjectReference `json:",inline"`

	// Index is the warning's position in status.warnings, from 0.
	Index int32 `json:"index"`

	// Size is set if the warning is about the resize of a PVC. It stays until the
	// PVC has this capacity.
	// +optional
	Size string `json:"size,omitempty"`
}

// ObservedState identifies a deployed chart.
type ObservedState struct {
	// Version is the chart's version.
	// +optional
	Version string `json:"version,omitempty"`

	// AppVersion is the chart's appVersion.
	// +optional
	AppVersion string `json:"appVersion,omitempty"`

	// Digest identifies the content of the chart's files.
	// +optional
	Digest string `json:"digest,omitempty"`
}

// Revision is one rendering of the release, and how far it got.
type Revision struct {
	// Number is what templates saw as .Release.Revision.
	Number int32 `json:"number"`

	// Operation is Install, Upgrade, Rollback or Adopt.
	Operation Operation `json:"operation"`

	// Phase is PreHooks, Applying, PostHooks, Finishing, Testing or Stabilizing while
	// the revision is under way, then Deployed, and at last Superseded. One that was given up
	// after it began to apply ends as Abandoned. An uninstall goes through PreDelete, Deleting and
	// PostDelete.
	Phase Phase `json:"phase"`

	// ChartName is the name of the chart that was rendered.
	ChartName string `json:"chartName"`

	// Chart is the chart that was rendered.
	Chart ObservedState `json:"chart"`

	// StartedAt is when work on the revision began. The timeout counts from it,
	// so it moves forward after a suspension, and by the time in which no operator ran.
	StartedAt metav1.Time `json:"startedAt"`

	// LastObservedAt is when an operator last noted that it was working on the
	// revision. It does that about ten times within the timeout.
	// +optional
	LastObservedAt *metav1.Time `json:"lastObservedAt,omitempty"`

	// Failure says why the revision failed or is overdue.
	// +optional
	Failure *Failure `json:"failure,omitempty"`

	// Retries counts the times that the same inputs have been tried again.
	// +optional
	Retries int32 `json:"retries,omitempty"`

	// FailedAt is what the pause before a retry counts from: when a hook, a test or
	// a container failed, or when the rollback after that ended.
	// +optional
	FailedAt *metav1.Time `json:"failedAt,omitempty"`

	// CrashFreeSince is the time after which a container's crash fails a revision
	// that is Stabilizing.
	// +optional
	CrashFreeSince *metav1.Time `json:"crashFreeSince,omitempty"`

	// ReadySince is since when all objects of such a revision have been ready.
	// +optional
	ReadySince *metav1.Time `json:"readySince,omitempty"`

	// Hold is set for a rollback that was asked for, until the spec asks for just
	// what it runs.
	// +optional
	Hold *Hold `json:"hold,omitempty"`

	// ApprovedRisks has a hash of each risk that was approved for these inputs,
	// separated by spaces. A retry with any other risk waits for approval again.
	// +optional
	ApprovedRisks string `json:"approvedRisks,omitempty"`

	// HooksDone counts the hooks of this phase that have finished.
	// +optional
	HooksDone int32 `json:"hooksDone,omitempty"`

	// EarlyHooks is Started if the post hooks began although the objects were not
	// ready, as those may be waiting for a hook. It is Failed if one then failed,
	// and runs again once they are ready.
	// +optional
	EarlyHooks EarlyHooks `json:"earlyHooks,omitempty"`

	// Rollout identifies the fleet rollout that began the revision. It is empty
	// if an edit of the release did.
	// +optional
	Rollout string `json:"rollout,omitempty"`

	// Secret names the Secret that holds the revision. Its key notes is the
	// chart's NOTES.txt.
	Secret string `json:"secret"`

	// Digest identifies the Secret's content. Other content is never applied. It is
	// empty for a restored revision that could not be rendered again.
	Digest string `json:"digest"`

	// Inputs identifies what the revision was last rendered from.
	Inputs Inputs `json:"inputs"`
}

// Inputs identifies what a revision was rendered from.
type Inputs struct {
	// Operator is the version of the operator that rendered it.
	Operator string `json:"operator"`

	// Chart is the chart's digest. For a rollback, it is that of the chart that
	// failed.
	Chart string `json:"chart"`

	// Request is a digest of the user's choices: chart, version, inline values,
	// the revisions of valuesFrom, and request annotations.
	Request string `json:"request"`

	// APIs is a digest of the cluster's version and APIs, if the chart asks for
	// them.
	// +optional
	APIs string `json:"apis,omitempty"`
}

// Failure says why a revision failed.
type Failure struct {
	// Reason is the condition reason.
	Reason string `json:"reason"`

	// Message is the condition message.
	Message string `json:"message"`

	// Log is the end of a failed hook's log, without Secret values.
	// +optional
	Log string `json:"log,omitempty"`
}

// Operation says what began a revision.
type Operation string

// The values of Operation.
const (
	OperationInstall  Operation = "Install"
	OperationUpgrade  Operation = "Upgrade"
	OperationRollback Operation = "Rollback"
	OperationAdopt    Operation = "Adopt"
)

// EarlyHooks says what became of post hooks that did not wait for readiness.
type EarlyHooks string

// The values of EarlyHooks.
const (
	EarlyHooksStarted EarlyHooks = "Started"
	EarlyHooksFailed  EarlyHooks = "Failed"
)

// Phase says how far a revision got.
type Phase string

// The values of Phase.
const (
	PhasePreHooks    Phase = "PreHooks"
	PhaseApplying    Phase = "Applying"
	PhasePostHooks   Phase = "PostHooks"
	PhaseFinishing   Phase = "Finishing"
	PhaseTesting     Phase = "Testing"
	PhaseStabilizing Phase = "Stabilizing"
	PhaseDeployed    Phase = "Deployed"
	PhaseSuperseded  Phase = "Superseded"
	PhaseAbandoned   Phase = "Abandoned"
	PhasePreDelete   Phase = "PreDelete"
	PhaseDeleting    Phase = "Deleting"
	PhasePostDelete  Phase = "PostDelete"
)

// ObjectReference identifies an object in the target cluster.
type ObjectReference struct {
	// APIVersion is the object's group and version.
	APIVersion string `json:"apiVersion"`

	// Kind is the object's kind.
	Kind string `json:"kind"`

	// Namespace is empty for a cluster-scoped object.
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// Name is the object's name.
	Name string `json:"name"`
}

// Child is an object of the release.
type Child struct {
	ObjectReference `json:",inline"`

	// UID is the object's UID, once it is known.
	// +optional
	UID string `json:"uid,omitempty"`

	// Applied is a digest of the set of fields that Refit owned after its last
	// apply. While the object's metadata yields the same, it has not drifted.
	// +optional
	Applied string `json:"applied,omitempty"`

	// Role is Hook for a hook's object, and Foreign for a CRD or namespace that
	// is left as it is. It is empty for any other.
	// +optional
	Role ChildRole `json:"role,omitempty"`

	// Replicas is the size that a Deployment or StatefulSet was last seen with.
	// If it is deleted, it is put back with that.
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`
}

// ChildRole marks an object that the release does not keep in repair.
type ChildRole string

// The values of ChildRole.
const (
	ChildHook    ChildRole = "Hook"
	ChildForeign ChildRole = "Foreign"
)

// Handover reports objects that are being recreated.
type Handover struct {
	// StartedAt is when the handover began.
	StartedAt metav1.Time `json:"startedAt"`

	// Objects lists the first of the objects that take part.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=128
	Objects []HandoverObject `json:"objects"`

	// Secret names the Secret that remembers the old objects meanwhile.
	Secret string `json:"secret"`

	// Digest identifies the Secret's content. Other content is never used.
	Digest string `json:"digest"`
}

// HandoverObject is an object that takes part in a handover.
type HandoverObject struct {
	ObjectReference `json:",inline"`

	// Fields are the immutable fields that changed. A workload without any stays,
	// and only its pods are relabelled for a Service that changes.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	Fields []string `json:"fields,omitempty"`
}
