// Package render turns a Helm chart, values and a cluster's capabilities into
// Kubernetes objects, with Helm's own template engine. It writes nothing, and
// reads a cluster only through the caller's [LookupFunc].
//
// Unlike Helm, it is repeatable: the passwords, keys and times that a chart
// generates are returned as [Generated], and used again when passed back.
package render

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
)

// Release is what templates see as .Release.
type Release struct {
	Name      string
	Namespace string
	Revision  int
	// Upgrade sets .Release.IsUpgrade and clears .Release.IsInstall.
	Upgrade bool
}

// Capabilities is what templates see as .Capabilities. A field left empty takes
// the default of `helm template`.
type Capabilities struct {
	// KubeVersion is the server's version, such as "v1.34.3".
	KubeVersion string
	// APIVersions lists what the server serves, both as "apps/v1" and as
	// "apps/v1/Deployment".
	APIVersions []string
}

// LookupFunc answers the template function lookup. An empty name asks for a
// list. For an object that does not exist it returns an empty map and no error.
// An error ends the render, and is wrapped by the error of [Render].
type LookupFunc func(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error)

// Generated holds the random values, keys and times that a release's templates
// have made. Store it as a secret. Its keys are opaque and carry a version. For
// a function that returns a random string, the value is exactly that string.
type Generated map[string]string

// Input is all that a render depends on besides the chart.
type Input struct {
	Release      Release
	Values       map[string]any
	Capabilities Capabilities
	// Lookup may be nil, and then finds nothing.
	Lookup LookupFunc
	// Generated is that of the last result, or nil to make every value anew.
	Generated Generated
	Options   Options
}

// Options change how a chart is rendered. The zero value changes nothing.
type Options struct {
	// ValuesFiles are files of the chart that are merged in order, and stand in for its values.yaml.
	ValuesFiles              []string `json:"valuesFiles,omitempty"`
	IgnoreMissingValuesFiles bool     `json:"ignoreMissingValuesFiles,omitempty"`
	DisableSchemaValidation  bool     `json:"disableSchemaValidation,omitempty"`
	// Patches, and then Images, are applied to all that the chart renders.
	Patches []v1alpha1.Patch `json:"patches,omitempty"`
	Images  []v1alpha1.Image `json:"images,omitempty"`
}

// Object is a Kubernetes object as the chart rendered it, and as any patches changed it.
type Object struct {
	// Template is the file it came from, such as "hello/templates/service.yaml".
	Template string
	Content  *unstructured.Unstructured
}

// Hook is an object with the annotation helm.sh/hook.
type Hook struct {
	Object
	// Events holds Helm's names, such as "pre-install".
	Events []string
	Weight int
	// DeletePolicies holds Helm's names, such as "hook-succeeded". If the chart
	// names none, it holds Helm's default, "before-hook-creation".
	DeletePolicies []string
}

// Result is a rendered chart.
type Result struct {
	// Objects holds the content of the crds directories of the enabled charts, then
	// the output of the templates by file name. Lists are replaced by their items.
	Objects []Object
	// Hooks is in the order in which Helm runs them. Tests are left out.
	Hooks []Hook
	// Tests is in that order too. Untestable says why one is missing from it, as a flaw in a test fails no render.
	Tests      []Hook
	Untestable string
	// Warnings names the patches and images that matched nothing.
	Warnings []string
	// Notes is the rendered NOTES.txt of the top chart.
	Notes string
	// Generated is to be stored and passed to the next render of the release.
	Generated Generated
}
