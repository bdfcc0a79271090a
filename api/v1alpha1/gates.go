package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Dependency names a ChartRelease.
type Dependency struct {
	// Name is the ChartRelease's name.
	// +required
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`

	// Namespace is the release's own if it is omitted. In another, the release
	// needs the permission to get that ChartRelease.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace,omitempty"`
}

// Window is a recurring maintenance window.
type Window struct {
	// Schedule says when it opens, in the five fields of cron, such as "0 2 * * 6".
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	Schedule string `json:"schedule"`

	// Duration is how long it stays open, such as "4h".
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$`
	Duration metav1.Duration `json:"duration"`

	// TimeZone is that of the schedule, such as Europe/Berlin. Omitted, it is UTC.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	TimeZone string `json:"timeZone,omitempty"`
}

// Test governs the chart's test hooks.
type Test struct {
	// Enable runs them after each install and upgrade, which fails if one does.
	// +optional
	Enable bool `json:"enable,omitempty"`

	// IgnoreFailures makes a failed test only a warning.
	// +optional
	IgnoreFailures bool `json:"ignoreFailures,omitempty"`

	// Filters choose tests by the names of their objects. If one includes a test,
	// only the included ones run.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Filters []TestFilter `json:"filters,omitempty"`
}

// TestFilter includes or excludes a test.
type TestFilter struct {
	// Name is that of the test's object.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// Exclude leaves the test out.
	// +optional
	Exclude bool `json:"exclude,omitempty"`
}

// PendingPlan is an upgrade that needs approval, and has not begun.
type PendingPlan struct {
	// ID is the value of the annotation refit.dev/approve that lets it begin.
	ID string `json:"id"`

	// From is the chart that runs.
	From ObservedState `json:"from"`

	// To is the chart of the upgrade.
	To ObservedState `json:"to"`

	// Counts says how many objects the upgrade touches.
	Counts PlanCounts `json:"counts"`

	// Changes names the first of those objects, each after what is done to it.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Changes []string `json:"changes,omitempty"`

	// Risks lists the first of the upgrade's risks.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Risks []Risk `json:"risks,omitempty"`
}

// PlanCounts counts objects by what is done to them.
type PlanCounts struct {
	// Create counts the new objects.
	Create int32 `json:"create"`

	// Update counts those that change in place.
	Update int32 `json:"update"`

	// Recreate counts those whose immutable fields change.
	Recreate int32 `json:"recreate"`

	// Prune counts those that are deleted.
	Prune int32 `json:"prune"`

	// Hooks counts the hooks and tests that run.
	Hooks int32 `json:"hooks"`
}

// Risk is something that makes an upgrade risky.
type Risk struct {
	// Type is Recreate, Gap, Prune, MajorVersion, MajorAppVersion or WiderRBAC.
	Type RiskType `json:"type"`

	// Message says what is at risk.
	Message string `json:"message"`
}

// RiskType is a kind of Risk.
type RiskType string

// The values of RiskType.
const (
	RiskRecreate        RiskType = "Recreate"
	RiskGap             RiskType = "Gap"
	RiskPrune           RiskType = "Prune"
	RiskMajorVersion    RiskType = "MajorVersion"
	RiskMajorAppVersion RiskType = "MajorAppVersion"
	RiskWiderRBAC       RiskType = "WiderRBAC"
)

// TestRequest is a run of the chart's tests that was asked for.
type TestRequest struct {
	// Value is the annotation's. The same value is not acted on again.
	Value string `json:"value"`

	// Revision is the number of the one that is tested.
	Revision int32 `json:"revision"`

	// StartedAt is when the run began. The timeout counts from it.
	StartedAt metav1.Time `json:"startedAt"`

	// Result is Running, Passed or Failed.
	Result TestResult `json:"result"`

	// Message says what passed, what failed, or what is waited for.
	// +optional
	Message string `json:"message,omitempty"`

	// Log is the end of a failed test's log, without Secret values.
	// +optional
	Log string `json:"log,omitempty"`
}

// TestResult says how far a run of the tests got.
type TestResult string

// The values of TestResult.
const (
	TestRunning TestResult = "Running"
	TestPassed  TestResult = "Passed"
	TestFailed  TestResult = "Failed"
)
