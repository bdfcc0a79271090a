// Package compat holds the checkout to what each release has promised. It takes each release's side from git history,
// and imports none of the product's internal packages, so those may move.
package compat

import (
	"context"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/refit-operator/refit/test/internal/harness"
)

// nextVersion is given to the checkout's binary, so that it is newer than every release.
const nextVersion = "99.0.0"

var (
	binaryDir     string
	buildCheckout = sync.OnceValues(func() (string, error) { return harness.Build(context.Background(), binaryDir, nextVersion) })
)

func TestMain(m *testing.M) {
	harness.Init()
	var err error
	binaryDir, err = os.MkdirTemp("", "refit-compat-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(binaryDir) //nolint:errcheck // What is left is only a temporary file.
	m.Run()
}

// checkoutBinary returns the path of refit as the checkout builds it.
func checkoutBinary(t *testing.T) string {
	t.Helper()
	binary, err := buildCheckout()
	must(t, err)
	return binary
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
