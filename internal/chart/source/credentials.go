package source

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	corev1 "k8s.io/api/core/v1"
)

const caKey = "ca.crt"

// Credentials are what a release presents to a repository, and the authority
// it trusts there. The zero value is anonymous.
type Credentials struct {
	// id differs whenever the content does. It is part of every cache key.
	id [sha256.Size]byte
	// A pointer, so that printing Credentials shows an address and no secret.
	content *credentials
}

type credentials struct {
	login       authn.AuthConfig
	keyring     keyring
	authority   []byte
	certificate []tls.Certificate
	// passedOn is true if they are also for the other hosts that an index names.
	passedOn bool
}

// CredentialsFromSecret reads the keys username and password,
// .dockerconfigjson, ca.crt, and tls.crt and tls.key, in any combination.
func CredentialsFromSecret(secret *corev1.Secret) (Credentials, error) {
	keys := []string{
		corev1.BasicAuthUsernameKey, corev1.BasicAuthPasswordKey, corev1.DockerConfigJsonKey,
		caKey, corev1.TLSCertKey, corev1.TLSPrivateKeyKey,
	}
	if !slices.ContainsFunc(keys, func(key string) bool { return len(secret.Data[key]) > 0 }) {
		return Credentials{}, fmt.Errorf("the Secret %s has none of the keys %s", secret.Name, strings.Join(keys, ", "))
	}
	c := &credentials{}
	if err := errors.Join(c.readLogin(secret.Data), c.readDockerConfig(secret.Data), c.readTLS(secret.Data)); err != nil {
		return Credentials{}, fmt.Errorf("the Secret %s: %w", secret.Name, err)
	}
	hash := sha256.New()
	for _, key := range keys {
		_, _ = fmt.Fprintf(hash, "%d %s", len(secret.Data[key]), secret.Data[key])
	}
	return Credentials{id: [sha256.Size]byte(hash.Sum(nil)), content: c}, nil
}

// String keeps credentials out of messages and logs.
func (Credentials) String() string { return "(credentials)" }

func (c *credentials) readLogin(data map[string][]byte) error {
	// A value from a file or from echo ends in a newline that nobody meant.
	c.login.Username = strings.TrimRight(string(data[corev1.BasicAuthUsernameKey]), "\r\n")
	c.login.Password = strings.TrimRight(string(data[corev1.BasicAuthPasswordKey]), "\r\n")
	if (c.login.Username == "") != (c.login.Password == "") {
		return errors.New("username and password must be set together")
	}
	return nil
}

func (c *credentials) readDockerConfig(data map[string][]byte) error {
	text := data[corev1.DockerConfigJsonKey]
	if len(text) == 0 {
		return nil
	}
	var config struct {
		Auths map[string]authn.AuthConfig `json:"auths"`
	}
	// The decoder's error is dropped because it quotes the input.
	if json.Unmarshal(text, &config) != nil || len(config.Auths) == 0 {
		return errors.New(".dockerconfigjson contains no valid auths; make it with `kubectl create secret docker-registry`")
	}
	c.keyring = newKeyring(config.Auths)
	return nil
}

func (c *credentials) readTLS(data map[string][]byte) error {
	c.authority = bytes.Clone(data[caKey])
	if len(c.authority) > 0 && !x509.NewCertPool().AppendCertsFromPEM(c.authority) {
		return errors.New("ca.crt contains no PEM certificate")
	}
	cert, key := data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey]
	if len(cert)+len(key) == 0 {
		return nil
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return errors.New("tls.crt and tls.key must be a PEM certificate and its key")
	}
	c.certificate = []tls.Certificate{pair}
	return nil
}

// PassedOn returns credentials that are also sent to the other hosts on which an index lists charts.
func (c Credentials) PassedOn() Credentials {
	if c.content == nil {
		return c
	}
	content := *c.content
	content.passedOn = true
	return Credentials{id: sha256.Sum256(append(c.id[:], "passed on"...)), content: &content}
}

func (c Credentials) isPassedOn() bool { return c.content != nil && c.content.passedOn }

// loginFor returns the login for a host and path, such as registry.example.com/team/chart. It may be empty.
func (c Credentials) loginFor(location string) authn.AuthConfig {
	switch {
	case c.content == nil:
		return authn.AuthConfig{}
	case c.content.login.Username != "":
		return c.content.login
	default:
		return c.content.keyring.find(location)
	}
}

// forOtherHost keeps only what is not meant for the repository's own host.
func (c Credentials) forOtherHost() Credentials {
	if c.content == nil {
		return c
	}
	return Credentials{
		id:      sha256.Sum256(c.id[:]),
		content: &credentials{keyring: c.content.keyring, authority: c.content.authority},
	}
}

// tlsConfig trusts ca.crt in addition to the system's authorities, since a
// private registry may keep its blobs with a public provider.
func (c Credentials) tlsConfig() *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.content == nil {
		return config
	}
	config.Certificates = c.content.certificate
	if len(c.content.authority) > 0 {
		if config.RootCAs, _ = x509.SystemCertPool(); config.RootCAs == nil {
			config.RootCAs = x509.NewCertPool()
		}
		config.RootCAs.AppendCertsFromPEM(c.content.authority)
	}
	return config
}
