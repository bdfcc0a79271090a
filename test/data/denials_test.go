package data

import (
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/refit-operator/refit/test/internal/harness"
)

// denier answers as an API server does that has yet to learn of a permission.
type denier struct {
	// path is part of the paths that it acts on. Of their requests, failures get no answer, and then denials are forbidden.
	path              string
	failures, denials atomic.Int32
}

func (d *denier) wrap(next http.RoundTripper) http.RoundTripper {
	return promhttp.RoundTripperFunc(func(request *http.Request) (*http.Response, error) {
		switch {
		case !strings.Contains(request.URL.Path, d.path):
		case d.failures.Add(-1) >= 0:
			return nil, errors.New("connection refused")
		case d.denials.Add(-1) >= 0:
			answer := httptest.NewRecorder()
			http.Error(answer, `User "refit" cannot use this resource`, http.StatusForbidden)
			return answer.Result(), nil
		}
		return next.RoundTrip(request)
	})
}

func (d *denier) wantDone(t *testing.T) {
	t.Helper()
	if d.denials.Load() >= 0 {
		t.Error("the operator did not ask again after the denials")
	}
}

func TestAPermissionThatComesLateChangesNoPassword(t *testing.T) {
	t.Parallel()
	server := &denier{path: ".generated."}
	s := start(env.Case(t), harness.Setup{Charts: []fs.FS{database()}, Wrap: server.wrap})
	s.Deploy(release, databaseSpec)
	before := s.passwords()
	s.Uninstall(release)
	server.denials.Store(1)
	s.Deploy(release, databaseSpec)
	s.equal("the passwords", s.passwords(), before)
	server.wantDone(t)
}

func TestAnAPIServerThatIsStartingSkipsNoDeleteHook(t *testing.T) {
	t.Parallel()
	server := &denier{path: "/configmaps/hook-farewell"}
	s := start(env.Case(t), harness.Setup{Wrap: server.wrap})
	s.deploy(hookMap("farewell", "pre-delete"), "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}")
	server.failures.Store(1)
	server.denials.Store(1)
	since := time.Now()
	s.Uninstall(release)
	s.equal("the hooks that ran", s.hooksRun(since), []string{"farewell"})
	server.wantDone(t)
}
