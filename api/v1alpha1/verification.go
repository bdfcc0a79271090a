package v1alpha1

// Verification says whose signature a chart must have.
type Verification struct {
	// Provider is cosign, the default, for a signature in an OCI registry, or helm
	// for a provenance file.
	// +optional
	Provider VerificationProvider `json:"provider,omitempty"`

	// SecretRef names a Secret in this namespace with public keys, of which one
	// must have signed: keys that end in .pub for cosign, and in .gpg or .asc for
	// helm.
	// +optional
	SecretRef *SecretReference `json:"secretRef,omitempty"`

	// MatchOIDCIdentity lists the identities of which one must have signed with
	// cosign without a key. It stands in for secretRef.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	MatchOIDCIdentity []OIDCIdentity `json:"matchOIDCIdentity,omitempty"`

	// TrustedRootSecretRef names a Secret in this namespace whose key
	// trusted_root.json has the authorities for those identities. Omitted, the
	// root of the public Sigstore instance is downloaded.
	// +optional
	TrustedRootSecretRef *SecretReference `json:"trustedRootSecretRef,omitempty"`
}

// VerificationProvider is a kind of signature.
// +kubebuilder:validation:Enum=cosign;helm
type VerificationProvider string

// The values of VerificationProvider.
const (
	VerifyCosign VerificationProvider = "cosign"
	VerifyHelm   VerificationProvider = "helm"
)

// OIDCIdentity is a signer. Its regular expressions match any part of the text unless they have ^ and $.
type OIDCIdentity struct {
	// Issuer is a regular expression for the OIDC issuer.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	Issuer string `json:"issuer"`

	// Subject is a regular expression for the certificate's subject.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	Subject string `json:"subject"`
}
