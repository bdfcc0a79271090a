// Package handover tests changes of immutable fields on a real control plane.
package handover

import (
	"os"
	"testing"

	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

var (
	env *harness.Env
	// long runs the exhaustive variants.
	long = os.Getenv("REFIT_LONG") != ""
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m, &env, cluster.Options{})) }
