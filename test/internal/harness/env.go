// Package harness runs the operator in process against the test cluster, and
// gives end-to-end tests their vocabulary.
package harness

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"

	"github.com/go-logr/logr"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	runtimelog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/sandbox"
	"github.com/refit-operator/refit/test/internal/cluster"
)

// Tests mostly wait for simulated pods, so more run at once than there are cores.
const parallelTests = 12

// Env is a cluster that serves ChartReleases.
type Env struct {
	*cluster.Cluster
	// Client is the administrator's. It reads from the server.
	Client client.WithWatch
}

// Root returns the path of a file in the checkout.
func Root(elements ...string) string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(append([]string{filepath.Dir(here), "..", "..", ".."}, elements...)...)
}

// StartEnv starts a cluster and installs the CRD.
func StartEnv(ctx context.Context, options cluster.Options) (*Env, error) {
	started, err := cluster.Start(ctx, options)
	if err != nil {
		return nil, err
	}
	env := &Env{Cluster: started}
	if err := env.Define(ctx, "", Root("manifests", "crd", "refit.dev_chartreleases.yaml")); err != nil {
		env.Stop()
		return nil, err
	}
	if env.Client, err = NewClient(env.Config); err != nil {
		env.Stop()
		return nil, err
	}
	return env, nil
}

// NewClient returns a client that knows the built-in kinds and ChartRelease.
func NewClient(config *rest.Config) (client.WithWatch, error) {
	kinds := apiruntime.NewScheme()
	builder := apiruntime.NewSchemeBuilder(scheme.AddToScheme, apiextensionsv1.AddToScheme, v1alpha1.AddToScheme)
	if err := builder.AddToScheme(kinds); err != nil {
		return nil, err
	}
	return client.NewWithWatch(config, client.Options{Scheme: kinds})
}

// Init prepares a test binary. Call it first in TestMain.
func Init() {
	sandbox.Main()
	runtimelog.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	flag.Parse()
	given := false
	flag.Visit(func(f *flag.Flag) { given = given || f.Name == "test.parallel" })
	if !given && flag.Lookup("test.parallel") != nil {
		_ = flag.Set("test.parallel", strconv.Itoa(parallelTests)) // A number always parses.
	}
}

// Main runs a package's tests against one cluster, which it stores in env.
func Main(m *testing.M, env **Env, options cluster.Options) int {
	Init()
	var err error
	if *env, err = StartEnv(context.Background(), options); err != nil {
		fmt.Fprintln(os.Stderr, "starting the test cluster:", err)
		return 1
	}
	defer (*env).Stop()
	return m.Run()
}

// NewEnv starts a cluster for one test, which may then do to it what it likes.
func NewEnv(t *testing.T, options cluster.Options) *Env {
	t.Helper()
	env, err := StartEnv(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(env.Stop)
	return env
}
