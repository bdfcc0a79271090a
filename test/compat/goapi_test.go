package compat

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

const module = "github.com/refit-operator/refit"

var (
	// inTooling matches a finding about the project's own tests and scripts.
	inTooling = regexp.MustCompile(`^- (\./|package ` + module + `/)(test|hack)/`)
	// internalType matches a type that no other module can name, so that its name and package are free to change.
	internalType = regexp.MustCompile(module + `/internal/[\w/]+\.\w+`)
	changedType  = regexp.MustCompile(`: changed from (.+) to (.+)$`)
)

func TestTheGoAPIOnlyGrows(t *testing.T) {
	forEachRelease(t, func(t *testing.T, r *release) {
		apidiff, err := cluster.Tool(t.Context(), "apidiff")
		must(t, err)
		source := r.source(t)
		// The tool's directory is named after its version, on which the file's format may depend.
		released := r.cached(t, filepath.Base(filepath.Dir(apidiff)), func(path string) { run(t, source, apidiff, "-m", "-w", path, module) })
		for line := range strings.Lines(run(t, harness.Root(), apidiff, "-m", "-incompatible", released, module)) {
			finding := strings.TrimSpace(line)
			if !inTooling.MatchString(finding) && !onlyMovesInternalTypes(finding) {
				t.Error(finding)
			}
		}
	})
}

func onlyMovesInternalTypes(finding string) bool {
	types := changedType.FindStringSubmatch(internalType.ReplaceAllString(finding, "internal"))
	return types != nil && types[1] == types[2] && internalType.MatchString(finding)
}
