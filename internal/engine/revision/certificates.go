package revision

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/pkg/render"
)

// splitsChain reports whether pins would put an inherited authority beside a
// certificate that Refit's own has signed, as when the chart asks for a new host name.
func splitsChain(pins []Pin, objects []render.Object, rendered map[object.Key]*unstructured.Unstructured) (split bool) {
	var displaced []*x509.Certificate
	for _, pin := range pins {
		if certificate := certificateIn(pin.Field.Text(rendered[pin.Object].Object)); certificate != nil {
			displaced = append(displaced, certificate)
		}
	}
	if len(displaced) == 0 {
		return false
	}
	for _, obj := range objects {
		key := object.RefOf(obj.Content).Key()
		fields.Leaves(obj.Content.Object, func(field fields.Pointer, value any) {
			text, _ := value.(string)
			certificate := certificateIn(text)
			if certificate != nil && !slices.ContainsFunc(pins, func(pin Pin) bool { return pin.Object == key && slices.Equal(pin.Field, field) }) {
				split = split || slices.ContainsFunc(displaced, func(other *x509.Certificate) bool { return related(certificate, other) })
			}
		})
	}
	return split
}

func related(a, b *x509.Certificate) bool {
	return a.Equal(b) || a.CheckSignatureFrom(b) == nil || b.CheckSignatureFrom(a) == nil
}

// withoutCertificates drops the pins of certificates, and of their keys.
func withoutCertificates(pins []Pin) []Pin {
	return slices.DeleteFunc(slices.Clone(pins), func(pin Pin) bool {
		return certificateIn(pin.Value) != nil || slices.ContainsFunc(pins, func(other Pin) bool {
			_, err := tls.X509KeyPair(pemOf(other.Value), pemOf(pin.Value))
			return err == nil
		})
	})
}

// certificateIn returns the first certificate of a field, or nil.
func certificateIn(text string) *x509.Certificate {
	for block, rest := pem.Decode(pemOf(text)); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			return certificate
		}
	}
	return nil
}

// pemOf undoes the base64 in which Secrets and caBundle fields hold PEM.
func pemOf(text string) []byte {
	if !strings.Contains(text, "-----BEGIN") {
		text = unbase64(text)
	}
	return []byte(text)
}
