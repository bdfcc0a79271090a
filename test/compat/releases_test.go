package compat

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/refit-operator/refit/test/internal/harness"
)

// releases lists every published version. Each check of this package runs against each.
var releases = []*release{
	{version: "0.1.0", commit: "b4b2d5c493c698484028a60ee6a1114c4cc20a86"},
}

type release struct {
	version, commit string
	// making keeps parallel tests from filling the cache twice.
	making sync.Mutex
}

// forEachRelease runs a test for each release that the clone has, and skips the others.
func forEachRelease(t *testing.T, test func(*testing.T, *release)) {
	t.Parallel()
	for _, r := range releases {
		t.Run(r.version, func(t *testing.T) {
			if _, err := exec.LookPath("git"); err != nil {
				t.Skipf("release %s is read from git history: %v", r.version, err)
			}
			// git answers 1 for a commit that it lacks, and 128 outside a repository.
			out, err := exec.CommandContext(t.Context(), "git", "-C", harness.Root(), "cat-file", "-e", r.commit).CombinedOutput()
			exit, answered := errors.AsType[*exec.ExitError](err)
			if answered && (exit.ExitCode() == 1 || bytes.Contains(out, []byte("not a git repository"))) {
				t.Skipf("this clone lacks commit %s, which is release %s: run git fetch --unshallow", r.commit, r.version)
			}
			if err != nil {
				t.Fatalf("looking for commit %s: %v\n%s", r.commit, err, out)
			}
			test(t, r)
		})
	}
}

// source returns the directory of the release's files.
func (r *release) source(t *testing.T) string {
	t.Helper()
	return r.cached(t, "source", func(dir string) {
		archive := filepath.Join(t.TempDir(), "source.tar")
		run(t, harness.Root(), "git", "archive", "--output", archive, r.commit)
		must(t, os.Mkdir(dir, 0o750))
		run(t, dir, "tar", "-xf", archive)
	})
}

// binary returns the path of refit as the release builds it.
func (r *release) binary(t *testing.T) string {
	t.Helper()
	source := r.source(t)
	return r.cached(t, "refit", func(path string) {
		run(t, source, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "./cmd/refit")
	})
}

// cached returns the path of something in the user's cache, which create makes if it is missing.
// It appears there by a rename, so no process finds it half made.
func (r *release) cached(t *testing.T, name string, create func(path string)) string {
	t.Helper()
	r.making.Lock()
	defer r.making.Unlock()
	root, err := os.UserCacheDir()
	must(t, err)
	path := filepath.Join(root, "refit", "release-"+r.commit, name)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		must(t, err)
		return path
	}
	must(t, os.MkdirAll(filepath.Dir(path), 0o750))
	staging, err := os.MkdirTemp(filepath.Dir(path), "staging-") //nolint:usetesting // A rename cannot cross file systems.
	must(t, err)
	defer func() { must(t, os.RemoveAll(staging)) }()
	create(filepath.Join(staging, name))
	if err := os.Rename(filepath.Join(staging, name), path); !errors.Is(err, fs.ErrExist) { // Another process may have been first.
		must(t, err)
	}
	return path
}

// run returns the standard output of a command, which must succeed.
func run(t *testing.T, dir, binary string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), binary, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return string(out)
}
