package pack

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/mail"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	"github.com/google/go-containerregistry/pkg/name"
	operatorsv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/refit-operator/refit/internal/pack/artifact"
	"github.com/refit-operator/refit/internal/version"
)

const (
	configVersion = "pack.refit.dev/v1alpha1"
	// maxName leaves room for the suffixes of the objects that are named after the operator.
	maxName = 40
)

var oldestKubernetes = semver.MustParse("1.30.0")

// Config describes one release of an operator. docs/ship-your-chart.md explains each field.
type Config struct {
	APIVersion string `json:"apiVersion"`
	Name       string `json:"name"`
	Version    string `json:"version"`
	API        API    `json:"api"`

	Charts         []string          `json:"charts"`
	Retired        []string          `json:"retired"`
	Examples       []Example         `json:"examples"`
	OverrideValues map[string]string `json:"overrideValues"`

	MinKubeVersion string              `json:"minKubeVersion"`
	APIVersions    []string            `json:"apiVersions"`
	ExtraRules     []rbacv1.PolicyRule `json:"extraRules"`
	ExtraImages    []string            `json:"extraImages"`

	Registry      string    `json:"registry"`
	Base          string    `json:"base"`
	CatalogBase   string    `json:"catalogBase"`
	Architectures []string  `json:"architectures"`
	Channels      []string  `json:"channels"`
	Listing       Listing   `json:"listing"`
	OpenShift     OpenShift `json:"openshift"`

	// dir is where relative paths start.
	dir string
}

// API names the operator's kind.
type API struct {
	Group   string `json:"group"`
	Version string `json:"version"`
	Kind    string `json:"kind"`
	Plural  string `json:"plural"`
	// OpenSchema leaves values.schema.json out of the CRD, which then never changes.
	OpenSchema bool `json:"openSchema"`
}

// Example is a way to use the chart. What the examples render decides the operator's permissions and related images.
type Example struct {
	Name   string `json:"name"`
	Values Values `json:"values,omitempty"`
	// Versions is the range of chart versions that take these values. Empty means all.
	Versions string `json:"versions,omitempty"`
}

// Values keep their integers, as those of a resource do. A template prints a large float as 2e+07.
type Values map[string]any

// UnmarshalJSON decodes as the operator does.
func (v *Values) UnmarshalJSON(data []byte) error {
	return utiljson.Unmarshal(data, (*map[string]any)(v))
}

// Listing is what OperatorHub shows.
type Listing struct {
	DisplayName string                         `json:"displayName"`
	Summary     string                         `json:"summary"`
	Description string                         `json:"description"`
	Provider    string                         `json:"provider"`
	Repository  string                         `json:"repository"`
	CreatedAt   string                         `json:"createdAt,omitempty"`
	Icon        string                         `json:"icon"`
	Categories  []string                       `json:"categories"`
	Keywords    []string                       `json:"keywords"`
	Maintainers []operatorsv1alpha1.Maintainer `json:"maintainers"`
	Links       []operatorsv1alpha1.AppLink    `json:"links"`
}

// LoadConfig reads a file, fills in the defaults and reports all that is wrong with it.
func LoadConfig(path string) (*Config, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	c := &Config{dir: filepath.Dir(path)}
	if err := yaml.UnmarshalStrict(data, c); err != nil {
		return nil, fmt.Errorf("%s: %w", path, locateUnknownField(data, err))
	}
	c.setDefaults()
	if found := slices.Concat(c.checkIdentity(), c.checkContent(), c.checkPublication(), c.checkOpenShift()); len(found) > 0 {
		return nil, fmt.Errorf("%s is not valid:\n  %s", path, strings.Join(found, "\n  "))
	}
	return c, nil
}

func (c *Config) setDefaults() {
	c.API.Version = cmp.Or(c.API.Version, "v1alpha1")
	c.API.Plural = cmp.Or(c.API.Plural, pluralOf(c.API.Kind))
	c.MinKubeVersion = cmp.Or(c.MinKubeVersion, oldestKubernetes.String())
	c.OpenShift.Versions = cmp.Or(c.OpenShift.Versions, openShiftFrom(c.MinKubeVersion))
	c.Base = cmp.Or(c.Base, "ghcr.io/refit-operator/refit:"+version.Version)
	if directory, isLayout := strings.CutPrefix(c.Base, artifact.LayoutPrefix); isLayout {
		c.Base = artifact.LayoutPrefix + c.path(directory)
	}
	if len(c.Architectures) == 0 {
		c.Architectures = []string{"amd64", "arm64"}
	}
	if len(c.Channels) == 0 {
		c.Channels = []string{"stable"}
	}
	if len(c.Examples) == 0 {
		c.Examples = []Example{{Name: "example"}}
	}
	c.Listing.DisplayName = cmp.Or(c.Listing.DisplayName, c.API.Kind)
	c.Listing.Provider = cmp.Or(c.Listing.Provider, c.API.Group)
	c.Listing.Summary = cmp.Or(c.Listing.Summary, "Installs and upgrades "+c.Listing.DisplayName+".")
	c.Listing.Description = cmp.Or(c.Listing.Description, c.Listing.Summary)
}

// problems collects what is wrong with a file.
type problems []string

func (p *problems) require(ok bool, field, value, wanted string) {
	if !ok {
		*p = append(*p, fmt.Sprintf("%s is %q, but must be %s", field, value, wanted))
	}
}

func isLabel(s string) bool { return len(validation.IsDNS1035Label(s)) == 0 }

func isSubdomain(s string) bool { return len(validation.IsDNS1123Subdomain(s)) == 0 }

func (c *Config) checkIdentity() (p problems) {
	p.require(c.APIVersion == configVersion, "apiVersion", c.APIVersion, configVersion)
	p.require(isLabel(c.Name) && len(c.Name) <= maxName, "name", c.Name, fmt.Sprintf("a DNS label of at most %d characters", maxName))
	_, err := semver.StrictNewVersion(c.Version)
	// OLM puts the bundle's name into label values.
	p.require(err == nil && isSubdomain(c.Version) && len(c.bundleName()) <= validation.LabelValueMaxLength,
		"version", c.Version, "a short version in lower case, such as 1.0.0 or 1.0.0-rc.1")
	p.require(isSubdomain(c.API.Group) && strings.Contains(c.API.Group, "."), "api.group", c.API.Group, "a domain of yours, such as charts.example.com")
	p.require(isLabel(c.API.Version), "api.version", c.API.Version, "an API version such as v1")
	p.require(isLabel(strings.ToLower(c.API.Kind)) && c.API.Kind[0] <= 'Z', "api.kind", c.API.Kind, "a capitalized name such as Shop")
	p.require(c.API.Kind == "" || isLabel(c.API.Plural), "api.plural", c.API.Plural, "a DNS label such as shops")
	return p
}

func (c *Config) checkContent() (p problems) {
	p.require(len(c.Charts) > 0, "charts", "", "a list of chart directories, archives, directories of those, or URLs")
	for i, retired := range c.Retired {
		_, err := semver.NewVersion(retired)
		p.require(err == nil, fmt.Sprintf("retired[%d]", i), retired, "a chart version")
	}
	for i, example := range c.Examples {
		isFirst := slices.IndexFunc(c.Examples, func(e Example) bool { return e.Name == example.Name }) == i
		p.require(isLabel(example.Name) && isFirst, fmt.Sprintf("examples[%d].name", i), example.Name, "a DNS label that no other example has")
		_, err := semver.NewConstraint(cmp.Or(example.Versions, "*"))
		p.require(err == nil, fmt.Sprintf("examples[%d].versions", i), example.Versions, "a range such as >=2.0")
	}
	for _, path := range slices.Sorted(maps.Keys(c.OverrideValues)) {
		// The operator would expand these, to something other than what was rendered here.
		value := c.OverrideValues[path]
		p.require(!strings.Contains(value, "$") && !strings.Contains(value, "{{"), "overrideValues."+path, value, "plain text, with no $ or {{")
	}
	minKube, err := semver.StrictNewVersion(c.MinKubeVersion)
	p.require(err == nil && !minKube.LessThan(oldestKubernetes), "minKubeVersion", c.MinKubeVersion, oldestKubernetes.String()+" or later")
	for i, rule := range c.ExtraRules {
		onResources, onURLs := len(rule.APIGroups) > 0 && len(rule.Resources) > 0, len(rule.NonResourceURLs) > 0
		p.require(len(rule.Verbs) > 0 && onResources != onURLs, fmt.Sprintf("extraRules[%d]", i), strings.Join(rule.Resources, ","),
			"a rule with verbs, and either apiGroups and resources or nonResourceURLs")
	}
	for i, image := range c.ExtraImages {
		_, err := name.ParseReference(image)
		p.require(err == nil, fmt.Sprintf("extraImages[%d]", i), image, "an image reference")
	}
	return p
}

func (c *Config) checkPublication() (p problems) {
	_, err := name.ParseReference(c.Registry+"/image:tag", name.StrictValidation)
	p.require(err == nil, "registry", c.Registry, "where the images go, such as registry.example.com/team")
	for i, channel := range c.Channels {
		p.require(isSubdomain(channel), fmt.Sprintf("channels[%d]", i), channel, "a DNS name")
	}
	for i, arch := range c.Architectures {
		p.require(isLabel(arch), fmt.Sprintf("architectures[%d]", i), arch, "an architecture such as amd64")
	}
	for i, maintainer := range c.Listing.Maintainers {
		_, err := mail.ParseAddress(maintainer.Email)
		p.require(err == nil && maintainer.Name != "", fmt.Sprintf("listing.maintainers[%d]", i), maintainer.Email, "a name with an email address")
	}
	for i, link := range c.Listing.Links {
		_, err := url.ParseRequestURI(link.URL)
		p.require(err == nil && link.Name != "", fmt.Sprintf("listing.links[%d]", i), link.URL, "a name with a url")
	}
	_, err = time.Parse(time.RFC3339, c.Listing.CreatedAt)
	p.require(c.Listing.CreatedAt == "" || err == nil, "listing.createdAt", c.Listing.CreatedAt, "a date with a time, such as 2026-01-31T00:00:00Z")
	p.require(c.Listing.Icon == "" || iconTypes[filepath.Ext(c.Listing.Icon)] != "", "listing.icon", c.Listing.Icon, "an .svg, .png, .jpg or .gif file")
	return p
}

// pluralOf leaves a kind alone that looks plural already.
func pluralOf(kind string) string {
	singular := strings.ToLower(kind)
	switch {
	case regexp.MustCompile(`([siua]s|x|ch|sh)$`).MatchString(singular):
		return singular + "es"
	case regexp.MustCompile(`[^aeiou]y$`).MatchString(singular):
		return strings.TrimSuffix(singular, "y") + "ies"
	default:
		return strings.TrimSuffix(singular, "s") + "s"
	}
}

func (c *Config) path(given string) string {
	if filepath.IsAbs(given) {
		return given
	}
	return filepath.Join(c.dir, given)
}

func (c *Config) bundleName() string { return c.Name + ".v" + c.Version }

func (a API) gvk() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: a.Group, Version: a.Version, Kind: a.Kind}
}

func (a API) crdName() string { return a.Plural + "." + a.Group }

// suits reports whether a chart version takes the example's values.
func (e Example) suits(chartVersion string) bool {
	if e.Versions == "" {
		return true
	}
	versions, rangeErr := semver.NewConstraint(e.Versions)
	parsed, err := semver.NewVersion(chartVersion)
	if errors.Join(rangeErr, err) != nil {
		return false
	}
	versions.IncludePrerelease = true
	return versions.Check(parsed)
}
