package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"

	"github.com/Masterminds/semver/v3"
	"github.com/google/go-containerregistry/pkg/name"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

var defaultImage = regexp.MustCompile(`(?m)ghcr\.io/refit-operator/refit(:\S+)?$`)

func printManifests(o options) error {
	manifests, err := kustomize(o.image, "manifests")
	if err != nil {
		return err
	}
	_, err = os.Stdout.Write(manifests)
	return err
}

// writeBundle takes the command that runs operator-sdk as its arguments.
func writeBundle(o options) error {
	if len(o.args) == 0 {
		return errors.New("give the command that runs operator-sdk")
	}
	// operator-sdk would say so only once the old bundle is gone.
	if _, err := semver.StrictNewVersion(o.version); err != nil {
		return fmt.Errorf("the version %q is not of the form 1.2.3: %w", o.version, err)
	}
	manifests, err := kustomize(o.image, "manifests", "manifests/samples", "manifests/olm")
	if err != nil {
		return err
	}
	// operator-sdk leaves the files of objects that are gone.
	if err := os.RemoveAll(bundleDir); err != nil {
		return err
	}
	sdk := exec.Command(o.args[0], append(o.args[1:], "generate", "bundle", "--quiet", "--package=refit",
		"--version="+o.version, "--channels="+o.channels, "--default-channel=stable")...)
	sdk.Stdin, sdk.Stdout, sdk.Stderr = bytes.NewReader(manifests), os.Stdout, os.Stderr
	if err := sdk.Run(); err != nil {
		return fmt.Errorf("operator-sdk generate bundle: %w", err)
	}
	return errors.Join(amendCSV(o), addOpenShiftVersions())
}

// addOpenShiftVersions adds what operator-sdk has no flag for. OpenShift 4.17 has the CSV's minKubeVersion.
func addOpenShiftVersions() error {
	const key, versions = "com.redhat.openshift.versions", "v4.17"
	for path, line := range map[string]string{
		filepath.Join(bundleDir, "metadata", "annotations.yaml"): "\n  " + key + ": " + versions + "\n",
		"bundle.Dockerfile": "\nLABEL " + key + "=" + versions + "\n",
	} {
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if err := os.WriteFile(path, append(content, line...), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// amendCSV restores what operator-sdk overwrites: the related images, and the
// date, which would make each run differ.
func amendCSV(o options) error {
	source, err := os.ReadFile("manifests/olm/clusterserviceversion.yaml")
	if err != nil {
		return err
	}
	base, err := yaml.Parse(string(withImage(source, o.image)))
	if err != nil {
		return err
	}
	path := filepath.Join(bundleDir, "manifests", "refit.clusterserviceversion.yaml")
	return yaml.UpdateFile(yaml.FilterFunc(func(csv *yaml.RNode) (*yaml.RNode, error) {
		annotations := csv.GetAnnotations()
		annotations["createdAt"] = base.GetAnnotations()["createdAt"]
		annotations["olm.skipRange"] = "<" + o.version
		related, err := base.Pipe(yaml.Lookup("spec", "relatedImages"))
		return csv, errors.Join(err, csv.SetAnnotations(annotations), csv.SetMapField(related, "spec", "relatedImages"))
	}), path)
}

// kustomize builds the directories into one stream, with image as the operator's.
func kustomize(image string, dirs ...string) ([]byte, error) {
	if _, err := name.ParseReference(image); err != nil {
		return nil, err
	}
	var streams [][]byte
	for _, dir := range dirs {
		objects, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), dir)
		if err != nil {
			return nil, err
		}
		stream, err := objects.AsYaml()
		if err != nil {
			return nil, err
		}
		streams = append(streams, stream)
	}
	return withImage(bytes.Join(streams, []byte("---\n")), image), nil
}

func withImage(manifests []byte, image string) []byte {
	return defaultImage.ReplaceAllLiteral(manifests, []byte(image))
}
