package signature

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"

	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	protocommon "github.com/sigstore/protobuf-specs/gen/pb-go/common/v1"
	protorekor "github.com/sigstore/protobuf-specs/gen/pb-go/rekor/v1"
	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/verify"
)

// Before version 3, cosign signed a payload that names the manifest, and put the proofs in the layer's annotations.
const (
	simpleSigningType = "application/vnd.dev.cosign.simplesigning.v1+json"

	annotationSignature   = "dev.cosignproject.cosign/signature"
	annotationCertificate = "dev.sigstore.cosign/certificate"
	annotationLogEntry    = "dev.sigstore.cosign/bundle"
	annotationTimestamp   = "dev.sigstore.cosign/rfc3161timestamp"
)

// readSimpleSigning turns such a layer into a bundle, which is all that sigstore-go verifies.
func readSimpleSigning(digest string, layer Layer, keyless bool) (*bundle.Bundle, verify.ArtifactPolicyOption, error) {
	var payload struct {
		Critical struct {
			Image struct {
				Digest string `json:"docker-manifest-digest"`
			}
		}
	}
	if json.Unmarshal(layer.Content, &payload) != nil || payload.Critical.Image.Digest != digest {
		return nil, nil, errors.New("it is the signature of something else")
	}
	signature, err := base64.StdEncoding.DecodeString(layer.Annotations[annotationSignature])
	if err != nil {
		return nil, nil, errors.New("it is not base64")
	}
	material := &protobundle.VerificationMaterial{Content: &protobundle.VerificationMaterial_PublicKey{PublicKey: &protocommon.PublicKeyIdentifier{}}}
	if keyless {
		material, err = keylessMaterial(layer.Annotations)
	}
	if err != nil {
		return nil, nil, err
	}
	sum := sha256.Sum256(layer.Content)
	signed, err := bundle.NewBundle(&protobundle.Bundle{
		MediaType: "application/vnd.dev.sigstore.bundle+json;version=0.1", VerificationMaterial: material,
		Content: &protobundle.Bundle_MessageSignature{MessageSignature: &protocommon.MessageSignature{
			MessageDigest: &protocommon.HashOutput{Algorithm: protocommon.HashAlgorithm_SHA2_256, Digest: sum[:]}, Signature: signature,
		}},
	})
	return signed, verify.WithArtifact(bytes.NewReader(layer.Content)), err
}

// keylessMaterial leaves out a proof that cannot be read. The verifier then says that it lacks one.
func keylessMaterial(annotations map[string]string) (*protobundle.VerificationMaterial, error) {
	certificate, _ := pem.Decode([]byte(annotations[annotationCertificate]))
	if certificate == nil {
		return nil, errors.New("it was made with a key, and has no identity")
	}
	material := &protobundle.VerificationMaterial{Content: &protobundle.VerificationMaterial_X509CertificateChain{
		X509CertificateChain: &protocommon.X509CertificateChain{Certificates: []*protocommon.X509Certificate{{RawBytes: certificate.Bytes}}},
	}}
	var logged struct {
		SignedEntryTimestamp []byte
		Payload              struct {
			Body                     []byte
			IntegratedTime, LogIndex int64
			LogID                    string
		}
	}
	if json.Unmarshal([]byte(annotations[annotationLogEntry]), &logged) == nil {
		logID, _ := hex.DecodeString(logged.Payload.LogID) // No log has another.
		material.TlogEntries = []*protorekor.TransparencyLogEntry{{
			LogIndex: logged.Payload.LogIndex, LogId: &protocommon.LogId{KeyId: logID}, IntegratedTime: logged.Payload.IntegratedTime,
			KindVersion:      &protorekor.KindVersion{Kind: "hashedrekord", Version: "0.0.1"},
			InclusionPromise: &protorekor.InclusionPromise{SignedEntryTimestamp: logged.SignedEntryTimestamp}, CanonicalizedBody: logged.Payload.Body,
		}}
	}
	var stamped struct{ SignedRFC3161Timestamp []byte }
	if json.Unmarshal([]byte(annotations[annotationTimestamp]), &stamped) == nil {
		material.TimestampVerificationData = &protobundle.TimestampVerificationData{
			Rfc3161Timestamps: []*protocommon.RFC3161SignedTimestamp{{SignedTimestamp: stamped.SignedRFC3161Timestamp}},
		}
	}
	return material, nil
}
