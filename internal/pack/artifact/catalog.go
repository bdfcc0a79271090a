package artifact

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"sigs.k8s.io/yaml"

	"github.com/refit-operator/refit/pkg/upgrade"
)

// Catalog is the directory of a file-based catalog. Each package has
// NAME/package.yaml, NAME/channels/CHANNEL.yaml and NAME/bundles/BUNDLE.yaml.
type Catalog string

// Release is a bundle's entry in a catalog.
type Release struct {
	Bundle *Bundle
	// Image is where the bundle's image is published. Without one, OLM v0 takes
	// the objects from the catalog itself.
	Image    string
	Channels []string
	// Replace allows overwriting the catalog's bundle of the same name. A
	// cluster that has installed that one will not see the change.
	Replace bool
}

// Add makes the release the head of its channels: it replaces their last head,
// and any older version may skip to it. A release that is rejected changes nothing.
func (c Catalog) Add(r Release) error {
	if len(r.Channels) == 0 {
		return errors.New("a release needs a channel")
	}
	b := r.Bundle
	released, err := c.released(b.packageName())
	if err != nil {
		return err
	}
	if old, ok := released[b.csv.Name]; ok && !r.Replace {
		if err := old.checkSame(r); err != nil {
			return err
		}
	}
	delete(released, b.csv.Name)
	if err := b.checkCRDs(released); err != nil {
		return err
	}

	documents := map[string]any{c.path(b.packageName(), "bundles", b.csv.Name): b.document(r.Image)}
	for _, name := range r.Channels {
		if !isName(name) {
			return fmt.Errorf("the channel %q is not a DNS name", name)
		}
		path := c.path(b.packageName(), "channels", name)
		channel := channelDocument{Schema: "olm.channel", Package: b.packageName(), Name: name}
		if err := readDocument(path, &channel); err != nil {
			return err
		}
		if err := channel.advance(b, released); err != nil {
			return err
		}
		documents[path] = channel
	}
	if documents[c.path(b.packageName(), "package")], err = c.describePackage(r); err != nil {
		return err
	}
	return writeDocuments(documents)
}

// CheckCRDs returns an error if the bundle drops or breaks a CRD of any release
// in the catalog that is not newer.
func (c Catalog) CheckCRDs(b *Bundle) error {
	released, err := c.released(b.packageName())
	if err != nil {
		return err
	}
	return b.checkCRDs(released)
}

// Image serves the catalog with the opm in base. With no base it holds only the
// files, which suits OLM v1, and a CatalogSource with extractContent.
func (c Catalog) Image(base string, architectures []string) (*Image, error) {
	files, err := ReadTree(os.DirFS(string(c)), "configs")
	if err != nil {
		return nil, fmt.Errorf("reading the catalog %s: %w", c, err)
	}
	image := &Image{Base: base, Files: files, Architectures: map[string]Files{}, Configure: func(config *v1.Config) {
		config.Labels["operators.operatorframework.io.index.configs.v1"] = "/configs"
		if base != "" {
			config.Entrypoint, config.Cmd = []string{"/bin/opm"}, []string{"serve", "/configs"}
		}
	}}
	for _, arch := range architectures {
		image.Architectures[arch] = nil
	}
	return image, nil
}

func (c Catalog) path(elements ...string) string {
	return filepath.Join(string(c), filepath.Join(elements...)+".yaml")
}

// recorded is a bundle as the catalog has it.
type recorded struct {
	*manifests
	image string
}

// checkSame lets a release join more channels only as it was published.
func (old recorded) checkSame(r Release) error {
	name := r.Bundle.csv.Name
	if !reflect.DeepEqual(old.objects, r.Bundle.objects) {
		return fmt.Errorf("the catalog has another bundle named %s: raise the version, or replace it if it was never published", name)
	}
	if old.image != r.Image {
		return fmt.Errorf("the catalog has %s at the image %q, not %q: name that image, or replace the bundle if it was never published", name, old.image, r.Image)
	}
	return nil
}

// released returns the package's bundles by name.
func (c Catalog) released(pkg string) (map[string]recorded, error) {
	dir := filepath.Join(string(c), pkg, "bundles")
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	released := map[string]recorded{}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".yaml" {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		var doc bundleDocument
		if err := readDocument(path, &doc); err != nil {
			return nil, err
		}
		objects, err := doc.manifests()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		released[doc.Name] = recorded{objects, doc.Image}
	}
	return released, nil
}

// describePackage keeps the default channel of a package that has one.
func (c Catalog) describePackage(r Release) (packageDocument, error) {
	var old packageDocument
	err := readDocument(c.path(r.Bundle.packageName(), "package"), &old)
	first := r.Bundle.annotations[defaultChannelAnnotation]
	if !slices.Contains(r.Channels, first) {
		first = r.Channels[0]
	}
	return r.Bundle.packageDocument(cmp.Or(old.DefaultChannel, first)), err
}

// checkCRDs looks at every earlier release, since each may skip to this one.
func (b *Bundle) checkCRDs(released map[string]recorded) error {
	var errs []error
	for _, release := range slices.Sorted(maps.Keys(released)) {
		old := released[release]
		if old.version().GreaterThan(b.version()) {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(old.crds)) {
			if next, ok := b.crds[name]; !ok {
				errs = append(errs, fmt.Errorf("the CRD %s of the catalog's %s is missing", name, release))
			} else if err := upgrade.CheckCRD(old.crds[name], next); err != nil {
				errs = append(errs, fmt.Errorf("against the catalog's %s: %w", release, err))
			}
		}
	}
	return errors.Join(errs...)
}

// advance appends the bundle, unless the channel has it. The last entry is the head.
func (d *channelDocument) advance(b *Bundle, released map[string]recorded) error {
	if slices.ContainsFunc(d.Entries, func(e channelEntry) bool { return e.Name == b.csv.Name }) {
		return nil
	}
	entry := channelEntry{Name: b.csv.Name}
	if len(d.Entries) > 0 {
		entry.Replaces = d.Entries[len(d.Entries)-1].Name
		head, ok := released[entry.Replaces]
		if !ok {
			return fmt.Errorf("the channel %s ends in %s, which is not among the catalog's bundles", d.Name, entry.Replaces)
		}
		if !b.version().GreaterThan(head.version()) {
			return fmt.Errorf("the channel %s is at %s, so it cannot move to %s: raise the version", d.Name, head.version(), b.version())
		}
	}
	entry.SkipRange = "<" + b.version().String()
	d.Entries = append(d.Entries, entry)
	return nil
}

// readDocument leaves doc alone if there is no file. It is strict, because a
// field that it skipped would be lost on writing.
func readDocument(path string, doc any) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := yaml.UnmarshalStrict(data, doc); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func writeDocuments(byPath map[string]any) error {
	for path, doc := range byPath {
		data, err := yaml.Marshal(doc)
		if err != nil {
			return err
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, data, 0o644); err != nil {
			return err
		}
	}
	return nil
}
