package source

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/tuf"
	tuffetcher "github.com/theupdateframework/go-tuf/v2/metadata/fetcher"

	"github.com/refit-operator/refit/internal/chart/signature"
)

const publicRootAge = 24 * time.Hour

// Trust is what a chart must satisfy before it is unpacked. The zero value takes any.
type Trust struct {
	// Digest is that of the chart's archive, its manifest, or the index that has the manifest.
	Digest string
	Policy signature.Policy
}

func (t Trust) id() string { return t.Digest + t.Policy.ID }

// findInRegistry goes by a pinned digest where it can, as the tag may have moved.
func (r *repository) findInRegistry(ctx context.Context, name, version string) (artifact, error) {
	if r.trust.Digest == "" {
		return r.findTag(ctx, name, version)
	}
	found, err := r.tag(ctx, name, r.trust.Digest)
	switch {
	case !errors.Is(err, errNotFound):
		return found, err
	case version == "":
		return found, signature.Unverified("the registry has no manifest %s of chart %s; if that is the digest of an archive, set the version too", r.trust.Digest, name)
	default:
		return r.findTag(ctx, name, version)
	}
}

// findInIndex finds a version, or without one the entry that has the pinned digest.
func (r *repository) findInIndex(ctx context.Context, name, version string) (artifact, error) {
	if version != "" {
		return r.findListed(ctx, name, version)
	}
	listed, err := r.listed(ctx, name, refetchAfter)
	for _, candidate := range listed.versions {
		if found := listed.artifacts[candidate]; "sha256:"+strings.TrimPrefix(found.digest, "sha256:") == r.trust.Digest {
			return found, nil
		}
	}
	return artifact{}, cmp.Or(err, signature.Unverified("index.yaml lists no version of chart %s with the digest %s; correct it, or set the version too", name, r.trust.Digest))
}

// downloadTrusted returns an archive only if it has the pinned digest and a trusted signature.
func (r *repository) downloadTrusted(ctx context.Context, w *wire, name string, from artifact) ([]byte, error) {
	var via http.RoundTripper = w
	if isOCI(r.base) {
		session, err := logIn(ctx, w, name)
		if err != nil {
			return nil, err
		}
		if err := r.verifyCosign(ctx, session, from); err != nil {
			return nil, err
		}
		via = session.via
	} else if r.trust.Policy.Cosign != nil {
		return nil, signature.Unverified("cosign signs only charts in OCI registries; for this repository, use the provider helm")
	}
	tgz, err := downloadArchive(ctx, via, from)
	if err != nil {
		return nil, err
	}
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256(tgz))
	if pinned := r.trust.Digest; pinned != "" && !slices.Contains([]string{digest, from.tagged, from.manifest}, pinned) {
		return nil, signature.Unverified("its digest is %s, and not the one in spec.chart.digest; check who published the chart", cmp.Or(from.tagged, digest))
	}
	return tgz, r.verifyProvenance(ctx, via, from, tgz)
}

func (r *repository) verifyProvenance(ctx context.Context, via http.RoundTripper, from artifact, tgz []byte) error {
	verifier, missing := r.trust.Policy.Provenance, signature.Unverified("it has no provenance file; publish the one that `helm package --sign` makes")
	if verifier == nil {
		return nil
	}
	if from.provenance == "" {
		return missing
	}
	_, file, err := request{what: "the provenance file", url: from.provenance, limit: maxManifestBytes}.send(ctx, via)
	if errors.Is(err, errNotFound) {
		return missing
	}
	if err != nil {
		return err
	}
	return verifier.Verify(tgz, file)
}

// verifyCosign takes a signature of the chart's manifest, or of the index that has it.
func (r *repository) verifyCosign(ctx context.Context, session *registry, from artifact) (err error) {
	verifier := r.trust.Policy.Cosign
	if verifier == nil {
		return nil
	}
	var publicRoot root.TrustedMaterial
	if verifier.NeedsPublicRoot() {
		publicRoot, err = r.shared.publicRoot.get(ctx, struct{}{}, publicRootAge, r.shared.fetchPublicRoot)
		if publicRoot == nil {
			return err
		}
	}
	var first error
	for _, digest := range slices.Compact([]string{from.tagged, from.manifest}) {
		layers, err := session.signaturesOf(ctx, digest)
		if err == nil {
			err = verifier.Verify(digest, layers, publicRoot)
		}
		if !errors.Is(err, signature.ErrUnverified) {
			return err
		}
		first = cmp.Or(first, err)
	}
	return first
}

func (r *Repositories) fetchPublicRoot(root.TrustedMaterial) (root.TrustedMaterial, error) {
	download := tuffetcher.NewDefaultFetcher()
	download.SetHTTPClient(&http.Client{Transport: r.transport(Credentials{}), Timeout: answerTimeout})
	trusted, err := root.FetchTrustedRootWithOptions(tuf.DefaultOptions().WithDisableLocalCache().WithFetcher(download))
	if err != nil {
		return nil, unavailable("the trusted root of Sigstore cannot be downloaded from %s; supply it in spec.chart.verify.trustedRootSecretRef", tuf.DefaultMirror)
	}
	return trusted, nil
}

// signaturesOf looks where cosign puts them: among a manifest's referrers, which a registry without
// that API lists under a tag, and under the tag of the format before version 3.
func (r *registry) signaturesOf(ctx context.Context, digest string) (layers []signature.Layer, err error) {
	tag := strings.Replace(digest, ":", "-", 1)
	referrers, err := r.readManifest(ctx, "/referrers/"+digest)
	if err != nil {
		referrers, err = r.readManifest(ctx, "/manifests/"+tag)
	}
	if err != nil && !errors.Is(err, errNotFound) {
		return nil, err
	}
	references := []string{tag + ".sig"}
	for _, referrer := range referrers.Manifests[:min(len(referrers.Manifests), maxAttached)] {
		references = append(references, referrer.Digest)
	}
	for _, reference := range references {
		attached, err := r.readManifest(ctx, "/manifests/"+reference)
		if err != nil && !errors.Is(err, errNotFound) {
			return nil, err
		}
		for _, layer := range slices.Backward(attached.Layers) { // The newest is last.
			if !signature.IsSignature(layer.MediaType) || layer.Size > maxSignatureBytes || len(layers) == maxAttached {
				continue
			}
			_, content, err := request{what: "a signature", url: r.root + "/blobs/" + layer.Digest, limit: maxSignatureBytes}.send(ctx, r.via)
			if err != nil {
				return nil, err
			}
			layers = append(layers, signature.Layer{MediaType: layer.MediaType, Annotations: layer.Annotations, Content: content})
		}
	}
	return layers, nil
}
