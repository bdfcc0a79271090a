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

// chartPath has a repository's path, a chart's name and its version.
var chartPath = regexp.MustCompile(`^(.*)/([^/:@]+):(v?\d+\.\d+\.\d+[^/:@]*)$`)

// IsURL tells a chart in a repository from a path.
func IsURL(location string) bool { return strings.Contains(location, "://") }

// OpenChart reads a chart from a path, or from a URL of the form REPOSITORY/NAME:VERSION. No error has the URL's login or query.
func OpenChart(ctx context.Context, location string) (*render.Chart, error) {
	if !IsURL(location) {
		return LoadChart(location)
	}
	parsed, err := url.Parse(location)
	if err != nil || strings.Contains(parsed.Path+parsed.RawQuery+parsed.Fragment, "@") {
		return nil, errors.New("a chart's URL is not valid: escape the special characters of its password, and name a version and no digest")
	}
	parts := chartPath.FindStringSubmatch(parsed.Path)
	if parts == nil {
		return nil, errors.New("a chart's URL must have the repository, the chart's name and its version, as in oci://registry.example.com/team/web:1.4.0 or https://charts.example.com/web:1.4.0")
	}
	credentials, err := credentialsFor(parsed)
	if err != nil {
		return nil, err
	}
	repository := url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: parts[1], RawQuery: parsed.RawQuery}
	charts, err := source.NewRepositories(source.Options{}).Open(repository.String(), credentials, source.Trust{})
	if err != nil {
		return nil, err
	}
	return charts.Chart(ctx, parts[2], parts[3])
}

// credentialsFor takes the URL's own, or for a registry those of docker login or podman login.
func credentialsFor(parsed *url.URL) (_ source.Credentials, err error) {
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
