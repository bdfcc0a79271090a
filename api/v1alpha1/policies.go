package v1alpha1

// Management says who chooses the chart version.
// +kubebuilder:validation:Enum=Manual;Automatic
type Management string

// The values of Management.
const (
	ManagementManual    Management = "Manual"
	ManagementAutomatic Management = "Automatic"
)

// FailurePolicy says what follows a failed upgrade.
// +kubebuilder:validation:Enum=Stall;Rollback
type FailurePolicy string

// The values of FailurePolicy.
const (
	FailureStall    FailurePolicy = "Stall"
	FailureRollback FailurePolicy = "Rollback"
)

// RecreatePolicy says whether objects may be recreated.
// +kubebuilder:validation:Enum=Safe;Never
type RecreatePolicy string

// The values of RecreatePolicy.
const (
	RecreateSafe  RecreatePolicy = "Safe"
	RecreateNever RecreatePolicy = "Never"
)

// DriftPolicy says whether drift is repaired.
// +kubebuilder:validation:Enum=Repair;Report
type DriftPolicy string

// The values of DriftPolicy.
const (
	DriftRepair DriftPolicy = "Repair"
	DriftReport DriftPolicy = "Report"
)

// AdoptPolicy says which existing objects a release may take over.
// +kubebuilder:validation:Enum=Never;HelmRelease;Unowned
type AdoptPolicy string

// The values of AdoptPolicy.
const (
	AdoptNever       AdoptPolicy = "Never"
	AdoptHelmRelease AdoptPolicy = "HelmRelease"
	AdoptUnowned     AdoptPolicy = "Unowned"
)

// DeletionPolicy says what deleting a release does to its objects.
// +kubebuilder:validation:Enum=Delete;Orphan
type DeletionPolicy string

// The values of DeletionPolicy.
const (
	DeletionDelete DeletionPolicy = "Delete"
	DeletionOrphan DeletionPolicy = "Orphan"
)

// CRDPolicy says what is done with the CRDs in a chart's crds directories.
// +kubebuilder:validation:Enum=Apply;Create;Skip
type CRDPolicy string

// The values of CRDPolicy.
const (
	CRDsApply  CRDPolicy = "Apply"
	CRDsCreate CRDPolicy = "Create"
	CRDsSkip   CRDPolicy = "Skip"
)

// ApprovalPolicy says which upgrades wait for approval.
// +kubebuilder:validation:Enum=Never;Risky;Always
type ApprovalPolicy string

// The values of ApprovalPolicy.
const (
	ApprovalNever  ApprovalPolicy = "Never"
	ApprovalRisky  ApprovalPolicy = "Risky"
	ApprovalAlways ApprovalPolicy = "Always"
)
