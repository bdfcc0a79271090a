package source

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/refit-operator/refit/internal/netguard"
)

func authorityOf(s *server) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}))
}

func wantNoCredentials(t *testing.T, s *server) {
	t.Helper()
	if len(s.seen("")) == 0 {
		t.Error("the other host was never asked")
	}
	for _, r := range s.seen("") {
		if r.Header.Get("Authorization") != "" || r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
			t.Errorf("credentials reached another host with %s", r.URL.Path)
		}
	}
}

func TestTenantsShareNothing(t *testing.T) {
	charts, b := newChartServer(t, "1.0.0"), newBench(t, Options{})
	guarded := "tgz"
	for range 2 {
		part := guarded
		charts.setIntercept(func(w http.ResponseWriter, r *http.Request) bool {
			denied := strings.Contains(r.URL.Path, part) && !hasGoodLogin(r)
			if denied {
				status(http.StatusUnauthorized)(w, r)
			}
			return denied
		})
		wantChart(t, must(b.Open(charts.URL, goodLogin, Trust{})), "1.0.0", "1.0.0")
		// With a public index, the other tenant even knows the cached digest.
		other := must(b.Open(charts.URL, credentialsWith("username", "me", "password", part), Trust{}))
		wantError(t, chartError(t, other, "1.0.0"), ErrDenied, "401")
		guarded = "index"
	}
	wantError(t, versionsError(t, must(b.Open(charts.URL, Credentials{}, Trust{})), "app"), ErrDenied, "401")
}

func TestCredentialsStayWithTheirHost(t *testing.T) {
	t.Run("redirect and index URL", func(t *testing.T) {
		charts, mirror := newChartServer(t, "1.0.0"), newChartServer(t, "1.0.0", "2.0.0")
		charts.publishAt("app", "2.0.0", mirror.URL+"/app-2.0.0.tgz", archive("app", "2.0.0"))
		charts.answer("tgz", redirectTo(mirror.URL))
		s := must(newBench(t, Options{}).Open(charts.URL, goodLogin, Trust{}))
		wantChart(t, s, "1.0.0", "1.0.0")
		wantChart(t, s, "2.0.0", "2.0.0")
		wantNoCredentials(t, mirror.server)
	})
	t.Run("blob store", func(t *testing.T) {
		reg, blobs := newRegistry(t, "1.0.0"), newRegistry(t, "1.0.0")
		reg.answer("/blobs/", redirectTo(blobs.URL))
		wantChart(t, must(newBench(t, Options{}).Open(reg.url(), goodLogin, Trust{})), "1.0.0", "1.0.0")
		wantNoCredentials(t, blobs.server)
		if !hasGoodLogin(reg.seen("/blobs/")[0]) {
			t.Error("the registry itself got no login")
		}
	})
}

func TestTLSWithClientCertificate(t *testing.T) {
	charts, mirror := unstartedChartServer(t), unstartedChartServer(t)
	charts.TLS, mirror.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}, &tls.Config{ClientAuth: tls.RequestClientCert}
	for _, c := range []*chartServer{charts, mirror} {
		c.publish("app", "1.0.0")
		c.StartTLS()
	}
	charts.answer("tgz", redirectTo(mirror.URL))
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(charts.TLS.Certificates[0].PrivateKey))})
	creds := credentialsWith(caKey, authorityOf(charts.server), "tls.crt", authorityOf(charts.server), "tls.key", string(key))
	b := newBench(t, Options{})
	wantError(t, chartError(t, must(b.Open(charts.URL, Credentials{}, Trust{})), "1.0.0"), ErrUnavailable, "add ca.crt")
	wantChart(t, must(b.Open(charts.URL, creds, Trust{})), "1.0.0", "1.0.0")
	wantNoCredentials(t, mirror.server)
}

// Nothing is sent here: the rules are called as a function.
func TestWireRules(t *testing.T) {
	for _, tt := range []struct {
		base, method, from, to string
		allowed                bool
	}{
		{"oci://127.0.0.1:5000", "GET", "", "http://127.0.0.1:5000/v2/", true},
		{"oci://127.0.0.1:5000", "GET", "", "http://a.example/token", false},
		{"oci://10.0.0.1:5000", "GET", "", "http://10.0.0.1:5000/v2/", false},
		{"https://a.example", "GET", "https://a.example/x", "https://b.example/x", true},
		{"https://a.example", "GET", "https://a.example/x", "http://a.example/x", false},
		{"oci://a.example", "POST", "https://a.example/token", "https://a.example/oauth", true},
		{"oci://a.example", "POST", "https://a.example/token", "https://b.example/token", false},
	} {
		req := httptest.NewRequest(tt.method, tt.to, nil)
		if tt.from != "" {
			req.Response = &http.Response{Request: httptest.NewRequest(tt.method, tt.from, nil)}
		}
		if err := newWire(&newBench(t, Options{}).network, must(url.Parse(tt.base)), Credentials{}).admit(req); (err == nil) != tt.allowed {
			t.Errorf("%+v: got %v", tt, err)
		}
	}
}

// portGuard rejects one of the test's own servers, standing in for a link-local address.
type portGuard struct {
	netguard.Guard
	port          string
	rejectProxied bool
}

func (g *portGuard) DialContext(ctx context.Context, network, addr string) (net.Conn, error) {
	if strings.HasSuffix(addr, ":"+g.port) {
		return nil, &netguard.Refusal{Reason: "off limits"}
	}
	return g.Guard.DialContext(ctx, network, addr)
}

func (g *portGuard) CheckProxied(context.Context, string) error {
	if g.rejectProxied {
		return &netguard.Refusal{Reason: "off limits"}
	}
	return nil
}

func TestEveryConnectionPassesTheGuard(t *testing.T) {
	rejected := newChartServer(t, "1.0.0")
	port := must(url.Parse(rejected.URL)).Port()
	redirecting, pointing := newChartServer(t), newChartServer(t)
	redirecting.answer("", redirectTo(rejected.URL))
	pointing.publishAt("app", "1.0.0", rejected.URL+"/app-1.0.0.tgz", nil)
	namedRealm, bareRealm, blobs := newRegistry(t), newRegistry(t), newRegistry(t, "1.0.0")
	namedRealm.requireToken("http://localhost:" + port)
	bareRealm.requireToken(rejected.URL)
	blobs.answer("/blobs/", redirectTo(rejected.URL))

	b := newBench(t, Options{})
	b.guard = &portGuard{port: port}
	for _, url := range []string{rejected.URL, redirecting.URL, pointing.URL, namedRealm.url(), bareRealm.url(), blobs.url()} {
		wantError(t, chartError(t, must(b.Open(url, goodLogin, Trust{})), "1.0.0"), netguard.ErrRefused, url)
	}
	rejected.wantRequests(t, "", 0)
}

func TestProxy(t *testing.T) {
	origin, proxy := newChartServer(t), newChartServer(t, "1.0.0")
	for _, reject := range []bool{false, true} {
		b := newBench(t, Options{})
		b.proxy, b.guard = http.ProxyURL(must(url.Parse(proxy.URL))), &portGuard{rejectProxied: reject}
		if err := chartError(t, must(b.Open(origin.URL, Credentials{}, Trust{})), "1.0.0"); errors.Is(err, netguard.ErrRefused) != reject || !reject && err != nil {
			t.Errorf("rejecting %v: got %v", reject, err)
		}
	}
	proxy.wantRequests(t, "", 2)
	origin.wantRequests(t, "", 0)
}
