// Package netguard limits where the operator connects on a tenant's behalf.
package netguard

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// ErrRefused means that the operator's flags forbid a repository or an address.
var ErrRefused = errors.New("refused by the operator's network policy")

// Guard decides which repositories and addresses may be used. The zero value
// allows every repository and refuses link-local addresses.
type Guard struct {
	allowed        []*url.URL
	allowLinkLocal bool
}

// New returns a Guard that allows the repositories under allowedPrefixes, such
// as oci://registry.example.com/team. An empty list allows all.
func New(allowedPrefixes []string, allowLinkLocal bool) (*Guard, error) {
	g := &Guard{allowLinkLocal: allowLinkLocal}
	for i, text := range allowedPrefixes {
		prefix, err := ParseRepository(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("allowed repository number %d: %w", i+1, err)
		}
		if strings.Contains(text, "*") {
			return nil, fmt.Errorf("allowed repository %s: wildcards are not supported; a prefix allows every path below it", prefix)
		}
		g.allowed = append(g.allowed, prefix)
	}
	return g, nil
}

// CheckRepository returns an error if a repository's URL is malformed, or one
// that wraps ErrRefused if it may not be used. It resolves no names.
func (g *Guard) CheckRepository(rawURL string) error {
	u, err := ParseRepository(rawURL)
	if err != nil {
		return err
	}
	if len(g.allowed) > 0 && !slices.ContainsFunc(g.allowed, func(prefix *url.URL) bool { return isUnder(u, prefix) }) {
		return &Refusal{fmt.Sprintf("%s is not under any of --allowed-repositories; use one that is, or have it added", u)}
	}
	if addr, err := netip.ParseAddr(u.Hostname()); err == nil {
		return g.checkAddr(addr)
	}
	return nil
}

func isUnder(u, prefix *url.URL) bool {
	return u.Scheme == prefix.Scheme && u.Host == prefix.Host && strings.HasPrefix(u.Path+"/", prefix.Path+"/")
}

// ParseRepository returns a repository's URL in one canonical spelling, and without its query, which may hold a token. Its
// errors do not quote the URL, which may contain a password.
func ParseRepository(rawURL string) (*url.URL, error) {
	u, err := url.Parse(rawURL)
	switch {
	case err != nil, u.Hostname() == "", !slices.Contains([]string{"oci", "https", "http"}, u.Scheme):
		return nil, errors.New("a repository must be a URL that starts with oci://, https:// or http:// and a host")
	case u.User != nil, u.RawQuery != "" && u.Scheme == "oci", u.Fragment != "":
		return nil, errors.New("a repository's URL must contain no user or fragment, and a registry's no query; put credentials in a Secret")
	case strings.ContainsAny(u.Path, `\;%`), slices.ContainsFunc(strings.Split(u.Path, "/"), isDots):
		// A server may resolve these to a path outside an allowed prefix.
		return nil, errors.New(`a repository's path must contain no "." or ".." segment, backslash, semicolon or double escape`)
	}
	// RawPath keeps escaped slashes, which some servers use in project names.
	return &url.URL{Scheme: u.Scheme, Host: CanonicalHost(u), Path: strings.TrimRight(u.Path, "/"), RawPath: strings.TrimRight(u.RawPath, "/")}, nil
}

func isDots(segment string) bool { return segment == "." || segment == ".." }

// CanonicalHost returns u's host in lower case, without its scheme's default port.
func CanonicalHost(u *url.URL) string {
	defaultPort := "443"
	if u.Scheme == "http" {
		defaultPort = "80"
	}
	if port := u.Port(); port != "" && port != defaultPort {
		return strings.ToLower(net.JoinHostPort(u.Hostname(), port))
	}
	return strings.ToLower(strings.TrimSuffix(u.Host, ":"+u.Port()))
}

// Refusal is the error behind ErrRefused. Its text is safe to show to a tenant.
// The text of the errors that wrap it may not be.
type Refusal struct{ Reason string }

func (r *Refusal) Error() string { return ErrRefused.Error() + ": " + r.Reason }
func (r *Refusal) Unwrap() error { return ErrRefused }
