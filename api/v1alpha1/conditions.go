package v1alpha1

// Condition types. Reconciling, Stalled and Drifted are present only while true.
const (
	// ConditionReady is true when the spec is deployed and its objects are ready.
	ConditionReady = "Ready"
	// ConditionReconciling is true while work is under way.
	ConditionReconciling = "Reconciling"
	// ConditionStalled is true when the release cannot go on until something changes.
	ConditionStalled = "Stalled"
	// ConditionUpToDate is false when a newer chart is not deployed, or cannot be looked for.
	ConditionUpToDate = "UpToDate"
	// ConditionDrifted is true when others' changes to the chart's fields stand unrepaired.
	ConditionDrifted = "Drifted"
)

// Reasons of Ready, Reconciling and Stalled. docs/troubleshooting.md gives the remedy for each.
const (
	ReasonDeployed           = "Deployed"
	ReasonProgressing        = "Progressing"
	ReasonDegraded           = "Degraded"
	ReasonRetrying           = "Retrying"
	ReasonSuspended          = "Suspended"
	ReasonUninstalling       = "Uninstalling"
	ReasonUninstallBlocked   = "UninstallBlocked"
	ReasonInvalidSpec        = "InvalidSpec"
	ReasonChartNotFound      = "ChartNotFound"
	ReasonVersionNotFound    = "VersionNotFound"
	ReasonSourceUnavailable  = "SourceUnavailable"
	ReasonSourceRefused      = "SourceRefused"
	ReasonReferenceNotFound  = "ReferenceNotFound"
	ReasonInvalidValues      = "InvalidValues"
	ReasonRenderFailed       = "RenderFailed"
	ReasonLimitExceeded      = "LimitExceeded"
	ReasonKindNotServed      = "KindNotServed"
	ReasonObjectRefused      = "ObjectRefused"
	ReasonOwnershipConflict  = "OwnershipConflict"
	ReasonPermissionDenied   = "PermissionDenied"
	ReasonConsentRequired    = "ConsentRequired"
	ReasonRecreateForbidden  = "RecreateForbidden"
	ReasonHookFailed         = "HookFailed"
	ReasonTimedOut           = "TimedOut"
	ReasonRolledBack         = "RolledBack"
	ReasonRevisionLost       = "RevisionLost"
	ReasonNewerOperator      = "NewerOperator"
	ReasonInvalidKubeconfig  = "InvalidKubeconfig"
	ReasonClusterUnreachable = "ClusterUnreachable"
	ReasonVerificationFailed = "VerificationFailed"
	ReasonDependencyNotReady = "DependencyNotReady"
	ReasonDependencyCycle    = "DependencyCycle"
	ReasonTestFailed         = "TestFailed"
	ReasonUnstable           = "Unstable"
)

// Reasons of UpToDate, which also takes those that say why the chart is unavailable, and those of dependencies.
const (
	ReasonCurrent               = "Current"
	ReasonNewerVersionAvailable = "NewerVersionAvailable"
	ReasonOutsideVersionRange   = "OutsideVersionRange"
	ReasonRollbackHeld          = "RollbackHeld"
	ReasonRolloutQueued         = "RolloutQueued"
	ReasonRolloutHalted         = "RolloutHalted"
	ReasonApprovalRequired      = "ApprovalRequired"
	ReasonOutsideWindow         = "OutsideWindow"
	ReasonInvalidWindow         = "InvalidWindow"
)

// Reasons of Drifted.
const (
	ReasonDriftDetected = "DriftDetected"
	ReasonFieldConflict = "FieldConflict"
)
