package cluster

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

const (
	versionEnv = "REFIT_KUBERNETES_VERSION"
	// prebuiltVersion is the default where micromamba is on PATH. Elsewhere the
	// default is the version pinned in hack/kubernetes.
	prebuiltVersion = "1.34.3"
)

var (
	kubernetesPrograms = []string{apiServer, controllerManager, scheduler, kubectl}
	kubernetesPin      = pin{dir: "kubernetes", module: "k8s.io/kubernetes"}
	kubernetesRelease  = regexp.MustCompile(`^1\.\d+\.\d+$`)
)

// installKubernetes returns the directory that holds kubernetesPrograms.
func installKubernetes(ctx context.Context, progress io.Writer) (string, error) {
	_, err := exec.LookPath("micromamba")
	hasConda := err == nil
	version, err := kubernetesVersion(hasConda)
	if err != nil {
		return "", err
	}
	dir, err := cached(ctx, "kubernetes-"+version, progress, func(dir string) error {
		if hasConda {
			fmt.Fprintf(progress, "Installing Kubernetes %s from conda-forge, once\n", version)
			err := installConda(ctx, dir, "kubernetes-server=="+version, "kubernetes-client=="+version)
			if err == nil || ctx.Err() != nil {
				return err
			}
			fmt.Fprintln(progress, err)
		}
		fmt.Fprintf(progress, "Building Kubernetes %s, once; this takes about ten minutes on two cores\n", version)
		return buildKubernetes(ctx, dir, version)
	})
	return filepath.Join(dir, "bin"), err
}

func installConda(ctx context.Context, dir string, packages ...string) error {
	create := []string{"create", "--yes", "--quiet", "--prefix", dir, "--override-channels", "--channel", "conda-forge"}
	return runIn(ctx, "", "micromamba", append(create, packages...)...)
}

func kubernetesVersion(hasConda bool) (string, error) {
	switch chosen := strings.TrimPrefix(os.Getenv(versionEnv), "v"); {
	case kubernetesRelease.MatchString(chosen):
		return chosen, nil
	case chosen != "":
		return "", fmt.Errorf("%s is %q: give a full version such as %s", versionEnv, chosen, prebuiltVersion)
	case hasConda:
		return prebuiltVersion, nil
	default:
		return kubernetesPin.version()
	}
}

func buildKubernetes(ctx context.Context, dir, version string) error {
	module := filepath.Join(dir, "module")
	if err := os.CopyFS(module, os.DirFS(kubernetesPin.moduleDir())); err != nil {
		return err
	}
	if err := repin(ctx, module, version); err != nil {
		return err
	}
	// Without a version the binaries report v0.0.0, which charts reject.
	var ldflags []string
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		ldflags = append(ldflags, fmt.Sprintf("-X %[1]s.gitVersion=v%[2]s -X %[1]s.gitMajor=1 -X %[1]s.gitMinor=%[3]s",
			pkg, version, strings.Split(version, ".")[1]))
	}
	return runIn(ctx, module, "go", "build", "-ldflags="+strings.Join(ldflags, " "), "-o", filepath.Join(dir, "bin")+"/", "tool")
}

// repin moves a copy of hack/kubernetes to another version.
func repin(ctx context.Context, module, version string) error {
	pinned, err := kubernetesPin.version()
	if err != nil || pinned == version {
		return err
	}
	path := filepath.Join(module, "go.mod")
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	// The pinned dependencies would hold those of an older release too high.
	goMod := regexp.MustCompile(`(?ms)^require (\(.*?^\)|[^\n]*)$`).ReplaceAllString(string(old), "")
	goMod = strings.ReplaceAll(goMod, " v0"+pinned[1:], " v0"+version[1:])
	goMod += "\nrequire " + kubernetesPin.module + " v" + version + "\n"
	if err := os.WriteFile(path, []byte(goMod), 0o600); err != nil {
		return err
	}
	return runIn(ctx, module, "go", "mod", "tidy")
}
