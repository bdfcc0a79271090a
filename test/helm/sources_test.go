package helm

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"
	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/operator"
	"github.com/refit-operator/refit/pkg/render"
	"github.com/refit-operator/refit/test/internal/harness"
)

// repository serves the chart app over TLS on loopback, behind a login, both as a registry and through an index.
type repository struct {
	*httptest.Server
	c        *harness.Case
	registry http.Handler

	mu       sync.Mutex
	files    map[string]string
	outage   int
	requests int
}

func newRepository(c *harness.Case, versions ...string) *repository {
	quiet := log.New(io.Discard, "", 0)
	r := &repository{c: c, registry: registry.New(registry.Logger(quiet)), files: map[string]string{"/index.yaml": "apiVersion: v1\nentries:\n  app:\n"}}
	r.Server = httptest.NewUnstartedServer(r)
	r.Config.ErrorLog = quiet
	r.StartTLS()
	c.T.Cleanup(r.Close)
	for _, version := range versions {
		r.publish(version)
	}
	return r
}

func (r *repository) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests++
	switch user, password, _ := request.BasicAuth(); {
	case r.outage != 0:
		w.WriteHeader(r.outage)
	case user != "me" || password != "right":
		w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
		w.WriteHeader(http.StatusUnauthorized)
	case strings.HasPrefix(request.URL.Path, "/v2/"):
		r.registry.ServeHTTP(w, request)
	default:
		fmt.Fprint(w, r.files[request.URL.Path])
	}
}

func (r *repository) publish(version string) {
	r.publishTemplate(version, configMap("{{ .Release.Name }} ", `version: "{{ .Chart.Version }}", a: "{{ .Values.a }}"`))
}

func (r *repository) publishTemplate(version, template string) {
	chart, err := render.LoadFS(harness.Chart("app", version, template), "app")
	r.c.Must(err)
	archive := string(chart.Archive())
	digest := fmt.Sprintf("%x", sha256.Sum256(chart.Archive()))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.files["/app-"+version+".tgz"] = archive
	r.files["/index.yaml"] += fmt.Sprintf("  - version: %s\n    digest: %q\n    urls: [app-%[1]s.tgz]\n", version, digest)
	r.upload(http.MethodPost, "blobs/uploads/?digest=sha256:"+digest, archive)
	r.upload(http.MethodPut, "manifests/"+strings.ReplaceAll(version, "+", "_"), fmt.Sprintf(
		`{"schemaVersion": 2, "layers": [{"mediaType": "application/vnd.cncf.helm.chart.content.v1.tar+gzip", "digest": "sha256:%s", "size": %d}]}`, digest, len(archive)))
}

func (r *repository) upload(method, path, body string) {
	request, answer := httptest.NewRequest(method, "/v2/team/app/"+path, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
	r.registry.ServeHTTP(answer, request)
	equal(r.c, "the upload of "+path, answer.Code, http.StatusCreated)
}

func (r *repository) with(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *repository) saveLogin(password string) {
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.Certificate().Raw})
	r.c.Apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {username: me, password: %s}, data: {ca.crt: %s}}",
		password, base64.StdEncoding.EncodeToString(authority)))
}

func (r *repository) chart(scheme string) string {
	url := r.URL
	if scheme == "oci" {
		url = "oci://" + r.Listener.Addr().String() + "/team"
	}
	return fmt.Sprintf("chart: {name: app, repository: %q, secretRef: {name: login}}", url)
}

func pollingEvery(interval time.Duration) harness.Setup {
	return harness.Setup{Tune: func(options *operator.Options) { options.RepositoryPollInterval = interval }}
}

func forEachScheme(t *testing.T, test func(c *harness.Case, scheme string)) {
	t.Parallel()
	for _, scheme := range []string{"oci", "https"} {
		t.Run(scheme, func(t *testing.T) { test(begin(t), scheme) })
	}
}

func TestRepositoryWithALogin(t *testing.T) {
	forEachScheme(t, func(c *harness.Case, scheme string) {
		repo := newRepository(c, "v1.0.0", "2.0.0-rc.1")
		c.Start(pollingEvery(200 * time.Millisecond))
		c.Release("app", repo.chart(scheme)+", management: Automatic")
		c.Stalled("app", v1alpha1.ReasonReferenceNotFound, "login")
		repo.saveLogin("wrong")
		c.Stalled("app", v1alpha1.ReasonSourceRefused, "401")
		repo.saveLogin("right")
		c.Ready("app")
		equal(c, "the newest release version", data(c, "app")["version"], "v1.0.0")
		c.Deploy("pinned", repo.chart(scheme)+", version: 1.0.0")

		repo.publish("1.1.0+build.7")
		awaitData(c, "app", "version", "1.1.0+build.7")
		c.Condition("pinned", v1alpha1.ConditionUpToDate, v1alpha1.ReasonNewerVersionAvailable, "1.1.0+build.7")
		c.Deploy("pinned", repo.chart(scheme)+", version: 2.0.0-rc.1")
		c.Release("pinned", repo.chart(scheme)+", version: 3.0.0")
		c.Stalled("pinned", v1alpha1.ReasonVersionNotFound, "3.0.0")
	})
}

func TestRepositoryOutage(t *testing.T) {
	forEachScheme(t, func(c *harness.Case, scheme string) {
		repo := newRepository(c, "1.0.0")
		repo.saveLogin("right")
		setup := pollingEvery(200 * time.Millisecond)
		first := c.Start(setup)
		specs := map[string]string{"app": repo.chart(scheme) + ", management: Automatic", "held": repo.chart(scheme)}
		for name, spec := range specs {
			c.Deploy(name, spec)
		}

		first.Stop()
		repo.with(func() {
			repo.outage = map[string]int{"oci": http.StatusTooManyRequests, "https": http.StatusServiceUnavailable}[scheme]
		})
		setup.Version = "0.2.0"
		c.Start(setup)
		for name := range specs {
			c.Condition(name, v1alpha1.ConditionUpToDate, v1alpha1.ReasonSourceUnavailable)
			c.Delete(name, &corev1.ConfigMap{})
			awaitData(c, name, "version", "1.0.0")
			c.Ready(name)
		}

		c.Release("held", specs["held"]+", values: {a: 2}")
		c.Stalled("held", v1alpha1.ReasonSourceUnavailable)
		repo.with(func() { repo.outage = 0 })
		c.Ready("held")
		c.Condition("app", v1alpha1.ConditionUpToDate, v1alpha1.ReasonCurrent)
	})
}

func TestReleasesShareARepository(t *testing.T) {
	forEachScheme(t, func(c *harness.Case, scheme string) {
		repo := newRepository(c, "1.0.0")
		repo.saveLogin("right")
		c.Start(pollingEvery(time.Hour))
		c.Deploy("first", repo.chart(scheme)+", management: Automatic")
		repo.with(func() { repo.requests = 0 })
		c.Deploy("second", repo.chart(scheme)+", management: Automatic")
		repo.with(func() { equal(c, "the requests for a second release", repo.requests, 0) })
	})
}

func TestArchiveThatFailsItsDigest(t *testing.T) {
	c := begin(t)
	repo := newRepository(c, "1.0.0", "1.1.0")
	repo.saveLogin("right")
	repo.with(func() { repo.files["/app-1.1.0.tgz"] = repo.files["/app-1.0.0.tgz"] })
	c.Run()
	c.Release("app", repo.chart("https"))
	c.Stalled("app", v1alpha1.ReasonSourceUnavailable, "digest")
	c.Must(c.Absent("app", &corev1.ConfigMap{}))
}

func TestCredentialsReachOnlyWhereTheyAreMeantTo(t *testing.T) {
	c := begin(t)
	c.Run()
	charts := newRepository(c, "1.0.0")
	charts.saveLogin("right")
	index := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.RawQuery != "token=hush" {
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprintf(w, "apiVersion: v1\nentries: {app: [{version: 1.0.0, urls: [%q]}]}", charts.URL+"/app-1.0.0.tgz")
	}))
	t.Cleanup(index.Close)
	spec := fmt.Sprintf(`version: 1.0.0, chart: {name: app, repository: "%s?token=hush", secretRef: {name: login}`, index.URL)
	c.Release("app", spec+"}")
	if status := fmt.Sprint(c.Stalled("app", v1alpha1.ReasonSourceRefused, "the chart archive", "401").Status); strings.Contains(status, "hush") {
		t.Errorf("the status has the query: %s", status)
	}
	c.Deploy("app", spec+", passCredentials: true}")

	host := charts.Listener.Addr().String()
	c.Edit("test", "login", &corev1.Secret{}, fmt.Sprintf(`{data: {username: null, password: null}, stringData: {.dockerconfigjson:
  '{"auths": {"%[1]s/team": {"username": "me", "password": "right"}, "%[1]s/zoo": {"username": "me", "password": "wrong"}}}'}}`, host))
	c.Deploy("by-path", charts.chart("oci"))
}
