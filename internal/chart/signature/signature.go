// Package signature verifies who signed a chart: with cosign, by a key or an identity, or with a Helm provenance file.
// It downloads nothing.
package signature

import (
	"crypto/sha256"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
)

// ErrUnverified is the cause of every error that says a chart is not the one that a release trusts.
var ErrUnverified = errors.New("the chart is not verified")

// Unverified returns an error that wraps ErrUnverified.
func Unverified(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrUnverified, fmt.Sprintf(format, args...))
}

// Policy says whose signature a chart must have. One of Cosign and Provenance is set, or none in the zero Policy.
type Policy struct {
	// ID differs whenever the policy does.
	ID         string
	Cosign     *Cosign
	Provenance *Provenance
}

// NewPolicy reads spec.chart.verify, and the Secrets that it names, which are nil if it does not.
func NewPolicy(spec v1alpha1.Verification, keys, trustedRoot *corev1.Secret) (policy Policy, err error) {
	keyless := len(spec.MatchOIDCIdentity) > 0
	switch {
	case spec.Provider == v1alpha1.VerifyHelm && (keys == nil || keyless || trustedRoot != nil):
		err = errors.New("the provider helm takes secretRef, and nothing else")
	case spec.Provider == v1alpha1.VerifyHelm:
		policy.Provenance, err = newProvenance(keys)
	case (keys != nil) == keyless, keys != nil && trustedRoot != nil:
		err = errors.New("give either secretRef, or matchOIDCIdentity with any trustedRootSecretRef")
	case keyless:
		policy.Cosign, err = cosignByIdentity(spec.MatchOIDCIdentity, trustedRoot)
	default:
		policy.Cosign, err = cosignByKey(keys)
	}
	if err != nil {
		return Policy{}, fmt.Errorf("spec.chart.verify: %w", err)
	}
	policy.ID = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", spec.Provider, spec.MatchOIDCIdentity, dataOf(keys), dataOf(trustedRoot))))
	return policy, nil
}

func dataOf(secret *corev1.Secret) map[string][]byte {
	if secret == nil {
		return nil
	}
	return secret.Data
}
