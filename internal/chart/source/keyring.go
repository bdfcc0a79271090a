package source

import (
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
)

// keyring has the logins of a Docker config by their key, which it matches as the kubelet does.
type keyring map[string]authn.AuthConfig

func newKeyring(auths map[string]authn.AuthConfig) keyring {
	logins := keyring{}
	for _, server := range slices.Sorted(maps.Keys(auths)) {
		host, directory := splitLocation(server)
		// A registry's API is no part of a repository's path.
		if strings.HasPrefix(directory, "/v1/") || strings.HasPrefix(directory, "/v2/") {
			directory = directory[len("/v1"):]
		}
		if directory == "/" {
			directory = ""
		}
		logins[host+directory] = auths[server]
	}
	return logins
}

// find tries the keys in reverse order, so that a path goes before its prefix, and a name before a *.
func (k keyring) find(location string) authn.AuthConfig {
	host, directory := splitLocation(location)
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(k))) {
		pattern, prefix := splitLocation(key)
		if strings.HasPrefix(directory, prefix) && matchesHost(pattern, host) {
			return k[key]
		}
	}
	return authn.AuthConfig{}
}

// splitLocation reduces a host, as a Docker config may spell it, to one name.
func splitLocation(location string) (host, directory string) {
	if _, rest, hasScheme := strings.Cut(location, "://"); hasScheme {
		location = rest
	}
	host, _, _ = strings.Cut(location, "/")
	host, directory = strings.TrimSuffix(strings.ToLower(host), ":443"), location[len(host):]
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		host = "docker.io"
	}
	return host, directory
}

// matchesHost lets a * stand for a part of one label, and never for a port.
func matchesHost(pattern, host string) bool {
	wanted, given := url.URL{Host: pattern}, url.URL{Host: host}
	labels := func(u url.URL) string { return strings.ReplaceAll(u.Hostname(), ".", "/") }
	matches, _ := path.Match(labels(wanted), labels(given)) // A bad pattern matches nothing.
	return matches && wanted.Port() == given.Port()
}
