package source

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/refit-operator/refit/pkg/render"
)

const (
	manifestType    = "application/vnd.oci.image.manifest.v1+json"
	indexType       = "application/vnd.oci.image.index.v1+json"
	provenanceType  = "application/vnd.cncf.helm.chart.provenance.v1.prov"
	annotationTitle = "org.opencontainers.image.title"
)

var errNoChart = fail(ErrUnknownChart, "the tag holds something other than a Helm chart, such as an image; publish the chart with `helm push`")

var (
	// chartLayerTypes are Helm's media type for a chart, and the one it used before 3.7.
	chartLayerTypes = []string{"application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"}
	// ociChartName admits one path segment, so a name cannot leave an allowed prefix.
	ociChartName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*$`)
	sha256Digest = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
	nextLink     = regexp.MustCompile(`<([^>]+)>\s*;[^,]*\brel="?next\b`)
)

// IsChartLayer reports whether a layer of that media type is read as a chart.
func IsChartLayer(mediaType string) bool { return slices.Contains(chartLayerTypes, mediaType) }

// registry is a logged-in session for one chart in an OCI registry. The
// library does the login. All other requests go through request.send,
// so that they have the same limits and errors as those of an HTTP repository.
type registry struct {
	chart string
	root  string // https://<host>/v2/<path>/<chart>
	via   http.RoundTripper
}

func logIn(ctx context.Context, w *wire, chart string) (*registry, error) {
	if !ociChartName.MatchString(chart) {
		return nil, fail(ErrUnknownChart, "%q is no name in a registry: use lower-case letters, digits and \"._-\", and put any path in the repository's URL", chart)
	}
	var options []name.Option
	if isLoopback(w.base) {
		options = append(options, name.Insecure)
	}
	host, err := name.NewRegistry(w.base.Host, options...)
	if err != nil {
		return nil, unavailable("its host is not a registry's name")
	}
	auth := authn.Anonymous
	if login := w.creds.loginFor(w.base.Host + w.base.Path + "/" + chart); login != (authn.AuthConfig{}) {
		auth = authn.FromConfig(login)
	}
	repo := host.Repo(strings.TrimPrefix(w.base.Path, "/"), chart)
	via, err := transport.NewWithContext(ctx, host, auth, w, []string{repo.Scope(transport.PullScope)})
	if err != nil {
		return nil, explain(err)
	}
	// via changes the scheme if the registry answered only over plain HTTP.
	root := url.URL{Scheme: "https", Host: host.RegistryStr(), Path: "/v2/" + repo.RepositoryStr()}
	return &registry{chart: chart, root: root.String(), via: via}, nil
}

// list returns the tags that are versions, from every page.
func (r *registry) list(ctx context.Context) (listing, error) {
	var versions []string
	next := r.root + "/tags/list?n=1000"
	for pages := 0; next != ""; pages++ {
		if pages == maxTagPages || len(versions) > maxVersions {
			return listing{}, fail(render.ErrLimit, "chart %s has more than %d versions or %d pages of tags; pin a version", r.chart, maxVersions, maxTagPages)
		}
		resp, body, err := request{what: "the tag list", url: next, limit: maxTagPageBytes}.send(ctx, r.via)
		if errors.Is(err, errNotFound) && pages == 0 {
			return listing{}, nil
		}
		if err != nil {
			return listing{}, err
		}
		var page struct{ Tags []string }
		if json.Unmarshal(body, &page) != nil {
			return listing{}, unavailable("its tag list is not valid JSON")
		}
		for _, tag := range page.Tags {
			if version := versionOfTag(tag); isFullVersion(version) {
				versions = append(versions, version)
			}
		}
		next = nextPage(resp.Request.URL, resp.Header.Values("Link"))
	}
	if len(versions) == 0 {
		return listing{}, nil
	}
	return newListing(map[string]listedChart{r.chart: {versions: sortedVersions(versions)}}, ""), nil
}

func nextPage(current *url.URL, links []string) string {
	match := nextLink.FindStringSubmatch(strings.Join(links, ","))
	if match == nil {
		return ""
	}
	next, err := current.Parse(match[1])
	if err != nil {
		return match[1] // fails when it is requested, rather than cutting the list short
	}
	return next.String()
}

// A tag cannot contain "+", so Helm stores it as "_".
func versionOfTag(tag string) string     { return strings.ReplaceAll(tag, "_", "+") }
func tagOfVersion(version string) string { return strings.ReplaceAll(version, "+", "_") }

// isFullVersion leaves out moving tags such as "1.2", and signatures.
func isFullVersion(version string) bool {
	_, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v"))
	return err == nil && len(version) <= maxNameBytes
}

// locate finds the archive of a digest, or of a version that is tagged with or without a "v".
func (r *registry) locate(ctx context.Context, version string) (artifact, error) {
	if sha256Digest.MatchString(version) {
		return r.chartAt(ctx, version, "")
	}
	other, hadPrefix := strings.CutPrefix(version, "v")
	if !hadPrefix {
		other = "v" + version
	}
	found, err := r.chartAt(ctx, tagOfVersion(version), version)
	if errors.Is(err, errNotFound) {
		return r.chartAt(ctx, tagOfVersion(other), other)
	}
	return found, err
}

// chartAt finds the chart in a manifest, or in an index. Of several there, it prefers the one with the chart's name.
func (r *registry) chartAt(ctx context.Context, reference, version string) (artifact, error) {
	tagged, err := r.readManifest(ctx, "/manifests/"+reference)
	if err != nil {
		return artifact{}, err
	}
	chosen := tagged
	for _, entry := range tagged.Manifests[:min(len(tagged.Manifests), maxAttached)] {
		candidate, err := r.readManifest(ctx, "/manifests/"+entry.Digest)
		if err != nil {
			return artifact{}, err
		}
		isNamed := cmp.Or(entry.Annotations[annotationTitle], candidate.Annotations[annotationTitle]) == r.chart
		if candidate.layer(chartLayerTypes...) != "" && (isNamed || chosen.layer(chartLayerTypes...) == "") {
			chosen = candidate
		}
	}
	found := artifact{version: version, digest: chosen.layer(chartLayerTypes...), tagged: tagged.digest, manifest: chosen.digest}
	if found.digest == "" {
		return artifact{}, errNoChart
	}
	found.url = r.root + "/blobs/" + found.digest
	if provenance := chosen.layer(provenanceType); provenance != "" {
		found.provenance = r.root + "/blobs/" + provenance
	}
	return found, nil
}

// ociManifest is a manifest, or an index of some.
type ociManifest struct {
	digest            string
	Annotations       map[string]string
	Layers, Manifests []descriptor
}

type descriptor struct {
	MediaType, Digest string
	Size              int64
	Annotations       map[string]string
}

// readManifest checks the digest that a manifest was asked for by, or else the one that the registry announces.
func (r *registry) readManifest(ctx context.Context, location string) (ociManifest, error) {
	resp, body, err := request{
		what: "the manifest", url: r.root + location, header: http.Header{"Accept": {manifestType + ", " + indexType}}, limit: maxManifestBytes,
	}.send(ctx, r.via)
	if err != nil {
		return ociManifest{}, err
	}
	for _, digest := range []string{strings.TrimPrefix(location, "/manifests/"), resp.Header.Get("Docker-Content-Digest")} {
		if sha256Digest.MatchString(digest) {
			err = cmp.Or(err, checkDigest("the manifest", body, digest))
		}
	}
	if err != nil {
		return ociManifest{}, err
	}
	return parseManifest(body)
}

// parseManifest drops each descriptor whose digest could not be put into a URL.
func parseManifest(body []byte) (ociManifest, error) {
	parsed := ociManifest{digest: fmt.Sprintf("sha256:%x", sha256.Sum256(body))}
	if bytes.Count(body, []byte("{")) > maxDescriptors || json.Unmarshal(body, &parsed) != nil {
		return ociManifest{}, unavailable("the manifest is not valid JSON, or has too many entries")
	}
	isUnusable := func(d descriptor) bool { return !sha256Digest.MatchString(d.Digest) }
	parsed.Layers, parsed.Manifests = slices.DeleteFunc(parsed.Layers, isUnusable), slices.DeleteFunc(parsed.Manifests, isUnusable)
	return parsed, nil
}

// layer returns the digest of the first with one of the media types, or "".
func (m ociManifest) layer(mediaTypes ...string) string {
	for _, layer := range m.Layers {
		if slices.Contains(mediaTypes, layer.MediaType) {
			return layer.Digest
		}
	}
	return ""
}
