package source

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	ggcrregistry "github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/refit-operator/refit/internal/netguard"
	"github.com/refit-operator/refit/pkg/render"
)

type registryServer struct {
	*server
	store http.Handler
}

func unstartedRegistry(t *testing.T, versions ...string) *registryServer {
	store := ggcrregistry.New(ggcrregistry.Logger(log.New(io.Discard, "", 0)))
	r := &registryServer{unstarted(t, store), store}
	for _, version := range versions {
		r.push(tagOfVersion(version), chartLayerTypes[0], archive("app", version))
	}
	return r
}

func newRegistry(t *testing.T, versions ...string) *registryServer {
	r := unstartedRegistry(t, versions...)
	r.Start()
	return r
}

func (r *registryServer) url() string { return "oci://" + r.Listener.Addr().String() + "/team" }

func (r *registryServer) push(tag, mediaType string, layer []byte) {
	digest, _, _ := v1.SHA256(strings.NewReader(string(layer)))
	manifest := fmt.Sprintf(`{"schemaVersion":2,"layers":[{"mediaType":"application/vnd.cncf.helm.chart.provenance.v1.prov","digest":"sha256:%064d"},`+
		`{"mediaType":%q,"digest":%q,"size":%d}]}`, 0, mediaType, digest, len(layer))
	for _, upload := range [][3]string{{"POST", "blobs/uploads/?digest=" + digest.String(), string(layer)}, {"PUT", "manifests/" + tag, manifest}} {
		req, answer := httptest.NewRequest(upload[0], "/v2/team/app/"+upload[1], strings.NewReader(upload[2])), httptest.NewRecorder()
		req.Header.Set("Content-Type", manifestType)
		if r.store.ServeHTTP(answer, req); answer.Code != http.StatusCreated {
			panic(answer.Body.String())
		}
	}
}

// requireToken makes the registry ask for a token from realm, and issue one itself at /token.
func (r *registryServer) requireToken(realm string) {
	r.setIntercept(func(w http.ResponseWriter, req *http.Request) bool {
		switch {
		case req.URL.Path == "/token" && hasGoodLogin(req) && req.FormValue("scope") == "repository:team/app:pull":
			_, _ = io.WriteString(w, `{"token":"granted"}`)
		case req.Header.Get("Authorization") == "Bearer granted":
			return false
		default:
			w.Header().Set("WWW-Authenticate", fmt.Sprintf("Bearer realm=%q", realm))
			http.Error(w, marker, http.StatusUnauthorized)
		}
		return true
	})
}

func TestRegistry(t *testing.T) {
	reg := newRegistry(t, "1.0.0", "v1.1.0", "1.2.0+b7", "2.0.0-rc.1")
	reg.push("latest", chartLayerTypes[0], archive("app", "1.0.0"))
	reg.push("1.0", chartLayerTypes[0], archive("app", "1.0.0"))
	s := must(newBench(t, Options{}).Open(reg.url(), Credentials{}, Trust{}))
	for range 2 {
		wantChart(t, s, "v1.0.0", "1.0.0")
		wantChart(t, s, "1.1.0", "v1.1.0")
		wantChart(t, s, "1.2.0+b7", "1.2.0+b7")
	}
	reg.wantRequests(t, "/tags/", 0)
	reg.wantRequests(t, "/blobs/", 3)

	wantVersions(t, s, "app", "1.0.0 v1.1.0 1.2.0+b7 2.0.0-rc.1")
	wantChart(t, s, "1.2.0", "1.2.0+b7")
	wantError(t, chartError(t, s, "3.0.0"), ErrUnknownVersion, "1.2.0+b7, v1.1.0")
	wantError(t, chartError(t, s, "../1.0.0"), ErrUnknownVersion, "known versions")
	wantError(t, versionsError(t, s, "ap"), ErrUnknownChart, "no versions")
	wantError(t, versionsError(t, s, "../other/app"), ErrUnknownChart, "no name in a registry")
}

func TestMovedTagAndOutage(t *testing.T) {
	reg, b := newRegistry(t, "1.0.0"), newBench(t, Options{})
	s := must(b.Open(reg.url(), Credentials{}, Trust{}))
	wantChart(t, s, "1.0.0", "1.0.0")
	reg.push("1.0.0", chartLayerTypes[1], archive("app", "1.0.0+again"))
	b.skip(defaultPollInterval)
	wantChart(t, s, "1.0.0", "1.0.0+again")
	reg.Close()
	b.skip(defaultPollInterval)
	wantChart(t, s, "1.0.0", "1.0.0+again")
	wantError(t, versionsError(t, s, "app"), ErrUnavailable, "connection refused")
}

func TestPagedTagsOverTLS(t *testing.T) {
	reg := unstartedRegistry(t)
	reg.StartTLS()
	reg.answer("/tags/", func(w http.ResponseWriter, r *http.Request) {
		page := len(r.FormValue("last"))
		if page < 2 {
			w.Header().Set("Link", fmt.Sprintf(`<?last=>; rel="first", <%s?last=%s>; rel="next"`, r.URL.Path, strings.Repeat("x", page+1)))
		}
		_, _ = fmt.Fprintf(w, `{"tags":["%d.0.0"]}`, page)
	})
	wantVersions(t, must(newBench(t, Options{}).Open(reg.url(), credentialsWith(caKey, authorityOf(reg.server)), Trust{})), "app", "0.0.0 1.0.0 2.0.0")
}

func TestBadRegistries(t *testing.T) {
	for _, tt := range []struct {
		path   string
		answer http.HandlerFunc
		cause  error
		says   string
	}{
		{"/v2/", status(429), ErrUnavailable, "429"},
		{"/v2/", status(404), ErrUnavailable, "not an OCI registry"},
		{"/blobs/", body(marker), ErrUnavailable, "archive does not have the announced digest"},
		{"/manifests/", body(`{"layers":[{"mediaType":"` + marker + `"}]}`), ErrUnknownChart, "other than a Helm chart"},
		{"/manifests/", body(strings.Repeat(" ", maxManifestBytes+1)), render.ErrLimit, "manifest is larger"},
		{"/manifests/", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Docker-Content-Digest", fmt.Sprintf("sha256:%064d", 0))
		}, ErrUnavailable, "manifest does not have the announced digest"},
	} {
		reg := newRegistry(t, "1.0.0")
		reg.answer(tt.path, tt.answer)
		wantError(t, chartError(t, must(newBench(t, Options{}).Open(reg.url(), Credentials{}, Trust{})), "1.0.0"), tt.cause, tt.says)
	}
}

func TestEndlessTagPages(t *testing.T) {
	reg := newRegistry(t)
	reg.answer("/tags/", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Link", `<list>; rel=next`)
		_, _ = io.WriteString(w, "{}")
	})
	wantError(t, versionsError(t, must(newBench(t, Options{}).Open(reg.url(), Credentials{}, Trust{})), "app"), render.ErrLimit, "pages of tags")
}

func TestRegistryLogin(t *testing.T) {
	reg, b := newRegistry(t, "1.0.0"), newBench(t, Options{})
	reg.requireToken(reg.URL + "/token")
	wantChart(t, must(b.Open(reg.url(), goodLogin, Trust{})), "1.0.0", "1.0.0")
	wantChart(t, must(b.Open(reg.url(), credentialsWith(".dockerconfigjson", dockerConfig(reg.URL)), Trust{})), "1.0.0", "1.0.0")
	for _, creds := range []Credentials{{}, credentialsWith("username", "me", "password", "wrong")} {
		wantError(t, chartError(t, must(b.Open(reg.url(), creds, Trust{})), "1.0.0"), ErrDenied, "401")
	}
}

func TestIndexPointsIntoARegistry(t *testing.T) {
	reg, charts := newRegistry(t, "1.0.0+b7"), newChartServer(t)
	charts.publishAt("app", "1.0.0+b7", reg.url()+"/app:1.0.0_b7", nil)
	wantChart(t, must(newBench(t, Options{}).Open(charts.URL, goodLogin, Trust{})), "1.0.0", "1.0.0+b7")
	wantNoCredentials(t, reg.server)

	guarded := newBench(t, Options{Guard: must(netguard.New([]string{charts.URL}, false))})
	wantError(t, chartError(t, must(guarded.Open(charts.URL, Credentials{}, Trust{})), "1.0.0"), netguard.ErrRefused, "points to a registry")
}

func FuzzRegistryAnswers(f *testing.F) {
	f.Add(`</v2/a/tags/list?last=1>; rel="next"`)
	f.Add(fmt.Sprintf(`{"layers":[{"mediaType":%q,"digest":"sha256:%064d"}]}`, chartLayerTypes[0], 0))
	f.Add("v1.0.0-rc.1_b7")
	f.Fuzz(func(t *testing.T, text string) {
		if next := nextPage(&url.URL{Scheme: "https", Host: "a.example"}, []string{text}); next != "" && !strings.Contains(text, "next") {
			t.Errorf("followed %q", next)
		}
		// Both of these become part of a URL's path.
		parsed, _ := parseManifest([]byte(text))
		if digest := parsed.layer(chartLayerTypes...); strings.ContainsAny(digest, "/?#%") {
			t.Errorf("accepted the digest %q", digest)
		}
		if isFullVersion(versionOfTag(text)) && strings.ContainsAny(text, "/?#%") {
			t.Errorf("accepted the tag %q", text)
		}
	})
}
