package packaging

import (
	"context"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
	"github.com/refit-operator/refit/test/internal/kubelet"
)

var (
	env      *harness.Env
	registry *kubelet.Registry
	// pushRefit returns the path of the binary, once its image is in the registry.
	pushRefit = sync.OnceValues(func() (string, error) { return registry.PushRefit(context.Background(), harness.FirstVersion) })
)

func TestMain(m *testing.M) {
	harness.Init()
	var err error
	if registry, err = kubelet.StartRegistry(); err != nil {
		fmt.Fprintln(os.Stderr, "starting the registry:", err)
		os.Exit(1)
	}
	code := harness.Main(m, &env, cluster.Options{PodStartDelay: 200 * time.Millisecond})
	registry.Stop()
	os.Exit(code)
}

// begin gives a test its own namespace, and lets it run beside the others.
func begin(t *testing.T) *harness.Case {
	t.Helper()
	t.Parallel()
	return env.Case(t)
}

func refit(t *testing.T) string {
	t.Helper()
	binary, err := pushRefit()
	check(t, err)
	return binary
}
