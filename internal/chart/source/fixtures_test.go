package source

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/refit-operator/refit/pkg/render"
)

// marker stands for what no error may hold: passwords and response bodies.
const marker = "hunter2"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func chartYAML(name, version string) *fstest.MapFile {
	return &fstest.MapFile{Data: fmt.Appendf(nil, "apiVersion: v2\nname: %s\nversion: %s\n", name, version)}
}

func archive(name, version string) []byte {
	return must(render.LoadFS(fstest.MapFS{chartFile: chartYAML(name, version)}, ".")).Archive()
}

func secretWith(pairs ...string) *corev1.Secret {
	secret := &corev1.Secret{Data: map[string][]byte{}}
	secret.Name = "login"
	for pair := range slices.Chunk(pairs, 2) {
		secret.Data[pair[0]] = []byte(pair[1])
	}
	return secret
}

func credentialsWith(pairs ...string) Credentials {
	return must(CredentialsFromSecret(secretWith(pairs...)))
}

var goodLogin = credentialsWith("username", "me", "password", marker+"\n")

func hasGoodLogin(r *http.Request) bool {
	user, password, _ := r.BasicAuth()
	return user == "me" && password == marker
}

// server is a real server on loopback that records its requests, and whose
// behaviour a test can change.
type server struct {
	*httptest.Server
	mu       sync.Mutex
	requests []*http.Request
	// intercept answers a request in the handler's place if it returns true.
	intercept func(http.ResponseWriter, *http.Request) bool
}

func unstarted(t *testing.T, handler http.Handler) *server {
	s := &server{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests = append(s.requests, r.Clone(context.Background()))
		intercept := s.intercept
		s.mu.Unlock()
		if intercept == nil || !intercept(w, r) {
			handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *server) setIntercept(intercept func(http.ResponseWriter, *http.Request) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = intercept
}

// answer has handle answer the requests whose path holds part.
func (s *server) answer(part string, handle http.HandlerFunc) {
	s.setIntercept(func(w http.ResponseWriter, r *http.Request) bool {
		matches := strings.Contains(r.URL.Path, part)
		if matches {
			handle(w, r)
		}
		return matches
	})
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, marker, code) }
}

func body(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(text)) }
}

func redirectTo(base string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, base+r.URL.Path+"?signature="+marker, http.StatusTemporaryRedirect)
	}
}

func (s *server) seen(part string) []*http.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r *http.Request) bool { return !strings.Contains(r.URL.Path, part) })
}

func (s *server) wantRequests(t *testing.T, part string, want int) {
	t.Helper()
	if got := len(s.seen(part)); got != want {
		t.Errorf("%d requests for %q; want %d", got, part, want)
	}
}

// chartServer is an HTTP repository.
type chartServer struct {
	*server
	files   map[string][]byte
	entries map[string]string
}

func unstartedChartServer(t *testing.T) *chartServer {
	c := &chartServer{files: map[string][]byte{}, entries: map[string]string{}}
	c.server = unstarted(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.mu.Lock()
		data, found := c.files[r.URL.Path]
		c.mu.Unlock()
		if !found {
			http.Error(w, marker, http.StatusNotFound)
			return
		}
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(data)))
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(string(data)))
	}))
	return c
}

func newChartServer(t *testing.T, versions ...string) *chartServer {
	c := unstartedChartServer(t)
	c.Start()
	for _, version := range versions {
		c.publish("app", version)
	}
	return c
}

func (c *chartServer) publish(name, version string) {
	c.publishAt(name, version, name+"-"+version+".tgz", archive(name, version))
}

func (c *chartServer) publishAt(name, version, url string, tgz []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.files["/"+name+"-"+version+".tgz"] = tgz
	c.entries[name] += fmt.Sprintf("  - version: %s\n    digest: %x\n    urls: [%q]\n", version, sha256.Sum256(tgz), url)
	index := "apiVersion: v1\nentries:\n"
	for name, entries := range c.entries {
		index += "  " + name + ":\n" + entries
	}
	c.files["/index.yaml"] = []byte(index)
}

// bench is Repositories with a clock that tests can move, and no proxy.
type bench struct {
	*Repositories
	skipped atomic.Int64
}

func newBench(t *testing.T, o Options) *bench {
	b := &bench{Repositories: NewRepositories(o)}
	b.now = func() time.Time { return time.Now().Add(time.Duration(b.skipped.Load())) }
	b.proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	t.Cleanup(b.stop)
	return b
}

func (b *bench) skip(d time.Duration) { b.skipped.Add(int64(d)) }

func wantVersions(t *testing.T, s Source, name, want string) {
	t.Helper()
	if got, err := s.Versions(t.Context(), name); err != nil || strings.Join(got, " ") != want {
		t.Errorf("versions of %s: got %v, %v; want %s", name, got, err, want)
	}
}

func wantChart(t *testing.T, s Source, version, want string) {
	t.Helper()
	if chart, err := s.Chart(t.Context(), "app", version); err != nil {
		t.Errorf("app %s: %v", version, err)
	} else if chart.Version() != want {
		t.Errorf("app %s: got version %s; want %s", version, chart.Version(), want)
	}
}

func chartError(t *testing.T, s Source, version string) error {
	_, err := s.Chart(t.Context(), "app", version)
	return err
}

func versionsError(t *testing.T, s Source, name string) error {
	_, err := s.Versions(t.Context(), name)
	return err
}

func wantError(t *testing.T, err, cause error, says string) {
	t.Helper()
	if !errors.Is(err, cause) || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), marker) {
		t.Errorf("got %v; want %q, saying %q and no secret", err, cause, says)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	err := wait.PollUntilContextTimeout(t.Context(), time.Millisecond, 30*time.Second, true, func(context.Context) (bool, error) { return done(), nil })
	if err != nil {
		t.Fatalf("waiting for %s: %v", what, err)
	}
}
