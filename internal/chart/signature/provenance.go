package signature

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	corev1 "k8s.io/api/core/v1"
)

// Provenance verifies the files that `helm package --sign` writes.
type Provenance struct{ keyring openpgp.EntityList }

var keyringReaders = map[string]func(io.Reader) (openpgp.EntityList, error){".gpg": openpgp.ReadKeyRing, ".asc": openpgp.ReadArmoredKeyRing}

func newProvenance(secret *corev1.Secret) (*Provenance, error) {
	p := &Provenance{}
	for _, key := range slices.Sorted(maps.Keys(secret.Data)) {
		read := keyringReaders[path.Ext(key)]
		if read == nil {
			continue
		}
		keyring, err := read(bytes.NewReader(secret.Data[key]))
		if err != nil {
			return nil, fmt.Errorf("the key %s of the Secret %s is no keyring: write .gpg with `gpg --export`, or .asc with `gpg --export --armor`", key, secret.Name)
		}
		p.keyring = append(p.keyring, keyring...)
	}
	if len(p.keyring) == 0 {
		return nil, fmt.Errorf("the Secret %s has no public key under a key that ends in .gpg or .asc", secret.Name)
	}
	return p, nil
}

// Verify checks that a trusted key signed file, and that this lists the archive.
// Unlike Helm it does not parse the signed YAML, whose size a tenant with a key would choose.
func (p *Provenance) Verify(archive, file []byte) error {
	signed, _ := clearsign.Decode(file)
	if signed == nil {
		return Unverified("its provenance file has no signature; make one with `helm package --sign`")
	}
	if _, err := signed.VerifySignature(p.keyring, nil); err != nil {
		return Unverified("its provenance file is not signed by a key in spec.chart.verify.secretRef (%.200v); check who published the chart", err)
	}
	// The chart's metadata comes first.
	parts := bytes.Split(signed.Plaintext, []byte("\n...\n"))
	if !bytes.Contains(parts[len(parts)-1], fmt.Appendf(nil, ": sha256:%x", sha256.Sum256(archive))) {
		return Unverified("its provenance file is that of another archive; check who published the chart")
	}
	return nil
}
