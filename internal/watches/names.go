package watches

// The variables by which an image gives its operator a name and a version of its own.
const (
	EnvOperatorName    = "REFIT_OPERATOR_NAME"
	EnvOperatorVersion = "REFIT_OPERATOR_VERSION"
)

// The annotations that say for a watched resource, whose spec is all values, what a ChartRelease says in its spec.
const (
	AnnotationManagement   = "refit.dev/management"
	AnnotationVersion      = "refit.dev/version"
	AnnotationVersionRange = "refit.dev/version-range"
	// AnnotationOptions holds YAML with any of suspend, timeout, onFailure, readiness, recreate, drift and deletionPolicy.
	AnnotationOptions = "refit.dev/options"
)
