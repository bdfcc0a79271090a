package offline

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/internal/chart/source"
	"github.com/refit-operator/refit/pkg/render"
)

var (
	// chartURL has a repository, a chart's name, and its version as a tag or in the name of its archive.
	chartURL = regexp.MustCompile(`^(\w+://[^/]+(?:/.*)?)/([^/:@]+?)(?::([^/:@]+)|-(v?\d+\.\d+\.\d+[^/]*)\.tgz)$`)
	login    = regexp.MustCompile(`^(\w+://)([^/]*)@`)
)

// IsURL tells a chart in a repository from a path.
func IsURL(location string) bool { return strings.Contains(location, "://") }

// WithoutLogin returns a location that may be shown.
func WithoutLogin(location string) string { return login.ReplaceAllString(location, "$1") }

// OpenChart reads a chart from a path, or from a URL of the form REPOSITORY/NAME:VERSION.
func OpenChart(ctx context.Context, location string) (*render.Chart, error) {
	if !IsURL(location) {
		return LoadChart(location)
	}
	chart, err := download(ctx, location)
	if err != nil {
		return nil, fmt.Errorf("chart %s: %w", WithoutLogin(location), err)
	}
	return chart, nil
}

func download(ctx context.Context, location string) (*render.Chart, error) {
	parts := chartURL.FindStringSubmatch(WithoutLogin(location))
	if parts == nil {
		return nil, errors.New("write the repository, the chart's name and its version, as in oci://registry.example.com/team/web:1.4.0 or https://charts.example.com/web:1.4.0")
	}
	repository, chartName, version := parts[1], parts[2], parts[3]+parts[4]
	credentials, err := credentialsFor(location)
	if err != nil {
		return nil, err
	}
	charts, err := source.NewRepositories(source.Options{}).Open(repository, credentials, source.Trust{})
	if err != nil {
		return nil, err
	}
	return charts.Chart(ctx, chartName, version)
}

// credentialsFor takes the URL's own, or for a registry those of docker login or podman login.
func credentialsFor(location string) (source.Credentials, error) {
	parsed, err := url.Parse(location)
	if err != nil {
		return source.Credentials{}, errors.New("it is no URL: escape the special characters of a password") // The error would quote that.
	}
	password, _ := parsed.User.Password()
	config := &authn.AuthConfig{Username: parsed.User.Username(), Password: password}
	if parsed.User == nil && parsed.Scheme == "oci" {
		config, err = registryLogin(parsed.Host)
	}
	if err != nil || config.Username == "" {
		return source.Credentials{}, err
	}
	return source.CredentialsFromSecret(&corev1.Secret{Data: map[string][]byte{
		corev1.BasicAuthUsernameKey: []byte(config.Username), corev1.BasicAuthPasswordKey: []byte(config.Password),
	}})
}

func registryLogin(host string) (*authn.AuthConfig, error) {
	registry, err := name.NewRegistry(host)
	if err != nil {
		return nil, err
	}
	authenticator, err := authn.DefaultKeychain.Resolve(registry)
	if err != nil {
		return nil, fmt.Errorf("finding the login for %s: %w", host, err)
	}
	return authenticator.Authorization()
}
