package tenancy

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/operator"
	"github.com/refit-operator/refit/test/internal/harness"
)

// remoteCase makes a namespace in the second cluster, where the user "deployer" is an administrator.
func remoteCase(c *harness.Case) (remote *harness.Case, target string) {
	c.T.Helper()
	other, err := remoteEnv()
	c.Must(err)
	remote = other.Case(c.T)
	remote.Apply(deployerBinding)
	putKubeconfig(c, remote.UserConfig("deployer"))
	return remote, "target: {namespace: " + remote.Namespace + ", kubeconfigSecretRef: {name: remote}}"
}

const deployerBinding = `
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: deployer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}
subjects: [{kind: User, name: deployer}]`

func putKubeconfig(c *harness.Case, config *rest.Config) {
	c.T.Helper()
	path, err := c.KubeconfigFor(config)
	c.Must(err)
	content, err := os.ReadFile(path)
	c.Must(err)
	putSecret(c, "remote", map[string]string{"kubeconfig": string(content)})
}

// gateway stands before the remote cluster, and admits one token.
type gateway struct {
	*httptest.Server
	token    atomic.Pointer[string]
	upstream atomic.Pointer[httputil.ReverseProxy]
	// instead, if set, answers in the cluster's place.
	instead atomic.Pointer[http.HandlerFunc]
}

func (g *gateway) leadTo(remote *harness.Case) {
	config := remote.UserConfig("deployer")
	target, err := url.Parse(config.Host)
	remote.Must(err)
	upstream := httputil.NewSingleHostReverseProxy(target)
	upstream.FlushInterval, upstream.ErrorLog = -1, log.New(io.Discard, "", 0)
	upstream.Transport, err = rest.TransportFor(config)
	remote.Must(err)
	g.upstream.Store(upstream)
}

func startGateway(remote *harness.Case, token string) *gateway {
	g := &gateway{}
	g.leadTo(remote)
	g.token.Store(&token)
	g.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if instead := g.instead.Load(); instead != nil {
			(*instead)(w, r)
		} else if r.Header.Get("Authorization") != "Bearer "+*g.token.Load() {
			http.Error(w, "", http.StatusUnauthorized)
		} else {
			r.Header.Del("Authorization")
			g.upstream.Load().ServeHTTP(w, r)
		}
	}))
	g.EnableHTTP2, g.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	g.StartTLS()
	remote.T.Cleanup(func() {
		_ = g.Config.Close()
		g.Close()
	})
	return g
}

func (g *gateway) config(token string) *rest.Config {
	return &rest.Config{Host: g.URL, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}
}

func (g *gateway) answer(instead http.HandlerFunc) {
	g.instead.Store(&instead)
	g.CloseClientConnections()
}

func TestRemoteReleaseThroughItsLife(t *testing.T) {
	c := begin(t)
	remote, target := remoteCase(c)
	tenant(c)
	c.Deploy("web", "chart: {name: hello}, version: 1.0.0, "+target)
	c.Must(c.Absent("web", &appsv1.Deployment{}))
	old := harness.Get[appsv1.Deployment](remote, "web")
	if len(old.OwnerReferences) > 0 || old.Labels[v1alpha1.LabelOrigin] == "" || len(records(remote)) > 0 || len(records(c)) != 1 {
		t.Errorf("the remote Deployment has %+v; %d records are here and %d there", old.ObjectMeta, len(records(c)), len(records(remote)))
	}

	keptEndpoints := remote.KeepsEndpoints("web", 2, 2)
	c.Deploy("web", "chart: {name: hello}, version: 1.0.1, "+target)
	keptEndpoints()
	if harness.Get[appsv1.Deployment](remote, "web").UID == old.UID {
		t.Error("the selector changed, but the Deployment is the same")
	}

	remote.Delete("web", &corev1.Service{})
	c.Event("DriftRepaired", "Service "+remote.Namespace+"/web")
	harness.Get[corev1.Service](remote, "web")

	c.Release("rival", "chart: {name: hello}, releaseName: web, "+target)
	c.Stalled("rival", v1alpha1.ReasonOwnershipConflict, "ChartRelease "+c.Namespace+"/web")
	c.Uninstall("rival")
	harness.Get[appsv1.Deployment](remote, "web")

	// The kubeconfig goes with the namespace.
	c.Delete(c.Namespace, &corev1.Namespace{})
	c.Gone("web")
	c.Must(remote.Absent("web", &appsv1.Deployment{}))
	c.Must(remote.Absent("web", &corev1.Service{}))
}

func TestRemoteStatefulSetIsHandedOver(t *testing.T) {
	c := begin(t)
	remote, target := remoteCase(c)
	tenant(c, harness.Chart("app", "1.0.0", workload("StatefulSet")))
	c.Deploy("app", "chart: {name: app}, values: {track: blue}, "+target)
	c.Release("app", "chart: {name: app}, values: {track: green}, "+target)
	c.Stalled("app", v1alpha1.ReasonPermissionDenied, "kubeconfig's user", "controllerrevisions.apps in "+remote.Namespace)
	remote.Kubectl("create", "role", "revisions", "--verb=*", "--resource=controllerrevisions")
	remote.Kubectl("create", "rolebinding", "revisions", "--role=revisions", "--user=deployer")
	c.Ready("app")
	if track := harness.Get[corev1.Pod](remote, "statefulset-0").Labels["track"]; track != "green" {
		t.Errorf("the pod is on the track %s", track)
	}
}

func TestKubeconfigWithPluginOrFileIsRejected(t *testing.T) {
	c := begin(t)
	tenant(c)
	c.Release("web", "chart: {name: hello}, target: {kubeconfigSecretRef: {name: remote}}")
	ran := t.TempDir() + "/ran"
	for user, want := range map[string]string{
		"exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: touch, args: [" + ran + "]}": "exec plugin",
		"tokenFile: " + ran: "names a file",
	} {
		putSecret(c, "remote", map[string]string{"kubeconfig": fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c,
  contexts: [{name: c, context: {cluster: k, user: u}}], clusters: [{name: k, cluster: {server: %q}}], users: [{name: u, user: {%s}}]}`, c.Config.Host, user)})
		c.Stalled("web", v1alpha1.ReasonInvalidKubeconfig, c.Namespace+"/remote", want)
	}
	if _, err := os.Stat(ran); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the plugin may have run: looking for its file gave %v", err)
	}
	c.Uninstall("web")
}

func TestOutageIsAConditionAndCredentialsRotate(t *testing.T) {
	c := begin(t)
	remote, target := remoteCase(c)
	g := startGateway(remote, "first")
	putKubeconfig(c, g.config("first"))
	tenant(c, harness.Chart("app", "1.0.0", configMap("app", "a")))
	c.Deploy("app", "chart: {name: app}, "+target)

	g.answer(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	c.Stalled("app", v1alpha1.ReasonClusterUnreachable, g.URL)
	remote.Delete("app", &corev1.ConfigMap{})
	g.instead.Store(nil)
	c.Eventually("the repair of what drifted meanwhile", hasValue(remote, "app", "a"))
	c.Ready("app")

	g.token.Store(new("second"))
	g.CloseClientConnections()
	c.Stalled("app", v1alpha1.ReasonClusterUnreachable, "credentials")
	putKubeconfig(c, g.config("second"))
	c.Ready("app")

	g.answer(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	c.Delete("app", &v1alpha1.ChartRelease{})
	c.Stalled("app", v1alpha1.ReasonUninstallBlocked, g.URL, "deletionPolicy: Orphan")
	g.instead.Store(nil)
	c.Gone("app")
	c.Must(remote.Absent("app", &corev1.ConfigMap{}))
}

func TestSilentClusterDelaysNoOtherRelease(t *testing.T) {
	c := begin(t)
	remote, target := remoteCase(c)
	g := startGateway(remote, "token")
	putKubeconfig(c, g.config("token"))
	const workers = 5
	c.Start(harness.Setup{
		Untrusted: true, Charts: charts(harness.Chart("app", "1.0.0", configMap("{{ .Release.Name }}", "{{ .Values.value }}"))),
		Tune: func(o *operator.Options) { o.Workers = workers },
	})
	for i := range 2 * workers {
		c.Deploy(fmt.Sprint("remote-", i), "chart: {name: app}, values: {value: a}, "+target)
	}

	var hanging, givenUp atomic.Int32
	g.instead.Store(new(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		hanging.Add(1)
		began := time.Now()
		<-r.Context().Done()
		if time.Since(began) > 10*time.Second { // One that is cancelled sooner found no place among the blocked.
			givenUp.Add(1)
		}
	})))
	for i := range 2 * workers {
		c.Release(fmt.Sprint("remote-", i), "chart: {name: app}, values: {value: b}, "+target)
	}
	c.Eventually("requests to hang", func() error {
		if hanging.Load() < workers {
			return fmt.Errorf("%d do", hanging.Load())
		}
		return nil
	})
	c.Deploy("local", "chart: {name: app}, values: {value: a}")
	if givenUp.Load() > 0 {
		t.Error("the local release had to wait until a request to the silent cluster timed out")
	}
}

func TestRemoteRedirectIsNotFollowed(t *testing.T) {
	c := begin(t)
	remote, target := remoteCase(c)
	g := startGateway(remote, "token")
	elsewhere := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	g.answer(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, elsewhere, http.StatusTemporaryRedirect)
	})
	putKubeconfig(c, g.config("token"))
	tenant(c)
	c.Release("web", "chart: {name: hello}, "+target)
	c.Stalled("web", v1alpha1.ReasonClusterUnreachable, "redirect")
}
