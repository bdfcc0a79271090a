package source

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/refit-operator/refit/internal/netguard"
)

const (
	answerTimeout = 30 * time.Second
	maxRetryAfter = time.Hour
	maxRedirects  = 10
)

// guard is the part of netguard.Guard that repositories use.
type guard interface {
	CheckRepository(url string) error
	CheckProxied(ctx context.Context, host string) error
	DialContext(ctx context.Context, network, addr string) (net.Conn, error)
}

// network is how the operator reaches any repository.
type network struct {
	guard guard
	proxy func(*http.Request) (*url.URL, error)
	now   func() time.Time
}

func (n *network) transport(creds Credentials) *http.Transport {
	return &http.Transport{
		Proxy:                  n.checkedProxy,
		DialContext:            n.guard.DialContext,
		TLSClientConfig:        creds.tlsConfig(),
		ForceAttemptHTTP2:      true,
		TLSHandshakeTimeout:    answerTimeout,
		ResponseHeaderTimeout:  answerTimeout,
		IdleConnTimeout:        answerTimeout,
		MaxResponseHeaderBytes: mib,
	}
}

func (n *network) checkedProxy(req *http.Request) (*url.URL, error) {
	proxy, err := n.proxy(req)
	if err != nil || proxy == nil {
		return nil, err
	}
	return proxy, n.guard.CheckProxied(req.Context(), req.URL.Hostname())
}

// wire carries every request for one repository and one set of credentials:
// also redirects, chart URLs from an index, and token requests.
type wire struct {
	base      *url.URL
	creds     Credentials
	own, away *http.Transport // only own presents the client certificate
	now       func() time.Time

	mu        sync.Mutex
	holdUntil time.Time
}

func newWire(n *network, base *url.URL, creds Credentials) *wire {
	return &wire{base: base, creds: creds, own: n.transport(creds), away: n.transport(creds.forOtherHost()), now: n.now}
}

// RoundTrip implements http.RoundTripper.
func (w *wire) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := w.admit(req); err != nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, err
	}
	req = req.Clone(req.Context())
	req.Header.Set("User-Agent", "refit")
	next := w.away
	if w.isOwn(req.URL) || w.passesTo(req) {
		next = w.own
		// A registry's client logs in by itself, as the registry asks.
		if login := w.creds.loginFor(w.base.Host + w.base.Path + "/"); !isOCI(w.base) && login.Username != "" {
			req.SetBasicAuth(login.Username, login.Password)
		}
	}
	resp, err := next.RoundTrip(req)
	if err == nil && (resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode == http.StatusServiceUnavailable) {
		w.hold(retryAfter(resp.Header.Get("Retry-After"), w.now()))
	}
	return resp, err
}

func (w *wire) admit(req *http.Request) error {
	if isOCI(w.base) && req.URL.Scheme == "http" && (!isLoopback(w.base) || !isLoopback(req.URL)) {
		return errPlainHTTP
	}
	if req.Response != nil {
		from := req.Response.Request.URL
		if from.Scheme == "https" && req.URL.Scheme != "https" {
			return unavailable("it redirects from HTTPS to plain HTTP")
		}
		// The only body that is ever sent is a login to a token service.
		if req.Method == http.MethodPost && !sameOrigin(from, req.URL) {
			return unavailable("its token service redirects the login to another host")
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.now().Before(w.holdUntil) {
		return unavailable("it asked for no requests until %s", w.holdUntil.UTC().Format(time.RFC3339))
	}
	return nil
}

func (w *wire) hold(pause time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if until := w.now().Add(pause); until.After(w.holdUntil) {
		w.holdUntil = until
	}
}

func (w *wire) isOwn(u *url.URL) bool {
	if isOCI(w.base) {
		return netguard.CanonicalHost(u) == w.base.Host
	}
	return sameOrigin(u, w.base)
}

// passesTo reports whether a request is for a URL from the index, which the credentials are passed on to. They never leave HTTPS, or follow a redirect.
func (w *wire) passesTo(req *http.Request) bool {
	return w.creds.isPassedOn() && !isOCI(w.base) && req.Response == nil && (req.URL.Scheme == "https" || w.base.Scheme == "http")
}

func isOCI(u *url.URL) bool { return u.Scheme == "oci" }

func sameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && netguard.CanonicalHost(a) == netguard.CanonicalHost(b)
}

func isLoopback(u *url.URL) bool {
	addr, err := netip.ParseAddr(u.Hostname())
	return u.Hostname() == "localhost" || err == nil && addr.IsLoopback()
}

// retryAfter reads a Retry-After header, which holds seconds or a date.
func retryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 64); err == nil {
		return time.Duration(min(seconds, uint64(maxRetryAfter/time.Second))) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		return min(max(date.Sub(now), 0), maxRetryAfter)
	}
	return 0
}

// request is one GET. what names the thing in messages, in place of its URL.
type request struct {
	what   string
	url    string
	header http.Header
	limit  int
}

// send returns a 200 or 304 response, closed, and its body.
func (r request) send(ctx context.Context, via http.RoundTripper) (*http.Response, []byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url, nil)
	if err != nil {
		return nil, nil, unavailable("%s has no valid URL", r.what)
	}
	if r.header != nil {
		req.Header = r.header
	}
	resp, err := (&http.Client{Transport: via, CheckRedirect: limitRedirects}).Do(req)
	if err != nil {
		return nil, nil, explain(err)
	}
	defer func() { _ = resp.Body.Close() }()
	switch {
	case resp.StatusCode == http.StatusNotModified && req.Header.Get("If-None-Match") != "":
		return resp, nil, nil
	case resp.StatusCode != http.StatusOK:
		return nil, nil, statusFailure(r.what, resp.StatusCode)
	case resp.ContentLength > int64(r.limit):
		return nil, nil, tooLarge(r.what, r.limit)
	}
	body, err := allowanceOf(ctx).read(ctx, resp.Body, r.limit, r.what)
	if err != nil {
		return nil, nil, explain(err)
	}
	return resp, body, nil
}

func limitRedirects(_ *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return unavailable("it redirects more than %d times", maxRedirects)
	}
	return nil
}

// downloadArchive fetches a chart archive, and checks any digest that was announced for it.
func downloadArchive(ctx context.Context, via http.RoundTripper, from artifact) ([]byte, error) {
	// Some servers label a .tgz as gzip-encoded, which Go would otherwise undo.
	header := http.Header{"Accept-Encoding": {"identity"}}
	_, tgz, err := request{what: "the chart archive", url: from.url, header: header, limit: maxArchiveBytes}.send(ctx, via)
	if err != nil {
		return nil, err
	}
	return tgz, checkDigest("the chart archive", tgz, from.digest)
}

// checkDigest checks data against a SHA-256 digest, unless that is empty.
func checkDigest(what string, data []byte, digest string) error {
	got := fmt.Sprintf("%x", sha256.Sum256(data))
	want, err := hex.DecodeString(strings.TrimPrefix(digest, "sha256:"))
	switch {
	case digest == "", err == nil && hex.EncodeToString(want) == got:
		return nil
	case err != nil, len(want) != sha256.Size:
		return unavailable("the digest that it announced for %s is not a SHA-256 digest", what)
	default:
		return unavailable("%s does not have the announced digest sha256:%x; publish it again", what, want)
	}
}
