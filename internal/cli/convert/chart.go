package convert

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/refit-operator/refit/api/v1alpha1"
	chartsource "github.com/refit-operator/refit/internal/chart/source"
	"github.com/refit-operator/refit/internal/netguard"
)

func (c *conversion) convertChart() error {
	if c.flux.Chart != nil && c.flux.ChartRef.Name == "" {
		c.needless(c.flux.Chart.Metadata != nil, "chart.metadata")
		return c.fromHelmChart(c.from, c.flux.Chart.Spec)
	}
	ref := c.flux.ChartRef
	if ref.Kind != kindOCIRepository && ref.Kind != kindHelmChart {
		return outOfScope(ref.Kind)
	}
	source, err := c.estate.sourceOf(c.from, ref)
	if err != nil {
		return err
	}
	if ref.Kind == kindOCIRepository {
		return c.fromOCIRepository(source)
	}
	var chart chartSpec
	if err := c.decode(source, &chart); err != nil {
		return err
	}
	return c.fromHelmChart(source, chart)
}

func outOfScope(kind string) error {
	return fmt.Errorf("its chart comes from a %s, and Refit reads only Helm and OCI repositories: publish it with `helm package` and `helm push`", cmp.Or(kind, "source without a kind"))
}

// fromHelmChart converts a chart's spec, which is in holder.
func (c *conversion) fromHelmChart(holder found, chart chartSpec) error {
	if chart.SourceRef.Kind != kindHelmRepository {
		return outOfScope(chart.SourceRef.Kind)
	}
	if chart.Chart == "" {
		return errors.New("it names no chart")
	}
	source, err := c.estate.sourceOf(holder, chart.SourceRef)
	if err != nil {
		return err
	}
	spec, err := c.readSource(source)
	if err != nil {
		return err
	}
	c.spec.Chart.Repository, c.spec.Chart.Name = spec.URL, chart.Chart
	if strings.HasPrefix(spec.URL, "oci://") { // The name may have a path.
		c.splitChartURL(strings.TrimSuffix(spec.URL, "/") + "/" + chart.Chart)
	}
	c.convertVersion(cmp.Or(chart.Version, "*"))
	c.spec.ValuesFiles, c.spec.IgnoreMissingValuesFiles = chart.ValuesFiles, chart.IgnoreMissingValuesFiles
	if chart.ValuesFile != "" {
		c.spec.ValuesFiles = slices.Insert(c.spec.ValuesFiles, 0, chart.ValuesFile)
	}
	c.needless(chart.Interval != "", "chart.spec.interval")
	c.needless(chart.ReconcileStrategy != "", "chart.spec.reconcileStrategy")
	return c.convertVerify(source, chart.Verify)
}

func (c *conversion) fromOCIRepository(source found) error {
	spec, err := c.readSource(source)
	if err != nil {
		return err
	}
	if selected := spec.LayerSelector.MediaType; selected != "" && !chartsource.IsChartLayer(selected) {
		return fmt.Errorf("%s selects a layer that is no Helm chart: publish the chart with `helm push`", source.describe())
	}
	if !strings.Contains(strings.Trim(strings.TrimPrefix(spec.URL, "oci://"), "/"), "/") {
		return fmt.Errorf("the url of %s does not end in a chart's name: write that out", source.describe())
	}
	c.splitChartURL(spec.URL)
	tagged, digest, _ := strings.Cut(strings.ReplaceAll(spec.Ref.Tag, "_", "+"), "@")
	switch ref := spec.Ref; {
	case ref.Digest != "":
		c.spec.Chart.Digest = ref.Digest
	case ref.Semver != "":
		c.convertVersion(ref.Semver)
	case placeholder.MatchString(ref.Tag):
		c.spec.Version = ref.Tag
	case digest != "":
		c.spec.Chart.Digest = digest
	case isVersion(tagged):
		c.spec.Version = tagged
	default:
		c.note("Refit follows versions, and not the tag %q: the release stays on the installed one until you set a version, or management: Automatic", cmp.Or(ref.Tag, "latest"))
	}
	return c.convertVerify(source, spec.Verify)
}

func (c *conversion) splitChartURL(url string) {
	url = strings.TrimSuffix(url, "/")
	last := strings.LastIndex(url, "/")
	c.spec.Chart.Repository, c.spec.Chart.Name = url[:last], url[last+1:]
}

func isVersion(text string) bool {
	_, err := semver.StrictNewVersion(strings.TrimPrefix(text, "v"))
	return err == nil
}

var withDefault = regexp.MustCompile(`\$\{\w+:?[=-]([^}]+)\}`)

// convertVersion takes a placeholder for its default, or else for a whole version or one number of it.
func (c *conversion) convertVersion(wanted string) {
	wanted = strings.TrimSpace(wanted)
	usual := withDefault.ReplaceAllString(wanted, "$1")
	if isVersion(placeholder.ReplaceAllString(usual, "1.0.0")) || isVersion(placeholder.ReplaceAllString(usual, "1")) {
		c.spec.Version = wanted
		return
	}
	c.spec.Management, c.spec.VersionRange = v1alpha1.ManagementAutomatic, wanted
}

// readSource converts what both kinds of repository have.
func (c *conversion) readSource(source found) (spec sourceSpec, err error) {
	if err := c.decode(source, &spec); err != nil {
		return spec, err
	}
	_, invalid := netguard.ParseRepository(spec.URL)
	switch {
	case spec.Provider != "" && spec.Provider != "generic":
		return spec, fmt.Errorf("%s logs in with the cloud identity of %s, which Refit does not: give it a secretRef to a Secret that something refreshes", source.describe(), spec.Provider)
	case spec.Insecure:
		return spec, fmt.Errorf("%s is a registry without HTTPS: give it a certificate, and put its authority into the Secret as ca.crt", source.describe())
	case invalid != nil && !placeholder.MatchString(spec.URL):
		return spec, fmt.Errorf("%s: %w", source.describe(), invalid)
	}
	c.spec.Chart.SecretRef, c.spec.Chart.PassCredentials = cmp.Or(spec.SecretRef, spec.CertSecretRef), spec.PassCredentials
	if spec.SecretRef != nil && spec.CertSecretRef != nil && *spec.SecretRef != *spec.CertSecretRef {
		c.note("Refit reads one Secret for a repository: add the keys of %s to %s", spec.CertSecretRef.Name, spec.SecretRef.Name)
	}
	c.noteDistantSecret(source, c.spec.Chart.SecretRef)
	c.noteIf(spec.Suspend, "%s is suspended, but Refit looks for new versions: pin the version to stay on it", source.describe())
	c.needless(spec.Interval != "", source.GetKind()+" interval")
	c.needless(spec.Timeout != "", source.GetKind()+" timeout")
	return spec, nil
}

func (c *conversion) convertVerify(source found, verify *v1alpha1.Verification) error {
	switch {
	case verify == nil:
		return nil
	case verify.Provider != "" && verify.Provider != v1alpha1.VerifyCosign:
		return fmt.Errorf("its chart is verified with %s, and Refit knows only cosign and Helm's provenance: sign it with one of those", verify.Provider)
	case verify.SecretRef != nil: // Flux then heeds nothing else.
		verify.MatchOIDCIdentity, verify.TrustedRootSecretRef = nil, nil
	case len(verify.MatchOIDCIdentity) == 0: // Flux then takes anybody's signature.
		verify.MatchOIDCIdentity = []v1alpha1.OIDCIdentity{{Issuer: ".*", Subject: ".*"}}
	}
	c.spec.Chart.Verify = verify
	c.noteDistantSecret(source, cmp.Or(verify.SecretRef, verify.TrustedRootSecretRef))
	return nil
}

// noteDistantSecret notes a Secret that Flux reads beside the source, as Refit reads it beside the release.
func (c *conversion) noteDistantSecret(source found, secret *v1alpha1.SecretReference) {
	named := cmp.Or(c.flux.ChartRef.Namespace, c.from.text("/spec/chart/spec/sourceRef/namespace"), source.GetNamespace())
	if secret != nil && named != "" && named != c.from.GetNamespace() {
		c.note("Refit reads the Secret %s in the release's own namespace: copy it there from %s", secret.Name, named)
	}
}
