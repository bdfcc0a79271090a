package convert

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/cli/console"
	"github.com/refit-operator/refit/internal/kube/fields"
)

const format = "refit.dev/convert.v1"

// Report is the output of `refit convert -o json`.
type Report struct {
	Format   string    `json:"format"`
	Releases []Release `json:"releases"`
	// Skipped says what else was not read or not applied.
	Skipped []string `json:"skipped,omitempty"`
	// Warnings say what the move must take care of besides.
	Warnings []string `json:"warnings,omitempty"`
}

// Result says how well a release converts.
type Result string

// The values of Result.
const (
	// Exact loses the behaviour of no field.
	Exact       Result = "Exact"
	Differs     Result = "Differs"
	Unsupported Result = "Unsupported"
)

// Release is what became of one HelmRelease.
type Release struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	File      string `json:"file,omitempty"`
	Result    Result `json:"result"`
	// Notes say what differs, or why there is no Object.
	Notes []string `json:"notes"`
	// Unneeded names the fields that need no counterpart.
	Unneeded []string                   `json:"unneeded,omitempty"`
	Object   *unstructured.Unstructured `json:"object,omitempty"`

	dependsOn   []v1alpha1.Dependency
	isSuspended bool
}

// Origin says which file the release is from, or is "".
func (r Release) Origin() string {
	if r.File == "" || r.File == "-" {
		return ""
	}
	return "Source: " + r.File
}

func (r Release) title() string { return strings.TrimPrefix(r.Namespace+"/"+r.Name, "/") }

// Convert converts each release that it can.
func (e *Estate) Convert() *Report {
	report := &Report{Format: format, Releases: []Release{}, Skipped: e.skipped}
	for _, release := range e.releases {
		report.Releases = append(report.Releases, e.convert(release))
	}
	for i := range report.Releases {
		report.checkDependencies(&report.Releases[i])
	}
	report.Warnings = e.warnings
	return report
}

func (r *Report) checkDependencies(release *Release) {
	for _, dependency := range release.dependsOn {
		namespace, results := cmp.Or(dependency.Namespace, release.Namespace), sets.New[Result]()
		isSuspended := false
		for _, other := range r.Releases {
			if other.Name == dependency.Name && (other.Namespace == namespace || other.Namespace == "" || namespace == "") {
				results.Insert(other.Result)
				isSuspended = isSuspended || other.isSuspended
			}
		}
		if isSuspended {
			release.Result = Differs
			release.Notes = append(release.Notes, fmt.Sprintf("spec.dependsOn: %s is suspended, and would be waited for until it is resumed", dependency.Name))
		}
		if results.Equal(sets.New(Unsupported)) {
			release.Result = Differs
			release.Notes = append(release.Notes, fmt.Sprintf("spec.dependsOn: %s is not converted, and would be waited for until it is a ChartRelease", dependency.Name))
		}
	}
}

// Print writes all that a user must know besides the objects.
func (r *Report) Print(out *console.Printer) {
	for _, note := range r.Skipped {
		out.Block(console.Faint, "Skipped: ", note)
	}
	for _, warning := range r.Warnings {
		out.Block(console.Yellow, "Warning: ", warning)
	}
	counts, unneeded, seen := map[Result]int{}, sets.New[string](), sets.New[string]()
	var privileged int
	for _, release := range r.Releases {
		counts[release.Result]++
		unneeded.Insert(release.Unneeded...)
		for _, note := range release.Notes {
			out.Block(map[Result]console.Style{Differs: console.Yellow, Unsupported: console.Red}[release.Result], string(release.Result)+": ", release.title()+": "+note)
		}
		if release.Object == nil {
			continue
		}
		if release.Namespace != "" && seen.Has(release.title()) {
			out.Block(console.Yellow, "Warning: ", release.title()+" is printed more than once: convert the files of one cluster at a time")
		}
		seen.Insert(release.title())
		if (fields.Pointer{"spec", "serviceAccountName"}).Text(release.Object.Object) == "" {
			privileged++
		}
	}
	if len(unneeded) > 0 {
		out.Block(console.Faint, "Not needed: ", strings.Join(sets.List(unneeded), ", "))
	}
	if privileged > 0 {
		out.Block(console.Yellow, "Warning: ", fmt.Sprintf("%s without serviceAccountName had Flux's own permissions. "+
			"Refit gives those only in its --trusted-namespaces, and elsewhere the edit role", console.Count(privileged, "release")))
	}
	out.Line(console.Bold, "%s: %d exact, %d with differences, %d unsupported. The guide \"Move from Flux\" lists what differs for all.",
		console.Count(len(r.Releases), kindHelmRelease), counts[Exact], counts[Differs], counts[Unsupported])
}
