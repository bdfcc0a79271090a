package signature

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/verify"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
	sigstore "github.com/sigstore/sigstore/pkg/signature"
	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
)

const (
	trustedRootKey = "trusted_root.json"
	// signPredicate tells what `cosign sign` makes from an attestation, such as a scan's, that the same key signed.
	signPredicate = "https://sigstore.dev/cosign/sign/v1"
)

// Cosign verifies the signatures of OCI manifests. It has either keys or identities.
type Cosign struct {
	keys       []sigstore.Verifier
	identities []verify.PolicyOption
	root       root.TrustedMaterial
}

// Layer is a layer of a manifest that is attached to the signed one.
type Layer struct {
	MediaType   string
	Annotations map[string]string
	Content     []byte
}

// IsSignature reports whether a layer of a media type may be one: a Sigstore bundle, or what cosign wrote before version 3.
func IsSignature(mediaType string) bool {
	return strings.HasPrefix(mediaType, "application/vnd.dev.sigstore.bundle") || mediaType == simpleSigningType
}

func cosignByKey(secret *corev1.Secret) (*Cosign, error) {
	c := &Cosign{}
	for _, name := range slices.Sorted(maps.Keys(secret.Data)) {
		if path.Ext(name) != ".pub" {
			continue
		}
		key, err := cryptoutils.UnmarshalPEMToPublicKey(secret.Data[name])
		if err != nil {
			return nil, fmt.Errorf("the key %s of the Secret %s is no public key in PEM: give it the content of cosign.pub", name, secret.Name)
		}
		verifier, err := sigstore.LoadDefaultVerifier(key)
		if err != nil {
			return nil, fmt.Errorf("the key %s of the Secret %s: %w", name, secret.Name, err)
		}
		c.keys = append(c.keys, verifier)
	}
	if len(c.keys) == 0 {
		return nil, fmt.Errorf("the Secret %s has no key that ends in .pub", secret.Name)
	}
	return c, nil
}

func cosignByIdentity(identities []v1alpha1.OIDCIdentity, secret *corev1.Secret) (*Cosign, error) {
	c := &Cosign{}
	for i, given := range identities {
		identity, err := verify.NewShortCertificateIdentity("", given.Issuer, "", given.Subject)
		if err != nil {
			return nil, fmt.Errorf("matchOIDCIdentity[%d]: %w", i, err)
		}
		c.identities = append(c.identities, verify.WithCertificateIdentity(identity))
	}
	if secret == nil {
		return c, nil
	}
	trusted, err := root.NewTrustedRootFromJSON(secret.Data[trustedRootKey])
	if err != nil {
		return nil, fmt.Errorf("the Secret %s has no valid %s: write one with `cosign trusted-root create`", secret.Name, trustedRootKey)
	}
	c.root = trusted
	return c, nil
}

// NeedsPublicRoot reports whether Verify must be given the root of the public Sigstore instance.
func (c *Cosign) NeedsPublicRoot() bool { return len(c.identities) > 0 && c.root == nil }

// Verify checks that one of the layers is a trusted signature of the manifest with a digest.
func (c *Cosign) Verify(digest string, layers []Layer, publicRoot root.TrustedMaterial) error {
	if len(layers) == 0 {
		return Unverified("the registry has no cosign signature of %s; sign it with `cosign sign`", digest)
	}
	var err error
	for _, layer := range layers {
		if len(c.keys) > 0 {
			err = c.verifyByKey(digest, layer)
		} else {
			err = c.verifyByIdentity(digest, layer, cmp.Or(c.root, publicRoot))
		}
		if err == nil {
			return nil
		}
	}
	return Unverified("no signature of %s satisfies spec.chart.verify (%.300v); check who published the chart", digest, err)
}

// verifyByKey asks for no entry in a transparency log: the key alone is trusted.
func (c *Cosign) verifyByKey(digest string, layer Layer) (err error) {
	for _, key := range c.keys {
		trusted := root.NewTrustedPublicKeyMaterial(func(string) (root.TimeConstrainedVerifier, error) {
			return root.NewExpiringKey(key, time.Time{}, time.Time{}), nil
		})
		err = verifyLayer(digest, layer, trusted, []verify.VerifierOption{verify.WithNoObserverTimestamps()}, verify.WithKey())
		if err == nil {
			break
		}
	}
	return err
}

// verifyByIdentity asks for each kind of proof that the root has an authority for.
func (c *Cosign) verifyByIdentity(digest string, layer Layer, trusted root.TrustedMaterial) error {
	proofs := []verify.VerifierOption{verify.WithObserverTimestamps(1)}
	if len(trusted.RekorLogs()) > 0 {
		proofs = append(proofs, verify.WithTransparencyLog(1))
	}
	if len(trusted.CTLogs()) > 0 {
		proofs = append(proofs, verify.WithSignedCertificateTimestamps(1))
	}
	return verifyLayer(digest, layer, trusted, proofs, c.identities...)
}

func verifyLayer(digest string, layer Layer, trusted root.TrustedMaterial, proofs []verify.VerifierOption, signers ...verify.PolicyOption) error {
	read := readBundle
	if layer.MediaType == simpleSigningType {
		read = readSimpleSigning
	}
	signed, artifact, err := read(digest, layer, len(trusted.FulcioCertificateAuthorities()) > 0)
	if err != nil {
		return err
	}
	verifier, err := verify.NewVerifier(trusted, proofs...)
	if err != nil {
		return err
	}
	result, err := verifier.Verify(signed, verify.NewPolicy(artifact, signers...))
	if err == nil && result.Statement != nil && result.Statement.GetPredicateType() != signPredicate {
		return errors.New("it is an attestation, and not a signature")
	}
	return err
}

func readBundle(digest string, layer Layer, _ bool) (*bundle.Bundle, verify.ArtifactPolicyOption, error) {
	signed := &bundle.Bundle{}
	if signed.UnmarshalJSON(layer.Content) != nil {
		return nil, nil, errors.New("it is not a valid Sigstore bundle")
	}
	sum, err := hex.DecodeString(strings.TrimPrefix(digest, "sha256:"))
	return signed, verify.WithArtifactDigest("sha256", sum), err
}
