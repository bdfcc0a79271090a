// Package sigstore serves, on loopback, as much of Fulcio, Rekor and a timestamp authority as cosign needs to sign without a key.
package sigstore

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/digitorus/timestamp"
	"github.com/sigstore/sigstore-go/pkg/root"
)

// Issuer is that of every identity.
const Issuer = "https://issuer.test"

// Proof is what shows when a signature was made.
type Proof int

// The kinds of Proof.
const (
	Log Proof = iota
	Timestamps
)

var (
	issuerExtension  = asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 57264, 1, 1}
	extendedKeyUsage = asn1.ObjectIdentifier{2, 5, 29, 37}
	timeStamping     = asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 3, 8}
)

// Instance has one key for all of its services.
type Instance struct {
	URL string

	key                *ecdsa.PrivateKey
	authority, stamper *x509.Certificate
	logID              []byte
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Start serves an instance until the test ends.
func Start(t *testing.T) *Instance {
	i := &Instance{key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
	id := sha256.Sum256(must(x509.MarshalPKIXPublicKey(i.key.Public())))
	i.logID = id[:]
	i.authority = i.issue(&x509.Certificate{Subject: pkix.Name{CommonName: "authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}, i.key.Public())
	i.stamper = i.issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "timestamps"}, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtraExtensions: []pkix.Extension{{Id: extendedKeyUsage, Critical: true, Value: must(asn1.Marshal([]asn1.ObjectIdentifier{timeStamping}))}},
	}, i.key.Public())
	routes := http.NewServeMux()
	routes.HandleFunc("POST /api/v1/signingCert", i.certifyV1)
	routes.HandleFunc("POST /api/v2/signingCert", i.certifyV2)
	routes.HandleFunc("POST /api/v1/log/entries", i.log)
	routes.HandleFunc("POST /timestamp", i.stamp)
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	i.URL = server.URL
	return i
}

// Token returns an identity token, which nothing checks the signature of.
func Token(email string) string {
	encode := base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(nil, `{"iss": %q, "sub": %[2]q, "email": %[2]q, "email_verified": true}`, Issuer, email)
	return encode([]byte(`{"alg": "RS256"}`)) + "." + encode(claims) + "." + encode([]byte("unsigned"))
}

// Root returns a trusted_root.json with the instance's authority, and one kind of proof.
func (i *Instance) Root(proof Proof) []byte {
	since := i.authority.NotBefore
	authorities := []root.CertificateAuthority{&root.FulcioCertificateAuthority{Root: i.authority, ValidityPeriodStart: since}}
	if proof == Timestamps {
		stampers := []root.TimestampingAuthority{&root.SigstoreTimestampingAuthority{Root: i.authority, Leaf: i.stamper, ValidityPeriodStart: since}}
		return must(must(root.NewTrustedRoot(root.TrustedRootMediaType01, authorities, nil, stampers, nil)).MarshalJSON())
	}
	logs := map[string]*root.TransparencyLog{hex.EncodeToString(i.logID): {
		BaseURL: i.URL, ID: i.logID, ValidityPeriodStart: since, HashFunc: crypto.SHA256, PublicKey: i.key.Public(), SignatureHashFunc: crypto.SHA256,
	}}
	return must(must(root.NewTrustedRoot(root.TrustedRootMediaType01, authorities, nil, nil, logs)).MarshalJSON())
}

func (i *Instance) issue(template *x509.Certificate, key crypto.PublicKey) *x509.Certificate {
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Minute), time.Now().Add(time.Hour)
	return must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, cmp.Or(i.authority, template), key, i.key))))
}

func decode[T any](data []byte) (value T) {
	err := json.Unmarshal(data, &value)
	return must(value, err)
}

// chainFor returns, in PEM, a certificate for a public key and the request's token, and then the authority's.
func (i *Instance) chainFor(request *http.Request, key []byte) (chain []string) {
	if block, _ := pem.Decode(key); block != nil {
		key = block.Bytes
	}
	claims := must(base64.RawURLEncoding.DecodeString(strings.Split(request.Header.Get("Authorization"), ".")[1]))
	leaf := i.issue(&x509.Certificate{
		EmailAddresses: []string{decode[struct{ Email string }](claims).Email},
		KeyUsage:       x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageCodeSigning},
		ExtraExtensions: []pkix.Extension{{Id: issuerExtension, Value: []byte(Issuer)}},
	}, must(x509.ParsePKIXPublicKey(key)))
	for _, certificate := range []*x509.Certificate{leaf, i.authority} {
		chain = append(chain, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})))
	}
	return chain
}

func (i *Instance) certifyV1(w http.ResponseWriter, request *http.Request) {
	key := decode[struct{ PublicKey struct{ Content []byte } }](must(io.ReadAll(request.Body))).PublicKey.Content
	w.WriteHeader(http.StatusCreated)
	fmt.Fprint(w, strings.Join(i.chainFor(request, key), ""))
}

func (i *Instance) certifyV2(w http.ResponseWriter, request *http.Request) {
	key := decode[struct {
		PublicKeyRequest struct{ PublicKey struct{ Content string } }
	}](must(io.ReadAll(request.Body))).PublicKeyRequest.PublicKey.Content
	fmt.Fprintf(w, `{"signedCertificateEmbeddedSct": {"chain": {"certificates": %s}}}`, must(json.Marshal(i.chainFor(request, []byte(key)))))
}

// log relies on maps being encoded with sorted keys, which is the canonical form that Rekor signs.
func (i *Instance) log(w http.ResponseWriter, request *http.Request) {
	body := must(json.Marshal(decode[map[string]any](must(io.ReadAll(request.Body)))))
	entry := map[string]any{"body": body, "integratedTime": time.Now().Unix(), "logID": hex.EncodeToString(i.logID), "logIndex": 1}
	sum := sha256.Sum256(must(json.Marshal(entry)))
	entry["verification"] = map[string]any{"signedEntryTimestamp": must(ecdsa.SignASN1(rand.Reader, i.key, sum[:]))}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusCreated)
	must(w.Write(must(json.Marshal(map[string]any{hex.EncodeToString(sum[:]): entry}))))
}

func (i *Instance) stamp(w http.ResponseWriter, request *http.Request) {
	asked := must(timestamp.ParseRequest(must(io.ReadAll(request.Body))))
	stamp := timestamp.Timestamp{
		HashAlgorithm: asked.HashAlgorithm, HashedMessage: asked.HashedMessage, Nonce: asked.Nonce, Time: time.Now(),
		Policy: timeStamping, AddTSACertificate: asked.Certificates,
	}
	must(w.Write(must(stamp.CreateResponseWithOpts(i.stamper, i.key, crypto.SHA256))))
}
