package data

import (
	"errors"
	"io/fs"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/client-go/transport"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/test/internal/harness"
)

// denier answers as an API server does that has yet to learn of a permission.
type denier struct {
	// path is part of the paths that it acts on. Of their requests, failures get no answer, and then denials are forbidden.
	path              string
	failures, denials atomic.Int32
	// ofWatches limits it to the requests of informers.
	ofWatches bool
}

func (d *denier) wrap(next http.RoundTripper) http.RoundTripper {
	return promhttp.RoundTripperFunc(func(request *http.Request) (*http.Response, error) {
		switch {
		case !strings.Contains(request.URL.Path, d.path), d.ofWatches && !request.URL.Query().Has("watch") && !request.URL.Query().Has("resourceVersion"):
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

func TestPasswordsAreKeptWherePVCsCannotBeListed(t *testing.T) {
	t.Parallel()
	server := &denier{path: "/persistentvolumeclaims"}
	s := start(env.Case(t), harness.Setup{Wrap: server.wrap})
	documents := []string{generated, statefulSet("db", "1Gi")}
	s.deploy(documents...)
	before := s.password("generated")
	server.denials.Store(math.MaxInt32)
	s.Uninstall(release)
	s.Event("PasswordsKept", "until you delete it")
	server.denials.Store(0)
	s.deploy(documents...)
	s.equal("the password", s.password("generated"), before)
}

func TestAReinstallThatMayNotReadItsPasswordsStalls(t *testing.T) {
	s := begin(t, database())
	s.Deploy(release, databaseSpec)
	before := s.passwords()
	s.Uninstall(release)
	grant := func(names string) {
		s.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: narrow}, rules: [
  {apiGroups: ['', apps], resources: [configmaps, statefulsets, services, pods, persistentvolumeclaims], verbs: ['*']},
  {apiGroups: [''], resources: [secrets], verbs: [create]},
  {apiGroups: [''], resources: [secrets], verbs: ['*'], resourceNames: [` + names + `]}]}`)
	}
	grant("generated, reused, hooked")
	s.Kubectl("create", "rolebinding", "narrow", "--role=narrow", "--serviceaccount="+s.Namespace+":narrow")
	s.Release(release, databaseSpec+", serviceAccountName: narrow")
	s.Stalled(release, v1alpha1.ReasonPermissionDenied, ".generated.", "Allow")
	grant("")
	s.Ready(release)
	s.equal("the passwords", s.passwords(), before)
}

func TestAFailedReadChangesNoRunningPassword(t *testing.T) {
	s := begin(t)
	s.deploy(generated)
	before := s.password("generated")
	unwatched, flaky := &denier{path: "/secrets", ofWatches: true}, &denier{path: "/secrets/generated"}
	unwatched.denials.Store(math.MaxInt32)
	flaky.failures.Store(1)
	s.setup.Wrap = transport.Wrappers(unwatched.wrap, flaky.wrap)
	s.offline(func() {
		s.Kubectl("patch", "chartrelease", release, "--type=merge", `--patch={"metadata": {"finalizers": null}}`)
		s.Kubectl("delete", "chartrelease", release)
		s.Kubectl("delete", "secrets", "--field-selector=type="+revision.SecretType)
	})
	s.deploy(generated)
	s.equal("the password", s.password("generated"), before)
}
