package tenancy

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/operator"
	"github.com/refit-operator/refit/test/internal/harness"
)

func workload(kind string) string {
	return fmt.Sprintf(`
---
apiVersion: apps/v1
kind: %s
metadata: {name: %s}
spec:
  selector: {matchLabels: {kind: %[2]s, track: {{ .Values.track }}}}
  template:
    metadata: {labels: {kind: %[2]s, track: {{ .Values.track }}}}
    spec: {containers: [{name: app, image: app}]}
`, kind, strings.ToLower(kind))
}

func hookJob(events string) string {
	return `
---
apiVersion: batch/v1
kind: Job
metadata: {name: hook, annotations: {helm.sh/hook: "` + events + `"}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: hook, image: hook}]}}}
`
}

const clusterRole = `
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ .Release.Namespace }}-child}
`

// grant lets the ServiceAccount "installer" do anything to some resources, cluster-wide.
func grant(c *harness.Case, resources string) {
	c.T.Helper()
	c.Apply(`
apiVersion: v1
kind: ServiceAccount
metadata: {name: installer}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: $NS}
rules: [{apiGroups: ["*"], resources: [` + resources + `], verbs: [get, list, create, patch, delete]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: $NS}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: $NS}
subjects: [{kind: ServiceAccount, name: installer, namespace: $NS}]`)
}

func TestEditRoleServesEveryStepByImpersonation(t *testing.T) {
	c := begin(t)
	began := time.Now()
	tenant(c, harness.Chart("app", "1.0.0", workload("Deployment")+workload("StatefulSet")+workload("DaemonSet")+hookJob("pre-upgrade,pre-delete")+
		configMap("{{ .Values.track }}", `{{ (lookup "v1" "ConfigMap" .Release.Namespace "given").data.value }}`)))
	c.Apply(configMap("given", "found"))
	c.Deploy("app", "chart: {name: app}, values: {track: blue}")
	c.Deploy("app", "chart: {name: app}, values: {track: green}")
	c.Must(hasValue(c, "green", "found")())
	c.Must(c.Absent("blue", &corev1.ConfigMap{}))
	c.Uninstall("app")

	asTenant := map[string]bool{}
	for _, request := range c.Requests(began) {
		switch own := strings.HasPrefix(request.Name, "refit.") || request.Name == "refit:edit" || (request.Resource == "secrets" && request.Verb == "list"); {
		case request.Impersonated == "refit:"+c.Namespace:
			asTenant[request.Verb+" "+request.Resource] = true
		case own, request.Namespace == "", request.Resource == "chartreleases", request.Resource == "events", request.Resource == "controllerrevisions":
		case request.Resource == "namespaces" && request.Verb == "get":
		default:
			t.Errorf("%s %s was sent with the operator's permissions", request.Verb, request.Path)
		}
	}
	for _, want := range []string{"get configmaps", "delete configmaps", "patch jobs", "patch pods", "delete statefulsets", "delete daemonsets", "patch deployments"} {
		if !asTenant[want] {
			t.Errorf("no %s was sent as the tenant", want)
		}
	}
}

func TestMissingPermissionsStallBeforeAnyWriteUntilGranted(t *testing.T) {
	c := begin(t)
	began := time.Now()
	tenant(c, harness.Chart("app", "1.0.0", configMap("first", "a")+clusterRole+`
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: late, annotations: {helm.sh/hook: post-install}}`))
	c.Release("app", "chart: {name: app}")
	c.Stalled("app", v1alpha1.ReasonPermissionDenied, "refit:"+c.Namespace, "serviceAccountName",
		"create, delete, get, patch clusterroles.rbac.authorization.k8s.io cluster-wide", "roles.rbac.authorization.k8s.io in "+c.Namespace)

	c.Release("app", "chart: {name: app}, serviceAccountName: installer")
	c.Stalled("app", v1alpha1.ReasonPermissionDenied, "system:serviceaccount:"+c.Namespace+":installer", "configmaps in "+c.Namespace)
	wroteNothing(c, began)

	grant(c, "configmaps, clusterroles, roles")
	c.Ready("app")
	harness.Get[rbacv1.Role](c, "late")
}

func TestReleaseGainsItsAuthorNothing(t *testing.T) {
	c := begin(t)
	neighbour := env.Case(t)
	putSecret(neighbour, "theirs", map[string]string{"values.yaml": "a: b"})
	began := time.Now()
	tenant(c,
		harness.Chart("plain", "1.0.0", configMap("plain", "a")),
		harness.Chart("elsewhere", "1.0.0", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: "+neighbour.Namespace+"}}"),
		harness.Chart("curious", "1.0.0", configMap("copy", `{{ lookup "v1" "Secret" "`+neighbour.Namespace+`" "theirs" | toJson | quote }}`)),
		harness.Chart("ambitious", "1.0.0", `
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: admin}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: installer}]`))
	grant(c, "rolebindings")

	for name, tt := range map[string]struct{ spec, reason, message string }{
		"target":     {"chart: {name: plain}, target: {namespace: " + neighbour.Namespace + "}", v1alpha1.ReasonPermissionDenied, "configmaps in " + neighbour.Namespace},
		"template":   {"chart: {name: elsewhere}", v1alpha1.ReasonPermissionDenied, "configmaps in " + neighbour.Namespace},
		"lookup":     {"chart: {name: curious}", v1alpha1.ReasonPermissionDenied, `cannot get resource "secrets"`},
		"binding":    {"chart: {name: ambitious}, serviceAccountName: installer", v1alpha1.ReasonPermissionDenied, "not currently held"},
		"values":     {"chart: {name: plain}, valuesFrom: [{kind: Secret, name: theirs}]", v1alpha1.ReasonReferenceNotFound, c.Namespace + "/theirs"},
		"kubeconfig": {"chart: {name: plain}, target: {kubeconfigSecretRef: {name: theirs}}", v1alpha1.ReasonReferenceNotFound, c.Namespace + "/theirs"},
	} {
		c.Release(name, tt.spec)
		c.Stalled(name, tt.reason, tt.message)
	}
	wroteNothing(c, began)
	for _, field := range []string{"valuesFrom: [{kind: Secret, name: other/theirs}]", "serviceAccountName: 'other:installer'"} {
		if err := c.TryRelease("path", "chart: {name: plain}, "+field); !apierrors.IsInvalid(err) {
			t.Errorf("%s was not rejected as invalid: %v", field, err)
		}
	}
}

func TestCachesDoNotLendCredentials(t *testing.T) {
	c := begin(t)
	neighbour := env.Case(t)
	repository := c.Repository(map[string]string{"private": configMap("private", "a")})
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != "right" {
			http.Error(w, "", http.StatusUnauthorized)
			return
		}
		repository.ServeHTTP(w, r)
	}))
	c.Start(harness.Setup{Untrusted: true, Tune: alsoServing(neighbour)})
	putSecret(c, "login", map[string]string{"username": "team", "password": "right"})
	putSecret(neighbour, "login", map[string]string{"username": "team", "password": "wrong"})
	withLogin := "version: 1.0.0, chart: {name: private, repository: '" + url + "', secretRef: {name: login}}"
	c.Deploy("app", withLogin)

	neighbour.Release("guess", withLogin)
	neighbour.Release("anonymous", "version: 1.0.0, chart: {name: private, repository: '"+url+"'}")
	neighbour.Stalled("guess", v1alpha1.ReasonSourceRefused)
	neighbour.Stalled("anonymous", v1alpha1.ReasonSourceRefused)
	c.Must(neighbour.Absent("private", &corev1.ConfigMap{}))
}

func TestRepositoriesAreLimitedAndKeepTheirCredentials(t *testing.T) {
	c := begin(t)
	var logins, forbidden atomic.Int32
	repository := c.Repository(map[string]string{"app": configMap("app", "a")})
	mirror := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			logins.Add(1)
		}
		repository.ServeHTTP(w, r)
	}))
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, _, given := r.BasicAuth(); !given || !strings.HasPrefix(r.URL.Path, "/team/") {
			forbidden.Add(1)
		}
		http.Redirect(w, r, mirror+r.URL.Path, http.StatusFound)
	}))
	c.Start(harness.Setup{Untrusted: true, Tune: func(o *operator.Options) { o.AllowedRepositories = []string{url + "/team"} }})
	putSecret(c, "login", map[string]string{"username": "team", "password": "right"})

	c.Release("other", "chart: {name: app, repository: '"+url+"/team-b'}")
	c.Stalled("other", v1alpha1.ReasonSourceRefused, "--allowed-repositories")
	c.Deploy("app", "chart: {name: app, repository: '"+url+"/team', secretRef: {name: login}}")
	if logins.Load() > 0 || forbidden.Load() > 0 {
		t.Errorf("%d logins followed the redirect, and %d requests were not for the allowed repository", logins.Load(), forbidden.Load())
	}
}

// forge replaces a record's Secret by one that holds other objects.
func forge(c *harness.Case, record corev1.Secret, objects ...manifest.Object) {
	c.T.Helper()
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	c.Must(json.NewEncoder(writer).Encode(revision.Revision{Number: 1, ChartName: "app", Chart: v1alpha1.ObservedState{Version: "1.0.0"}, Objects: objects}))
	c.Must(writer.Close())
	c.Delete(record.Name, &corev1.Secret{})
	record.ObjectMeta = metav1.ObjectMeta{Namespace: c.Namespace, Name: record.Name, Labels: record.Labels, Annotations: record.Annotations}
	record.Data["content"] = packed.Bytes()
	c.Must(c.Client.Create(c.T.Context(), &record))
}

func storedConfigMap(namespace, name string) manifest.Object {
	return manifest.Object{
		Ref:  object.NewRef(object.ConfigMap, namespace, name),
		Body: fmt.Appendf(nil, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":%q},"data":{"value":"forged"}}`, name),
	}
}

func TestEditedRevisionIsNeverApplied(t *testing.T) {
	c := begin(t)
	chart := harness.Chart("app", "1.0.0", configMap("app", "true-value")+generatedSecret)
	first := c.Run(chart)
	c.Deploy("app", "chart: {name: app}")
	before := password(c)
	first.Stop()

	forged := records(c)[0]
	forge(c, forged, storedConfigMap(c.Namespace, "app"), storedConfigMap(c.Namespace, "planted"))
	c.Delete("app", &corev1.ConfigMap{})
	c.Run(chart)
	c.Eventually("the repair", hasValue(c, "app", "true-value"))
	c.Eventually("the forgery to be swept", func() error { return c.Absent(forged.Name, &corev1.Secret{}) })
	c.Ready("app")
	c.Must(c.Absent("planted", &corev1.ConfigMap{}))
	if password(c) != before {
		t.Error("the password changed")
	}
}

func TestCopiedMarksAndForgedRecordsDeleteNothing(t *testing.T) {
	c := begin(t)
	neighbour := env.Case(t)
	chart := harness.Chart("app", "1.0.0", configMap("app", "a"))
	first := tenant(c, chart)
	c.Deploy("app", "chart: {name: app}")
	first.Stop()

	marks := harness.Get[corev1.ConfigMap](c, "app")
	for _, where := range []*harness.Case{c, neighbour} {
		c.Must(c.Client.Create(t.Context(), &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: where.Namespace, Name: "copy", Labels: marks.Labels, Annotations: marks.Annotations},
			Data:       map[string]string{"value": "theirs"},
		}))
	}
	// A release that is made anew has no status, so only its Secrets tell what it had.
	forge(c, records(c)[0], storedConfigMap(c.Namespace, "app"), storedConfigMap(neighbour.Namespace, "copy"))
	dropRelease(c, "app")
	c.Apply("{apiVersion: refit.dev/v1alpha1, kind: ChartRelease, metadata: {name: app, finalizers: [" + v1alpha1.Finalizer + "]}, spec: {chart: {name: app}}}")
	tenant(c, chart)
	c.Stalled("app", v1alpha1.ReasonPermissionDenied, "configmaps in "+neighbour.Namespace)
	c.Delete("app", &v1alpha1.ChartRelease{})
	c.Stalled("app", v1alpha1.ReasonUninstallBlocked, neighbour.Namespace+"/copy", "deletionPolicy: Orphan")
	c.Edit("test", "app", &v1alpha1.ChartRelease{}, "spec: {deletionPolicy: Orphan}")
	c.Gone("app")
	c.Must(hasValue(c, "copy", "theirs")())
	c.Must(hasValue(neighbour, "copy", "theirs")())
}

// dropRelease removes a ChartRelease without an uninstall. No operator may be running.
func dropRelease(c *harness.Case, name string) {
	c.T.Helper()
	c.Edit("test", name, &v1alpha1.ChartRelease{}, "metadata: {finalizers: null}")
	c.Uninstall(name)
}
