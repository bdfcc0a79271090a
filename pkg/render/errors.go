package render

import (
	"errors"

	"github.com/refit-operator/refit/internal/expansion"
)

// The causes of a rejection, for use with errors.Is. Each is permanent: the same
// chart and input fail the same way again.
var (
	// ErrValues means that the values cannot be read or break the chart's schema.
	ErrValues = errors.New("invalid values")
	// ErrTemplate means that a template failed, or that its output is not a
	// list of Kubernetes objects.
	ErrTemplate = errors.New("template error")
	// ErrKubeVersion means that the chart does not support the cluster's version.
	ErrKubeVersion = errors.New("unsupported Kubernetes version")
	// ErrLimit means that a chart, its values or its output are too large, or
	// that rendering takes too much time or memory.
	ErrLimit = expansion.ErrLimit
)
