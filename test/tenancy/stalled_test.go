package tenancy

import (
	"net/http"
	"os"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
)

// TestAStalledReleaseIsCheap takes ten minutes, in which it mostly waits. TestBackoff in the engine covers the same with a simulated clock.
func TestAStalledReleaseIsCheap(t *testing.T) {
	if os.Getenv("REFIT_LONG") == "" {
		t.Skip("set REFIT_LONG to run it")
	}
	t.Parallel()
	const settling, window = 5 * time.Minute, 4 * time.Minute
	catalog := charts(
		harness.Chart("maps", "1.0.0", "{{ range until 31 }}"+configMap("map-{{ . }}", "{{ $.Values.value }}")+"{{ end }}"),
		harness.Chart("looks", "1.0.0", `{apiVersion: v1, kind: ConfigMap, metadata: {name: app, labels: {a: {{ (lookup "v1" "ConfigMap" .Release.Namespace "in").data.value }} }}}
---
{{ range until 31 }}`+configMap("map-{{ . }}", "a")+"{{ end }}"),
		harness.Chart("role", "1.0.0", "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: app}}"),
		harness.Chart("web", "1.0.0", `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2, selector: {matchLabels: {track: {{ .Values.track }} }},
  template: {metadata: {labels: {app: web, track: {{ .Values.track }} }}, spec: {nodeSelector: {{ toJson .Values.nodes }}, containers: [{name: web, image: web}]}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {track: {{ .Values.track }} }, ports: [{port: 80}]}}`),
	)
	freeze := func(c *harness.Case, operations string, handler http.HandlerFunc) (thaw func()) {
		c.Apply(configMap("probe", "a"))
		c.Apply(c.Webhook("operations: ["+operations+", UPDATE], resources: [configmaps]", handler))
		c.AwaitWebhook(func() error {
			return c.Client.Update(c.T.Context(), harness.Get[corev1.ConfigMap](c, "probe"), client.DryRunAll)
		})
		return func() { c.Kubectl("delete", "validatingwebhookconfiguration", c.Namespace) }
	}
	reject := harness.RejectIf(func([]byte) bool { return true })
	for name, stall := range map[string]func(*harness.Case) (cure func()){
		"rejected install": func(c *harness.Case) func() {
			thaw := freeze(c, "CREATE", reject)
			c.Release("app", "chart: {name: maps}, values: {value: a}")
			c.Stalled("app", v1alpha1.ReasonObjectRefused)
			return thaw
		},
		"rejected upgrade": func(c *harness.Case) func() {
			c.Deploy("app", "chart: {name: maps}, values: {value: a}")
			thaw := freeze(c, "CREATE", reject)
			c.Release("app", "chart: {name: maps}, values: {value: b}")
			c.Stalled("app", v1alpha1.ReasonObjectRefused)
			return thaw
		},
		"rejected for what it looked up": func(c *harness.Case) func() {
			c.Apply(configMap("in", "no label"))
			c.Release("app", "chart: {name: looks}")
			c.Stalled("app", v1alpha1.ReasonObjectRefused)
			c.Patience = 3 * time.Minute
			return func() { c.Apply(configMap("in", "label")) }
		},
		"webhook down": func(c *harness.Case) func() {
			c.Deploy("app", "chart: {name: maps}, values: {value: a}")
			thaw := freeze(c, "CREATE", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
			c.Release("app", "chart: {name: maps}, values: {value: b}")
			c.Condition("app", v1alpha1.ConditionReady, v1alpha1.ReasonRetrying)
			return thaw
		},
		"blocked uninstall": func(c *harness.Case) func() {
			c.Deploy("app", "chart: {name: maps}, values: {value: a}")
			thaw := freeze(c, "DELETE", reject)
			c.Delete("app", &v1alpha1.ChartRelease{})
			c.Stalled("app", v1alpha1.ReasonUninstallBlocked)
			return func() {
				thaw()
				c.Gone("app")
				c.Release("app", "chart: {name: maps}, values: {value: a}")
			}
		},
		"no permission": func(c *harness.Case) func() {
			c.Release("app", "chart: {name: role}")
			c.Stalled("app", v1alpha1.ReasonPermissionDenied)
			return func() {
				c.Kubectl("create", "rolebinding", "admin", "--clusterrole=admin", "--user=refit:"+c.Namespace)
			}
		},
		"another's object": func(c *harness.Case) func() {
			c.Apply(configMap("map-7", "theirs"))
			c.Release("app", "chart: {name: maps}, values: {value: a}")
			c.Stalled("app", v1alpha1.ReasonOwnershipConflict)
			return func() { c.Delete("map-7", &corev1.ConfigMap{}) }
		},
		"timed-out handover": func(c *harness.Case) func() {
			c.Deploy("app", "chart: {name: web}, values: {track: blue, nodes: {}}")
			c.Release("app", "chart: {name: web}, timeout: 10s, values: {track: green, nodes: {"+c.Namespace+": fit}}")
			c.Stalled("app", v1alpha1.ReasonTimedOut)
			return func() { c.Kubectl("label", "nodes", "--all", c.Namespace+"=fit") }
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := begin(t)
			tenant(c, catalog...)
			cure := stall(c)
			from := time.Now().Add(settling)
			c.Throughout(settling+window, "at most two requests a minute", func() error {
				if time.Since(from) < window || len(c.Requests(from)) <= int(2*window/time.Minute) {
					return nil
				}
				return harness.None(c.Requests(from))
			})
			t.Logf("%d requests in %v", len(c.Requests(from)), window)
			cure()
			c.Ready("app")
		})
	}
}
