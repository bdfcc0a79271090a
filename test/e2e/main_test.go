// Package e2e tests the operator's behaviour on a real control plane.
package e2e

import (
	"io/fs"
	"os"
	"testing"

	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

var env *harness.Env

func TestMain(m *testing.M) { os.Exit(harness.Main(m, &env, cluster.Options{})) }

// begin gives a test its own namespace, and lets it run beside the others.
func begin(t *testing.T) *harness.Case {
	t.Helper()
	t.Parallel()
	return env.Case(t)
}

func charts(trees ...fs.FS) []fs.FS { return trees }
