// Release does the steps of docs/releasing.md for the Makefile. It runs in the
// repository's root.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/refit-operator/refit/internal/pack/artifact"
)

const (
	bundleDir = "bundle"
	catalog   = artifact.Catalog("catalog")
)

type options struct {
	image, version, channels, base string
	replace                        bool
	args                           []string
}

var commands = map[string]func(options) error{
	"manifests":      printManifests,
	"bundle":         writeBundle,
	"catalog":        addToCatalog,
	"operator-image": publish(operatorImage),
	"bundle-image":   publish(bundleImage),
	"catalog-image":  publish(func(o options) (*artifact.Image, error) { return catalog.Image(o.base, o.args) }),
}

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 || commands[os.Args[1]] == nil {
		log.Fatalf("usage: release %s [FLAG...]", strings.Join(slices.Sorted(maps.Keys(commands)), "|"))
	}
	var o options
	flags := flag.NewFlagSet(os.Args[1], flag.ExitOnError)
	flags.StringVar(&o.image, "image", "", "the image to refer to, or to publish")
	flags.StringVar(&o.version, "version", "", "the operator's version")
	flags.StringVar(&o.channels, "channels", "", "the release's channels, separated by commas")
	flags.StringVar(&o.base, "base", "", "the opm image under the catalog")
	flags.BoolVar(&o.replace, "replace", false, "overwrite the catalog's bundle of this version")
	_ = flags.Parse(os.Args[2:]) // It exits on an error.
	o.args = flags.Args()
	if err := commands[os.Args[1]](o); err != nil {
		log.Fatal(err)
	}
}

func addToCatalog(o options) error {
	bundle, err := artifact.LoadBundle(os.DirFS(bundleDir))
	if err != nil {
		return err
	}
	return catalog.Add(artifact.Release{Bundle: bundle, Image: o.image, Channels: strings.Split(o.channels, ","), Replace: o.replace})
}

// publish makes a command that stores an image and prints its pinned reference.
func publish(describe func(options) (*artifact.Image, error)) func(options) error {
	return func(o options) error {
		image, err := describe(o)
		if err != nil {
			return err
		}
		digest, err := image.Publish(context.Background(), o.image)
		if err == nil {
			fmt.Printf("%s@%s\n", o.image, digest)
		}
		return err
	}
}

// operatorImage takes arguments of the form GOARCH=BINARY.
func operatorImage(o options) (*artifact.Image, error) {
	binaries := map[string]string{}
	for _, arg := range o.args {
		arch, path, _ := strings.Cut(arg, "=")
		binaries[arch] = path
	}
	return artifact.OperatorImage(binaries, map[string]string{
		"org.opencontainers.image.source":   "https://github.com/refit-operator/refit",
		"org.opencontainers.image.licenses": "Apache-2.0",
		"org.opencontainers.image.version":  o.version,
	})
}

func bundleImage(options) (*artifact.Image, error) {
	bundle, err := artifact.LoadBundle(os.DirFS(bundleDir))
	if err != nil {
		return nil, err
	}
	return bundle.Image(), nil
}
