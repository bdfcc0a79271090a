package cluster

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const (
	caFile          = "ca.crt"
	servingCertFile = "apiserver.crt"
	servingKeyFile  = "apiserver.key"
)

// UserConfig authenticates as any user, by client certificate. It has no
// client-side rate limit.
func (c *Cluster) UserConfig(name string, groups ...string) *rest.Config {
	return c.authority.clientConfig(c.Config.Host, name, groups...)
}

// KubeconfigFor writes a self-contained kubeconfig with the server, inline
// certificates, token and impersonation of cfg, and returns its path.
func (c *Cluster) KubeconfigFor(cfg *rest.Config) (string, error) {
	path := c.path("kubeconfig-" + rand.Text())
	return path, writeKubeconfig(path, cfg)
}

func writeKubeconfig(path string, cfg *rest.Config) error {
	const name = "refit-test"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: name,
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		Clusters: map[string]*clientcmdapi.Cluster{name: {
			Server: cfg.Host, CertificateAuthorityData: cfg.CAData,
			TLSServerName: cfg.ServerName, InsecureSkipTLSVerify: cfg.Insecure,
		}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{name: {
			ClientCertificateData: cfg.CertData, ClientKeyData: cfg.KeyData, Token: cfg.BearerToken,
			Impersonate: cfg.Impersonate.UserName, ImpersonateGroups: cfg.Impersonate.Groups,
		}},
	}, path)
}

func (c *Cluster) createCredentials(host string) error {
	c.authority = newAuthority()
	c.Config = c.authority.clientConfig(host, "admin", "system:masters")
	c.Kubeconfig = c.path("kubeconfig")
	cert, key := c.authority.issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: apiServer},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.ParseIP(loopback), net.ParseIP(realAPIServiceIP)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
	return errors.Join(
		c.write(caFile, c.authority.certPEM), c.write(servingCertFile, cert), c.write(servingKeyFile, key),
		writeKubeconfig(c.Kubeconfig, c.Config),
	)
}

// authority signs the certificates of one cluster.
type authority struct {
	cert    *x509.Certificate
	key     *ecdsa.PrivateKey
	certPEM []byte
}

func newAuthority() *authority {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "refit-test-ca"},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	a := &authority{cert: template, key: newKey()}
	der := a.sign(template, a.key)
	a.cert, a.certPEM = must(x509.ParseCertificate(der)), encodePEM("CERTIFICATE", der)
	return a
}

func (a *authority) clientConfig(host, name string, groups ...string) *rest.Config {
	cert, key := a.issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: name, Organization: groups},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	return &rest.Config{
		Host: host, QPS: -1,
		TLSClientConfig: rest.TLSClientConfig{CAData: a.certPEM, CertData: cert, KeyData: key},
	}
}

func (a *authority) issue(template *x509.Certificate) (certPEM, keyPEM []byte) {
	key := newKey()
	template.KeyUsage = x509.KeyUsageDigitalSignature
	return encodePEM("CERTIFICATE", a.sign(template, key)), encodePEM("EC PRIVATE KEY", must(x509.MarshalECPrivateKey(key)))
}

func (a *authority) sign(template *x509.Certificate, subject *ecdsa.PrivateKey) []byte {
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0)
	return must(x509.CreateCertificate(rand.Reader, template, a.cert, subject.Public(), a.key))
}

func newKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func encodePEM(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

// must is for calls that fail only on a mistake in this file.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
