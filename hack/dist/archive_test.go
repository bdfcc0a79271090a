package main

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/refit-operator/refit/internal/version"
)

const binary = "#!/bin/sh\necho ran\n"

func TestTarUnpacksToABinaryUnderEachName(t *testing.T) {
	_, content, err := archive("linux", []byte(binary), []byte("terms"))
	if err != nil {
		t.Fatal(err)
	}
	unpack := exec.Command("tar", "-xzf", "-")
	unpack.Dir, unpack.Stdin = t.TempDir(), bytes.NewReader(content)
	if out, err := unpack.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for _, name := range []string{"refit", "kubectl-refit", "kubectl_complete-refit"} {
		if out, err := exec.Command(filepath.Join(unpack.Dir, name)).Output(); string(out) != "ran\n" {
			t.Errorf("%s printed %q: %v", name, out, err)
		}
	}
}

func TestWindowsGetsAZipWithAnExe(t *testing.T) {
	extension, content, err := archive("windows", []byte(binary), []byte("terms"))
	if err != nil || extension != ".zip" {
		t.Fatal(extension, err)
	}
	files, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		t.Fatal(err)
	}
	if exe, err := fs.ReadFile(files, "refit.exe"); string(exe) != binary {
		t.Errorf("refit.exe holds %q: %v", exe, err)
	}
}

// `go install` passes no linker flags, so it reports what the source says.
func TestTheSourceAndTheMakefileAgreeOnTheVersion(t *testing.T) {
	makefile, err := os.ReadFile("../../Makefile")
	if err != nil {
		t.Fatal(err)
	}
	if !regexp.MustCompile(`(?m)^VERSION \?= ` + regexp.QuoteMeta(version.Version) + `$`).Match(makefile) {
		t.Errorf("internal/version has %s, and the Makefile another default VERSION", version.Version)
	}
}
