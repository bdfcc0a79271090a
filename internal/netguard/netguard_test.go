package netguard

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"path"
	"strings"
	"testing"
)

func TestAllowList(t *testing.T) {
	g, err := New([]string{"oci://reg.example/team/", " https://Charts.example:443"}, false)
	if err != nil {
		t.Fatal(err)
	}
	for url, allowed := range map[string]bool{
		"oci://reg.example/team":        true,
		"oci://REG.example/team/sub/":   true,
		"https://charts.example/stable": true,
		"oci://reg.example/team-b":      false,
		"oci://reg.example":             false,
		"oci://reg.example:5000/team":   false,
		"https://charts.example.test":   false,
		"http://charts.example":         false,
	} {
		if err := g.CheckRepository(url); (err == nil) != allowed || !allowed && !errors.Is(err, ErrRefused) {
			t.Errorf("%s: got %v", url, err)
		}
	}
}

func TestMalformedRepositories(t *testing.T) {
	for _, url := range []string{
		"", "reg.example/team", "file:///charts", "https://", "https://me:hunter2@a.example", "https://me:hunter2@a.example:x",
		"oci://a.example?token=hunter2", "oci://a.example/b/../c", "https://a.example/b/%2e%2e/c", "https://a.example/b/%252e", "https://a.example/b/..;/c",
	} {
		if err := new(Guard).CheckRepository(url); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", url, err)
		}
		if _, err := New([]string{url}, false); err == nil {
			t.Errorf("%q is accepted as a prefix", url)
		}
	}
}

// Nothing is dialled or resolved here: the check is called as a function.
func TestAddressCheck(t *testing.T) {
	lookup := func(_ context.Context, _, host string) ([]netip.Addr, error) {
		if host == "local.example" {
			return []netip.Addr{netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("169.254.0.1")}, nil
		}
		return nil, errors.New("no such host")
	}
	for host, refused := range map[string]bool{
		"169.254.0.1": true, "::ffff:169.254.0.1": true, "64:ff9b::a9fe:1": true, "fe80::1%eth0": true, "ff02::1": true,
		"fd00:ec2::1": true, "local.example": true, "2851995649": true, "0xa9.0xfe.0.1": true,
		"127.0.0.1": false, "10.0.0.1": false, "2001:db8::1": false, "64:ff9b::c000:201": false, "s3.example": false,
	} {
		if err := new(Guard).checkHost(t.Context(), host, lookup); errors.Is(err, ErrRefused) != refused {
			t.Errorf("%s: got %v", host, err)
		}
		if err := (&Guard{allowLinkLocal: true}).checkHost(t.Context(), host, lookup); err != nil {
			t.Errorf("%s, with link-local allowed: %v", host, err)
		}
	}
	if err := new(Guard).CheckRepository("http://[fe80::1]:8080/charts"); !errors.Is(err, ErrRefused) {
		t.Errorf("a link-local repository: got %v", err)
	}
}

func TestDialChecksTheResolvedAddress(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	_, port, _ := net.SplitHostPort(listener.Addr().String())

	conn, err := new(Guard).DialContext(t.Context(), "tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	_ = conn.Close()

	_, err = dialChecked(t.Context(), "tcp4", "localhost:"+port, func(addr netip.Addr) error { return &Refusal{addr.String()} })
	if refusal, ok := errors.AsType[*Refusal](err); !ok || refusal.Reason != "127.0.0.1" {
		t.Errorf("got %v; want a refusal of 127.0.0.1", err)
	}
}

func FuzzAllowList(f *testing.F) {
	for _, seed := range []string{"https://a.example/team/x", "https://A.example:443/team/", "https://a.example/team/%2E%2E/x", "https://a.example/team%2Fx"} {
		f.Add(seed)
	}
	g, _ := New([]string{"https://a.example/team"}, false)
	f.Fuzz(func(t *testing.T, url string) {
		if g.CheckRepository(url) != nil {
			return
		}
		u, _ := ParseRepository(url)
		if u.Hostname() != "a.example" || !strings.HasPrefix(path.Clean(u.Path)+"/", "/team/") || g.CheckRepository(u.String()) != nil {
			t.Errorf("%q is allowed, as %s", url, u)
		}
	})
}
